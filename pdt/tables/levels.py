"""The levels of a grouping column, and their indices."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.tables.dates import spelled_dates

MISSING = -1
UNKNOWN = 0
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def find_levels(values: "pd.Series[Any]") -> tuple[str, ...]:
    """Return the distinct values as text, sorted as numbers or dates if they all are.

    >>> find_levels(pd.Series(["10", "9", None, "9"]))
    ('9', '10')
    """
    names = sorted({_text(value) for value in np.asarray(values.dropna().unique())} - {""})
    if all(_NUMBER.fullmatch(name) for name in names):
        names.sort(key=float)
    elif (dates := spelled_dates(pd.Series(names), values.name)) is not None:
        names = [names[place] for place in np.argsort(dates, kind="stable")]
    return tuple(names)


def level_names(values: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Return the values as text, spelled alike whatever type the column has."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    names = [_text(value) for value in np.asarray(distinct)]
    return pd.Categorical(_plain_names(names, values.name))[codes]


def level_indices(values: "pd.Series[Any]", levels: Sequence[str]) -> Array:
    """Return each value's place in ``levels``, from 1, or else ``UNKNOWN`` or ``MISSING``."""
    exact = {"": MISSING} | {name: index for index, name in enumerate(levels, start=1)}
    codes, distinct = pd.factorize(values)
    names = [_text(value) for value in np.asarray(distinct)]
    if new := [name for name in names if name not in exact]:
        known = _by_spelling(_plain_names(levels, values.name))
        plain = dict(zip(names, _plain_names(names, values.name), strict=True))
        exact |= {name: known.get(plain[name], UNKNOWN) for name in new}
    indices = [exact[name] for name in names]
    return np.array([*indices, MISSING], dtype=np.int64)[codes]  # a null has the code -1


def _plain_names(names: Sequence[str], column: object) -> list[str]:
    """Spell dates as YYYY-MM-DD, and anything else plainly."""
    filled = [name for name in names if name]
    dates = spelled_dates(pd.Series(filled, dtype="string"), column)
    respelled = {} if dates is None else dict(zip(filled, map(_text, dates), strict=True))
    return [respelled.get(name) or _plain(name) for name in names]


def _by_spelling(levels: Sequence[str]) -> dict[str, int]:
    indices: dict[str, int] = {}
    for index, name in enumerate(levels, start=1):
        indices[name] = UNKNOWN if name in indices else index
    return indices


def _plain(name: str) -> str:
    """Undo the spellings that writing a typed column as text may give: 1.0, TRUE."""
    if name.lower() in ("true", "false"):
        return name.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", str(value))
