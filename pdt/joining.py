"""Match the rows of two tables by ids, which may be text on one side and typed on the other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.errors import InputError
from pdt.storage.dates import UnclearDatesError, spelled_dates
from pdt.storage.tables import numbers, times

_WHOLE = r"^\s*\+?(-?)0*(\d+)(\.0*)?\s*$"


def match_rows(decisions: pd.DataFrame, outcomes: pd.DataFrame, ids: Sequence[str]) -> Indices:
    """Return the position in ``outcomes`` of each row of ``decisions``, or -1 where it has none."""
    n_decisions = len(decisions)
    codes = np.column_stack([_codes(decisions, outcomes, name) for name in ids])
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
    sides = [frame[name].infer_objects() for frame in (decisions, outcomes)]
    sides = _respelled_dates(*sides)
    kinds: set[str] = {side.dtype.kind for side in sides}
    ours, theirs = (_comparable(side, kinds) for side in sides)
    if ours.nunique() < sides[0].nunique():
        raise InputError(
            f"the decisions tell apart values of {name!r}, such as 007 and 7, that are the same "
            f"in the outcomes' type; give the outcomes' {name!r} as text"
        )
    return np.asarray(pd.factorize(pd.concat([ours, theirs]))[0])


def _respelled_dates(ours: "pd.Series[Any]", theirs: "pd.Series[Any]") -> "list[pd.Series[Any]]":
    """Read both sides as dates, if both are text that spells dates, though not in the same way."""
    sides = [ours, theirs]
    if not all(map(pd.api.types.is_string_dtype, sides)) or (shared := ours.isin(theirs)).all():
        return sides
    try:
        distinct = (side.dropna().drop_duplicates() for side in sides)
        if any(spelled_dates(values, ours.name) is None for values in distinct):
            return sides
    except UnclearDatesError:
        if shared.any():
            return sides
        raise
    return [pd.Series(times(s.to_frame(), str(s.name)), name=s.name) for s in sides]


def _comparable(side: "pd.Series[Any]", kinds: set[str]) -> "pd.Series[Any]":
    """Read text as the other side's type. Against text, 12.0 is 12 but 007 is not 7."""
    if "M" in kinds:
        return pd.Series(times(side.to_frame(), str(side.name)))
    if kinds & {"f", "b"}:
        return pd.Series(numbers(side.to_frame(), str(side.name)))
    text = side.astype("string")
    # Whole numbers are compared as digits, as a float cannot hold a long id.
    if kinds & {"i", "u"}:
        return text.str.replace(_WHOLE, r"\1\2", regex=True)
    return text.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
