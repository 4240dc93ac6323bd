"""Matching the labels of the draws' rows with those of other values."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.errors import InputError
from pdt.forecasts.labels import (
    counts_from_zero,
    is_positional,
    is_shuffled_count,
    joined,
    levels_of,
)
from pdt.tables.headers import header_key
from pdt.tables.ids import holds_dates, shared_codes

_N_SHOWN = 5
_REMEDY = "Use the same labels on both, or pass plain arrays to match rows by position"


def namesakes(ours: Iterable[Hashable], theirs: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Map our names to theirs, up to letter case and spacing. An exact match comes first."""
    exact = {name: name for name in theirs if name is not None}
    alike = {header_key(str(name)): name for name in exact}
    found = {name: exact.get(name, alike.get(header_key(str(name)))) for name in ours}
    return {name: theirs for name, theirs in found.items() if None not in (name, theirs)}


def label_columns(
    labels: pd.Index | None, columns: Sequence[Hashable], id_columns: Sequence[str] = ()
) -> list[Hashable]:
    """Return those of a table's ``columns`` that stand for the draws' ``labels``."""
    if labels is None:
        return []
    if id_columns and len(namesakes(id_columns, labels.names)) == len(id_columns):
        return list(id_columns)
    if named_alike := list(namesakes(labels.names, columns).values()):
        return named_alike
    is_grid = labels.nlevels > 1 and all(counts_from_zero(n.unique()) for n in levels_of(labels))
    return [] if is_grid else list(id_columns)


def matching_order(
    labels: pd.Index | None, index: pd.Index, name: str, *, numbered: bool
) -> Indices | None:
    """Return the order that lines ``index`` up with the draws' rows; None to match by position."""
    if labels is None:
        if numbered and is_shuffled_count(index):
            raise _two_orders(name)
        return None
    if is_positional(index):
        if is_shuffled_count(labels):
            raise _two_orders(name)
        return None
    found = locate(labels, index, name)
    return None if found is None else np.argsort(found)


def locate(labels: pd.Index, wanted: pd.Index, name: str) -> Indices | None:
    """Return where each of ``wanted`` stands among the draws' ``labels``.

    None means that the draws only number their rows, in a way that ``wanted`` does not refer to.
    """
    labels, wanted, by_order = _pair_levels(labels, wanted, name)
    pairs = list(zip(levels_of(labels), levels_of(wanted), strict=True))
    if all(ours.dtype == theirs.dtype and ours.equals(theirs) for ours, theirs in pairs):
        return np.arange(len(labels))
    # PyMC numbers a named dimension from zero too, when it is given no coordinates.
    may_be_positions = counts_from_zero(labels) and bool(by_order)
    if may_be_positions and (wanted.inferred_type == "period" or holds_dates(pd.Series(wanted))):
        return None
    codes = [shared_codes(pd.Series(ours), pd.Series(theirs)) for ours, theirs in pairs]
    keys, wanted_keys = (joined(list(map(pd.Index, side))) for side in zip(*codes, strict=True))
    if keys.equals(wanted_keys):
        return np.arange(len(labels))
    if (missing := keys.unique().get_indexer(wanted_keys) < 0).any():
        if may_be_positions:
            return None
        raise InputError(
            f"{missing.sum()} of the {len(wanted)} labels of {name} are missing from the draws: "
            f"{_show(wanted[missing])}; the draws are labelled {_show(labels)}. {_REMEDY}"
        )
    _refuse_duplicates(keys, labels, "the draws")
    _refuse_duplicates(wanted_keys, wanted, name)
    if may_be_positions and len(wanted) == len(labels):
        raise _two_orders(name)
    for first, second in combinations(by_order, 2):
        if set(pairs[first][0]) == set(pairs[second][0]):
            raise InputError(
                f"the match is ambiguous: the draws are labelled by {list(labels.names)} and "
                f"{name} by {list(wanted.names)}, which fit either way round. Name them alike"
            )
    return keys.get_indexer(wanted_keys)


def _pair_levels(labels: pd.Index, wanted: pd.Index, name: str) -> tuple[pd.Index, pd.Index, range]:
    """Return both with their levels in one order, and the last ones, which no name has paired."""
    ours, theirs = list(labels.names), list(wanted.names)
    shared = namesakes(ours, theirs)
    if len(ours) != len(theirs) and ours.count(None) == theirs.count(None) == 1:
        shared[None] = None
    our_order = [ours.index(level) for level in shared]
    their_order = [theirs.index(level) for level in shared.values()]
    if len(ours) == len(theirs):
        our_order += [level for level in range(len(ours)) if level not in our_order]
        their_order += [level for level in range(len(theirs)) if level not in their_order]
    elif len(shared) < min(len(ours), len(theirs)):
        raise InputError(f"the draws are labelled by {ours} but {name} by {theirs}. {_REMEDY}")
    return (
        joined([levels_of(labels)[level] for level in our_order]),
        joined([levels_of(wanted)[level] for level in their_order]),
        range(len(shared), len(our_order)),
    )


def _refuse_duplicates(keys: pd.Index, labels: pd.Index, name: str) -> None:
    if keys.has_duplicates:
        raise InputError(
            f"rows cannot be matched by label, because some labels of {name} occur more than "
            f"once: {_show(labels[keys.duplicated()].unique())}"
        )


def _show(labels: pd.Index) -> str:
    shown = ", ".join(repr(label) for label in labels[:_N_SHOWN].tolist())
    return shown + (", ..." if len(labels) > _N_SHOWN else "")


def _two_orders(name: str) -> InputError:
    return InputError(
        f"the match is ambiguous: the draws and {name} both number their rows from 0, in "
        "different orders. Give both numberings one name to match by label, or pass plain arrays "
        "to match by position"
    )
