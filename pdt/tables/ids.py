"""When two ids, labels or levels are the same, though one may be text and the other typed."""

import datetime
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices
from pdt.errors import InputError
from pdt.tables.cells import numbers
from pdt.tables.dates import UnclearDatesError, clock_and_offset, spells_dates

Ids: TypeAlias = "pd.Series[Any]"

_WHOLE = r"^\s*\+?(-?)0*(\d+)(\.0*)?\s*$"
_NO_FRACTION = r"^(-?\d+)\.0+$"


def shared_codes(ours: Ids, theirs: Ids) -> tuple[Indices, Indices]:
    """Number the values of both sides, alike where they are the same. A missing value gets -1.

    Text is read as the other side's type. Against text, 12.0 is 12 but 007 is not 7.

    >>> shared_codes(pd.Series(["007", "8"]), pd.Series([8, 7, None], dtype="Int64"))
    (array([0, 1]), array([ 1,  0, -1]))
    """
    (our_places, ours), (their_places, theirs) = _distinct(ours), _distinct(theirs)
    ours, theirs = _without_periods(ours, theirs), _without_periods(theirs, ours)
    codes = _date_codes(ours, theirs)
    if codes is None:
        codes = pd.factorize(_in_one_type(ours, theirs))[0]
    our_codes, their_codes = np.split(codes, [len(ours)])
    return np.append(our_codes, -1)[our_places], np.append(their_codes, -1)[their_places]


def as_text(value: Any) -> str:
    """Spell one value. Saved runs hold these spellings, and hashes of them."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", str(value))


def plainly(text: Ids) -> Ids:
    """Undo the spellings that writing a typed column as text may give: 1.0, TRUE."""
    lower = text.str.lower()
    text = text.mask(lower.isin(["true", "false"]), lower)
    return text.str.replace(_NO_FRACTION, r"\1", regex=True)


def folded(text: Ids) -> Ids:
    """Drop the letter case and the surrounding spaces, which seldom tell two names apart."""
    return text.str.strip().str.casefold()


def _distinct(ids: Ids) -> tuple[Indices, Ids]:
    """Return each row's place among the distinct values, or -1, and those values."""
    places, found = pd.factorize(ids)
    if isinstance(found, pd.CategoricalIndex):
        found = found.astype(found.categories.dtype)
    values = pd.Series(found, name=ids.name).infer_objects()
    if pd.api.types.infer_dtype(values) == "bytes":  # as netCDF holds text
        values = values.str.decode("utf-8", "backslashreplace")
    return places, values


def _without_periods(ids: Ids, other: Ids) -> Ids:
    """A period stands for its start, or for the ordinal that a Parquet file holds of it."""
    if not isinstance(ids.dtype, pd.PeriodDtype):
        return ids
    return ids.astype("int64") if other.dtype.kind == "i" else ids.dt.start_time


def _date_codes(ours: Ids, theirs: Ids) -> Indices | None:
    """Read both sides as dates, if either holds dates. Unclear ones can still match as typed."""
    if not (holds_dates(ours) or holds_dates(theirs)):
        return None
    try:
        codes = pd.factorize(np.concatenate(_on_one_clock(ours, theirs)))[0]
    except UnclearDatesError:
        if set(ours).isdisjoint(theirs):
            raise
        return None
    if (others := codes < 0).any():  # such as "Total"
        codes[others] = len(codes) + pd.factorize(_joined_text(ours, theirs)[others])[0]
    return codes


def holds_dates(ids: Ids) -> bool:
    kind = ids.dtype.kind
    if kind not in "OU":
        return kind == "M"
    return all(spells_dates(part.astype("string")) for part in (ids[:1], ids))


def _on_one_clock(*sides: Ids) -> list[Array]:
    """Return both sides' times. Beside times with a zone, those without may be local or in UTC.

    A reading holds if the other matches nothing, or if it alone matches everything.
    """
    name = str(sides[0].name or sides[1].name)
    clocks, offsets = zip(*(clock_and_offset(side, name) for side in sides), strict=True)
    utc = [c if o is None else c - o for c, o in zip(clocks, offsets, strict=True)]
    if (offsets[0] is None) == (offsets[1] is None) or _same(clocks, utc):
        return utc
    readings = [utc, list(clocks)]
    n_shared = [len(np.intersect1d(*reading)) for reading in readings]
    most, fewest = max(n_shared), min(n_shared)
    if fewest == 0 or fewest < most == max(len(np.unique(side)) for side in utc):
        return readings[n_shared.index(most)]
    raise InputError(
        f"{name!r} has a time zone on one side and none on the other, so the match is ambiguous: "
        f"{sides[offsets[1] is None].iloc[0]} could be local time or UTC. Give both a zone"
    )


def _same(clocks: Sequence[Array], utc: Sequence[Array]) -> bool:
    return np.array_equal(np.concatenate(clocks), np.concatenate(utc), equal_nan=True)


def _in_one_type(*sides: Ids) -> "Array | Ids":
    kinds: set[str] = {side.dtype.kind for side in sides}
    if kinds & {"f", "b"}:
        return np.concatenate([numbers(s.to_frame(str(s.name)), str(s.name)) for s in sides])
    if kinds == {"i"}:
        return np.concatenate([side.to_numpy(np.int64) for side in sides])
    text = _joined_text(*sides)
    # Whole numbers are compared as digits, as a float cannot hold a long id.
    return text.str.replace(_WHOLE, r"\1\2", regex=True) if kinds & {"i", "u"} else plainly(text)


def _joined_text(*sides: Ids) -> Ids:
    text = pd.concat([side.astype("string[pyarrow]") for side in sides], ignore_index=True)
    return text.str.normalize("NFD")
