"""Matching the labels of the draws' rows with those of other values."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pdt.arrays import Indices
from pdt.errors import InputError
from pdt.forecasts.labels import counts_from_zero, is_positional, is_shuffled_count
from pdt.tables.dates import spelled_dates

_DATE_KINDS = {"datetime64", "datetime", "date", "period"}
_N_SHOWN = 5


def label_columns(
    labels: pd.Index | None, columns: Sequence[Hashable], id_columns: Sequence[str] = ()
) -> list[Hashable]:
    """Return those of a table's ``columns`` that stand for the draws' ``labels``."""
    if labels is None:
        return []
    levels = list(labels.names)
    if id_columns and set(id_columns) <= set(levels):
        return list(id_columns)
    if named_alike := [level for level in levels if level in columns]:
        return list(named_alike)
    return list(id_columns) if len(levels) == len(id_columns) == 1 else []


def matching_order(
    labels: pd.Index | None, index: pd.Index, name: str, *, numbered: bool
) -> Indices | None:
    """Return the order that lines ``index`` up with the draws' rows; None to match by position."""
    if labels is None:
        if numbered and is_shuffled_count(index):
            _warn_of_two_orders(name, "position")
        return None
    if is_positional(index):
        if not is_shuffled_count(labels):
            return None
        _warn_of_two_orders(name, "label")
    elif counts_from_zero(labels) and is_shuffled_count(index):
        _warn_of_two_orders(name, "label")
    found = locate(labels, index, name)
    return None if found is None else np.argsort(found)


def locate(labels: pd.Index, wanted: pd.Index, name: str) -> Indices | None:
    """Return where each of ``wanted`` stands among the draws' ``labels``.

    None means that the draws only number their rows, in a way that ``wanted`` does not refer to.
    """
    labels, wanted = _pair_levels(labels, wanted, name)
    keys, wanted_keys = _comparable(labels, wanted)
    if keys.equals(wanted_keys):
        return np.arange(len(labels))
    missing = keys.unique().get_indexer(wanted_keys) < 0
    if missing.any():
        # PyMC numbers a named dimension from zero too, when it is given no coordinates.
        if counts_from_zero(labels) and labels.name != wanted.name:
            return None
        raise InputError(
            f"{missing.sum()} of the {len(wanted)} labels of {name} are missing from the draws: "
            f"{_show(wanted[missing])}; the draws are labelled {_show(labels)}. Use the same "
            "labels on both, or pass plain arrays to match rows by position"
        )
    _refuse_duplicates(keys, labels, "the draws")
    _refuse_duplicates(wanted_keys, wanted, name)
    return keys.get_indexer(wanted_keys)


def _pair_levels(labels: pd.Index, wanted: pd.Index, name: str) -> tuple[pd.Index, pd.Index]:
    """Return both with their levels in one order: by name, and the others as they come."""
    ours, theirs = list(labels.names), list(wanted.names)
    shared = [level for level in ours if level is not None and level in theirs]
    our_order = [ours.index(level) for level in shared]
    their_order = [theirs.index(level) for level in shared]
    if len(ours) == len(theirs):
        our_order += [level for level in range(len(ours)) if level not in our_order]
        their_order += [level for level in range(len(theirs)) if level not in their_order]
    elif len(shared) < min(len(ours), len(theirs)):
        raise InputError(
            f"the draws are labelled by {ours} but {name} by {theirs}. Use the same labels on "
            "both, or pass plain arrays to match rows by position"
        )
    return (
        _join([labels.get_level_values(level) for level in our_order]),
        _join([wanted.get_level_values(level) for level in their_order]),
    )


def _join(levels: Sequence[pd.Index]) -> pd.Index:
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _comparable(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    pairs = [
        _in_one_type(_plain(first.get_level_values(level)), _plain(second.get_level_values(level)))
        for level in range(first.nlevels)
    ]
    return _join([pair[0] for pair in pairs]), _join([pair[1] for pair in pairs])


def _plain(level: pd.Index) -> pd.Index:
    """Strip the ways of storing a label that do not change what it says."""
    if isinstance(level, pd.PeriodIndex):
        return level.to_timestamp()
    if isinstance(level.dtype, pd.api.extensions.ExtensionDtype):
        level = pd.Index(level.to_numpy())
    return level.str.decode("utf-8") if level.inferred_type == "bytes" else level


def _in_one_type(first: pd.Index, second: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Read text as dates or numbers when the other side holds those: a CSV gives only text."""
    kinds = {first.inferred_type, second.inferred_type}
    if kinds & _DATE_KINDS and kinds <= _DATE_KINDS | {"string"}:
        return _as_dates(first), _as_dates(second)
    if "string" in kinds and kinds & {"integer", "floating"}:
        return _as_numbers(first), _as_numbers(second)
    return first, second


def _as_dates(level: pd.Index) -> pd.Index:
    if level.inferred_type == "string":
        spelled = spelled_dates(pd.Series(level), level.name)
        level = level if spelled is None else pd.Index(spelled)
    # A date without a zone counts as UTC, which is how netCDF stores one that had a zone.
    return pd.to_datetime(level, format="ISO8601", errors="coerce", utc=True).as_unit("us")


def _as_numbers(level: pd.Index) -> pd.Index:
    return pd.Index(pd.to_numeric(level.to_numpy(), errors="coerce"))


def _refuse_duplicates(keys: pd.Index, labels: pd.Index, name: str) -> None:
    if keys.has_duplicates:
        raise InputError(
            f"rows cannot be matched by label, because some labels of {name} occur more than "
            f"once: {_show(labels[keys.duplicated()].unique())}"
        )


def _show(labels: pd.Index) -> str:
    shown = ", ".join(repr(label) for label in labels[:_N_SHOWN].tolist())
    return shown + (", ..." if len(labels) > _N_SHOWN else "")


def _warn_of_two_orders(name: str, chosen: str) -> None:
    warnings.warn(
        f"the draws and {name} both number their rows from 0, in different orders; rows are "
        f"matched by {chosen}. Give both indexes one name to match by label, or pass {name} as a "
        "plain array to match by position",
        stacklevel=2,
    )
