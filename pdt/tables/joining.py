"""Match the rows of two tables by ids, which may be text on one side and typed on the other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.errors import InputError
from pdt.tables.ids import Ids, folded, holds_dates, shared_codes


def match_rows(decisions: pd.DataFrame, outcomes: pd.DataFrame, ids: Sequence[str]) -> Indices:
    """Return the position in ``outcomes`` of each row of ``decisions``, or -1 where it has none.

    Letter case counts only if one of the tables has ids that differ in nothing else.
    """
    n_decisions = len(decisions)
    codes = np.column_stack([_codes(decisions, outcomes, name) for name in ids])
    pairs = zip(ids, codes.T, strict=True)
    loose = np.column_stack([_caseless(decisions[n], outcomes[n], each) for n, each in pairs])
    sides = slice(n_decisions), slice(n_decisions, None)
    if (loose != codes).any() and all(_n_ids(loose[s]) == _n_ids(codes[s]) for s in sides):
        codes = loose
    named = np.flatnonzero((codes[n_decisions:] >= 0).all(axis=1))
    known = pd.MultiIndex.from_arrays(list(codes[n_decisions:][named].T))
    if known.has_duplicates:
        row = outcomes.iloc[named[known.duplicated().argmax()]]
        raise InputError(
            f"more than one outcome has {', '.join(f'{name} {row[name]}' for name in ids)}; "
            "if an id recurs from day to day, give the outcomes a column run_date"
        )
    found = known.get_indexer(pd.MultiIndex.from_arrays(list(codes[:n_decisions].T)))
    return np.append(named, -1)[found]


def _codes(decisions: pd.DataFrame, outcomes: pd.DataFrame, name: str) -> Indices:
    """Number the values of both sides alike, one after the other. A missing value gets -1."""
    ours, theirs = shared_codes(decisions[name], outcomes[name])
    if len(pd.unique(ours[ours >= 0])) < decisions[name].nunique() and not holds_dates(
        decisions[name].dropna()
    ):
        raise InputError(
            f"the decisions tell apart values of {name!r}, such as 007 and 7, that are the same "
            f"in the outcomes' type; give the outcomes' {name!r} as text"
        )
    return np.append(ours, theirs)


def _caseless(ours: Ids, theirs: Ids, codes: Indices) -> Indices:
    """Give one code to texts that differ only in letter case."""
    if any(
        side.dtype.kind not in "OU" or holds_dates(side.dropna()[:1]) for side in (ours, theirs)
    ):
        return codes
    both = pd.concat([ours.astype("string"), theirs.astype("string")], ignore_index=True)
    distinct = both.groupby(codes).first().drop(-1, errors="ignore")
    leaders = distinct.index.to_series().groupby(folded(distinct)).transform("first")
    return leaders.reindex(codes, fill_value=-1).to_numpy()


def _n_ids(codes: Indices) -> int:
    return len(pd.DataFrame(codes).drop_duplicates())
