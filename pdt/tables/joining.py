"""Match the rows of two tables by ids, which may be text on one side and typed on the other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array, Indices
from pdt.errors import InputError
from pdt.tables.cells import numbers, times
from pdt.tables.dates import UnclearDatesError, parse_dates, spells_dates

_WHOLE = r"^\s*\+?(-?)0*(\d+)(\.0*)?\s*$"
_NO_FRACTION = r"^(-?)(\d+)\.0+$"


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
    (our_places, ours), (their_places, theirs) = (
        _distinct(decisions[name]),
        _distinct(outcomes[name]),
    )
    dates = _as_dates(ours, theirs)
    codes = pd.factorize(_in_one_type(ours, theirs) if dates is None else dates)[0]
    our_codes, their_codes = np.split(codes, [len(ours)])
    if dates is None and pd.Index(our_codes).has_duplicates:
        raise InputError(
            f"the decisions tell apart values of {name!r}, such as 007 and 7, that are the same "
            f"in the outcomes' type; give the outcomes' {name!r} as text"
        )
    return np.append(np.append(our_codes, -1)[our_places], np.append(their_codes, -1)[their_places])


def _distinct(side: "pd.Series[Any]") -> "tuple[Indices, pd.Series[Any]]":
    """Return each row's place among the distinct values, or -1, and those values."""
    places, found = pd.factorize(side)
    if isinstance(found, pd.CategoricalIndex):
        found = found.astype(found.categories.dtype)
    return places, pd.Series(found, name=side.name).infer_objects()


def _as_dates(ours: "pd.Series[Any]", theirs: "pd.Series[Any]") -> Array | None:
    """Read both sides as dates, if either holds dates. Unclear ones can still match as typed."""
    if not any(map(_holds_dates, (ours, theirs))):
        return None
    try:
        return np.append(_dates(ours), _dates(theirs))
    except UnclearDatesError:
        if set(ours).isdisjoint(theirs):
            raise
        return None


def _holds_dates(side: "pd.Series[Any]") -> bool:
    kind = side.dtype.kind
    return kind == "M" or (kind in "OU" and spells_dates(side.astype("string")))


def _dates(side: "pd.Series[Any]") -> Array:
    if side.dtype.kind == "M":
        return times(side.to_frame(), str(side.name))
    return parse_dates(side.astype("string").str.strip(), str(side.name))


def _in_one_type(*sides: "pd.Series[Any]") -> "Array | pd.Series[Any]":
    """Read text as the other side's type. Against text, 12.0 is 12 but 007 is not 7."""
    kinds: set[str] = {side.dtype.kind for side in sides}
    if kinds & {"f", "b"}:
        return np.concatenate([numbers(side.to_frame(), str(side.name)) for side in sides])
    if kinds == {"i"}:
        return np.concatenate([side.to_numpy(np.int64) for side in sides])
    text = pa.array(pd.concat([side.astype("string[pyarrow]") for side in sides]))
    # Whole numbers are compared as digits, as a float cannot hold a long id.
    whole = _WHOLE if kinds & {"i", "u"} else _NO_FRACTION
    digits = pc.replace_substring_regex(pc.utf8_normalize(text, "NFD"), whole, r"\1\2")
    return pd.Series(pd.arrays.ArrowExtensionArray(digits))
