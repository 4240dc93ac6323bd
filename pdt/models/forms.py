"""The forms that an entry of ``model.inputs`` may take, and binding one to the full table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.models import computed
from pdt.models.source import Reads, UserObject
from pdt.models.variables import Input, require_columns
from pdt.tables.cells import numbers
from pdt.tables.levels import find_levels, level_indices

FORMS = (
    "{count: rows}, {levels: COLUMN}, {index: COLUMN}, {column: COLUMN}, {columns: [A, B]}, "
    "{column: COLUMN, per: COLUMN}, {value: 2.5} or {python: file.py:function}"
)


def is_well_formed(spec: Any) -> bool:
    if not isinstance(spec, Mapping):
        return False
    match sorted(spec, key=str):
        case ["count"]:
            return bool(spec["count"] == "rows")
        case ["value"]:
            return True
        case ["levels" | "index" | "column" | "python"] | ["column", "per"]:
            return all(isinstance(value, str) for value in spec.values())
        case ["columns"] | ["columns", "per"] if isinstance(spec["columns"], list | tuple):
            names = [*spec["columns"], spec.get("per", "")]
            return len(names) > 1 and all(isinstance(name, str) for name in names)
    return False


def level_columns(spec: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(spec[key] for key in ("levels", "index", "per") if key in spec)


def value_columns(spec: Mapping[str, Any]) -> tuple[str, ...]:
    return (spec["column"],) if "column" in spec else tuple(spec.get("columns", ()))


def bind_input(
    spec: Mapping[str, Any], table: pd.DataFrame, base: Path, hidden: tuple[str, ...], reads: Reads
) -> Input:
    columns = level_columns(spec) + value_columns(spec)
    require_columns(table, columns)
    is_hidden = not set(hidden).isdisjoint(columns)
    if "count" in spec:
        return Input("count")
    if "value" in spec:
        return Input("constant", value=_literal(spec["value"]))
    if "python" in spec:
        return _bind_function(UserObject.read(spec["python"], base, reads), table, hidden)
    if "per" in spec:
        if is_hidden:
            raise InputError("`per` reads the whole table, so it would show a fit all outcomes")
        values = [_per_level(table, column, spec["per"]) for column in value_columns(spec)]
        return Input("constant", value=values[0] if "column" in spec else np.column_stack(values))
    if "levels" in spec:
        n_levels = len(find_levels(table[spec["levels"]]))
        return Input("constant", value=np.asarray(n_levels), hidden=is_hidden)
    if "index" in spec:
        return Input("index", columns, find_levels(table[spec["index"]]), hidden=is_hidden)
    variable = Input("column" if "column" in spec else "columns", columns, hidden=is_hidden)
    variable.read(table, hidden[1:])  # refuses text
    return variable


def observed_rows(table: pd.DataFrame, outcome: str) -> pd.DataFrame:
    return table[np.isfinite(numbers(table, outcome))]


def _bind_function(function: UserObject, table: pd.DataFrame, hidden: tuple[str, ...]) -> Input:
    if computed.reads_hidden(function, observed_rows(table, hidden[0]), hidden):
        return Input("python", function=function, hidden=True)
    table = table.drop(columns=list(hidden), errors="ignore")
    kind = computed.classify(function, table)
    if kind == "constant":
        return Input(kind, value=computed.compute(function, table))
    return Input(kind, function=function if kind == "python" else None)


def _literal(value: Any) -> Array:
    fault = InputError(f"{value!r} is not a number, nor a rectangular list of numbers")
    try:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind in "biu" else np.float64)
    except (TypeError, ValueError):
        raise fault from None
    if np.isnan(array).any():
        raise fault
    return array


def _per_level(table: pd.DataFrame, column: str, per: str) -> Array:
    levels = find_levels(table[per])
    by_level = pd.Series(numbers(table, column)).groupby(level_indices(table[per], levels))
    extremes = by_level.agg(["min", "max"]).reindex(range(1, len(levels) + 1))
    lowest, highest = extremes["min"].to_numpy(), extremes["max"].to_numpy()
    for level, low, high in zip(levels, lowest, highest, strict=True):
        if np.isnan(low):
            raise InputError(f"column {column!r} has no value where {per} is {level!r}")
        if high - low > 1e-9 * abs(high):
            raise InputError(
                f"column {column!r} must have one value for each {per}, "
                f"but has both {low} and {high} where {per} is {level!r}"
            )
    return np.array(lowest)
