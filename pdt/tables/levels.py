"""The levels of a grouping column, and their indices."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices
from pdt.tables.dates import spelled_dates
from pdt.tables.ids import as_text, folded, holds_dates, plainly, shared_codes

MISSING = -1
UNKNOWN = 0
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def find_levels(values: "pd.Series[Any]") -> tuple[str, ...]:
    """Return the distinct values as text, sorted as numbers or dates if they all are.

    >>> find_levels(pd.Series(["10", "9", None, "9"]))
    ('9', '10')
    """
    names = sorted({as_text(value) for value in np.asarray(values.dropna().unique())} - {""})
    if all(_NUMBER.fullmatch(name) for name in names):
        names.sort(key=float)
    elif (dates := spelled_dates(pd.Series(names), values.name)) is not None:
        names = [names[place] for place in np.argsort(dates, kind="stable")]
    return tuple(names)


def level_names(values: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Return the values as text, spelled alike whatever type the column has."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    names = plainly(pd.Series([as_text(value) for value in np.asarray(distinct)], dtype="string"))
    if (dates := spelled_dates(names[names != ""], values.name)) is not None:
        names[names != ""] = [as_text(date) for date in dates]
    spelled: list[str] = names.tolist()
    return pd.Categorical(spelled)[codes]


def level_indices(values: "pd.Series[Any]", levels: Sequence[str]) -> Array:
    """Return each value's place in ``levels``, from 1, or else ``UNKNOWN`` or ``MISSING``.

    A value that is no level as it stands is the one level, if any, that it spells in another way.

    >>> level_indices(pd.Series(["Aitkin", "ab", "Cook"]), ["AB", "AITKIN", "Ab"])
    array([2, 0, 0])
    """
    exact = {"": MISSING} | {name: index for index, name in enumerate(levels, start=1)}
    codes, distinct = pd.factorize(values)
    names = [as_text(value) for value in np.asarray(distinct)]
    indices = np.array([exact.get(name, UNKNOWN) for name in names], dtype=np.int64)
    if (indices == UNKNOWN).any():
        known, given = (pd.Series(t, dtype="string", name=values.name) for t in (levels, names))
        given = given.mask(given == "")
        matches = _sole_matches(known, given)  # which knows 01/02/2024 by the dates beside it
        indices = np.where(matches == UNKNOWN, indices, matches)
        if not holds_dates(known):
            matches = _sole_matches(folded(known), folded(given))
            indices = np.where(indices == UNKNOWN, matches, indices)
    return np.append(indices, MISSING)[codes]  # a null has the code -1


def _sole_matches(levels: "pd.Series[str]", names: "pd.Series[str]") -> Indices:
    ours, theirs = shared_codes(levels, names)
    indices = pd.Series(np.arange(1, len(ours) + 1), ours)
    return (
        indices[~indices.index.duplicated(keep=False)]
        .reindex(theirs, fill_value=UNKNOWN)
        .to_numpy()
    )
