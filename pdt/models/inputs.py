"""The ``inputs`` mapping: how rows of the table become a program's variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pdt.arrays import Array, Mask
from pdt.errors import InputError
from pdt.models import computed
from pdt.models.blocks import read_only
from pdt.models.levels import MISSING, UNKNOWN, find_levels, level_indices
from pdt.models.source import UserObject
from pdt.storage.tables import flags, numbers

Specs: TypeAlias = Mapping[str, Mapping[str, Any]]

_FORMS = (
    "{count: rows}, {levels: COLUMN}, {index: COLUMN}, {column: COLUMN}, {columns: [A, B]}, "
    "{column: COLUMN, per: COLUMN}, {value: 2.5} or {python: file.py:function}"
)


@dataclass(frozen=True)
class Input:
    """One variable. ``kind`` is count, constant, index, column, columns or python.

    A ``hidden`` one reads the outcome or the censoring flag, and exists only for fitting.
    ``number`` is "int" or "real" as the program declares it, or None if it does not.
    """

    kind: str
    columns: tuple[str, ...] = ()
    levels: tuple[str, ...] = field(default=(), repr=False)
    value: Array | None = field(default=None, repr=False)
    function: UserObject | None = None
    hidden: bool = False
    number: str | None = None

    @property
    def by_row(self) -> bool:
        return self.kind not in ("count", "constant")


@dataclass(frozen=True)
class Inputs:
    """Inputs bound to the full table, so that a level has one index in every fit and block."""

    variables: dict[str, Input]
    hidden: tuple[str, ...]

    @classmethod
    def bind(
        cls,
        specs: Specs,
        *,
        table: pd.DataFrame,
        base: Path,
        hidden: tuple[str, ...],
        declared: Mapping[str, str],
    ) -> Self:
        """``declared`` gives "int" or "real" by name. The error lists every faulty input."""
        named_columns(specs)
        variables, faults = {}, []
        for name, spec in specs.items():
            try:
                variable = _bind(spec, table, base, hidden)
            except InputError as error:
                faults.append(f"model.inputs.{name}: {error}")
            else:
                variables[name] = replace(variable, number=declared.get(name))
        if faults:
            raise InputError("\n".join(faults))
        return cls(variables, hidden)

    @property
    def visible(self) -> dict[str, Input]:
        return {name: variable for name, variable in self.variables.items() if not variable.hidden}

    def columns_read(self, *, by_hidden_inputs: bool = False) -> tuple[str, ...] | None:
        """Return the columns that predicting reads, or None if a function may read any."""
        variables = (self.variables if by_hidden_inputs else self.visible).values()
        if any(variable.function for variable in variables):
            return None
        named = dict.fromkeys(column for variable in variables for column in variable.columns)
        return tuple(column for column in named if column not in self.hidden)

    def with_fractions_allowed(self) -> Self:
        variables = {name: replace(each, number=None) for name, each in self.variables.items()}
        return replace(self, variables=variables)

    def statuses(self, rows: pd.DataFrame) -> Array:
        """Return, for each row, "ok" or the first reason why it has no usable inputs."""
        rows = without(rows, self.hidden)
        statuses = np.empty(len(rows), dtype=object)
        statuses.fill("ok")
        usable = np.ones(len(rows), dtype=np.bool_)
        # Functions come last, and are spared the rows that have already failed.
        for name, variable in sorted(self.visible.items(), key=lambda i: i[1].kind == "python"):
            if variable.by_row and usable.any():
                places = np.flatnonzero(usable)
                values = self._read(variable, rows if usable.all() else rows.iloc[places])
                for reason, failed in _faults(name, variable, values).items():
                    statuses[places[failed]] = reason
                    usable[places[failed]] = False
        return statuses

    def for_fitting(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Return every variable, from usable ``rows`` that hold the hidden columns."""
        self._refuse_unusable(rows)
        return {name: self._value(variable, rows) for name, variable in self.variables.items()}

    def for_predicting(self, rows: pd.DataFrame) -> Callable[[slice], dict[str, Any]]:
        """Convert usable ``rows`` once, and return what gives the variables of a block of them."""
        rows = without(rows, self.hidden)
        by_row, fixed, counts = {}, {}, []
        for name, variable in self.visible.items():
            if variable.kind == "count":
                counts.append((name, float if variable.number == "real" else int))
            elif variable.by_row:
                values = self._read(variable, rows)
                for reason, failed in _faults(name, variable, values).items():
                    _refuse(failed, reason)
                by_row[name] = _typed(values, variable.number)
            else:
                value = self._value(variable, rows)
                fixed[name] = read_only(value) if isinstance(value, np.ndarray) else value

        def block(span: slice) -> dict[str, Any]:
            size = len(range(len(rows))[span])
            sliced = {name: values[span].copy() for name, values in by_row.items()}
            return fixed | sliced | {name: number(size) for name, number in counts}

        return block

    def _refuse_unusable(self, rows: pd.DataFrame) -> None:
        statuses = self.statuses(rows)
        for reason in pd.unique(statuses):
            if reason != "ok":
                _refuse(statuses == reason, reason)

    def _value(self, variable: Input, rows: pd.DataFrame) -> Any:
        if not variable.hidden:
            rows = without(rows, self.hidden)
        values = _typed(self._read(variable, rows), variable.number)
        return values.item() if values.ndim == 0 else values

    def _read(self, variable: Input, rows: pd.DataFrame) -> Array:
        _require(rows, variable.columns)
        if variable.value is not None:
            return np.asarray(variable.value)
        if variable.function is not None:
            return _computed(variable.function, rows, by_row=not variable.hidden)
        if variable.kind == "count":
            return np.asarray(len(rows))
        if variable.kind == "index":
            return level_indices(rows[variable.columns[0]], variable.levels)
        columns = [_numbers(rows, column, self.hidden) for column in variable.columns]
        return columns[0] if variable.kind == "column" else np.column_stack(columns)


def named_columns(specs: Specs) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return all the columns that ``specs`` name, and those among them that hold levels."""
    faults = [
        f"model.inputs.{name}: {spec!r} is not one of {_FORMS}"
        for name, spec in specs.items()
        if not _is_well_formed(spec)
    ]
    if faults:
        raise InputError("\n".join(faults))
    levels = [column for spec in specs.values() for column in _level_columns(spec)]
    values = [column for spec in specs.values() for column in _value_columns(spec)]
    return tuple(dict.fromkeys(levels + values)), tuple(dict.fromkeys(levels))


def without(rows: pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
    present = [column for column in columns if column in rows]
    return rows.drop(columns=present) if present else rows


def observed_rows(table: pd.DataFrame, outcome: str) -> pd.DataFrame:
    return table[np.isfinite(numbers(table, outcome))]


def _is_well_formed(spec: Any) -> bool:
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


def _level_columns(spec: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(spec[key] for key in ("levels", "index", "per") if key in spec)


def _value_columns(spec: Mapping[str, Any]) -> tuple[str, ...]:
    return (spec["column"],) if "column" in spec else tuple(spec.get("columns", ()))


def _bind(
    spec: Mapping[str, Any], table: pd.DataFrame, base: Path, hidden: tuple[str, ...]
) -> Input:
    columns = _level_columns(spec) + _value_columns(spec)
    _require(table, columns)
    is_hidden = not set(hidden).isdisjoint(columns)
    if "count" in spec:
        return Input("count")
    if "value" in spec:
        return Input("constant", value=_literal(spec["value"]))
    if "python" in spec:
        return _bind_function(UserObject.read(spec["python"], base), table, hidden)
    if "per" in spec:
        if is_hidden:
            raise InputError("`per` reads the whole table, so it would show a fit all outcomes")
        values = [_per_level(table, column, spec["per"]) for column in _value_columns(spec)]
        return Input("constant", value=values[0] if "column" in spec else np.column_stack(values))
    if "levels" in spec:
        n_levels = len(find_levels(table[spec["levels"]]))
        return Input("constant", value=np.asarray(n_levels), hidden=is_hidden)
    if "index" in spec:
        return Input("index", columns, find_levels(table[spec["index"]]), hidden=is_hidden)
    for column in columns:
        _numbers(table, column, hidden)
    return Input("column" if "column" in spec else "columns", columns, hidden=is_hidden)


def _bind_function(function: UserObject, table: pd.DataFrame, hidden: tuple[str, ...]) -> Input:
    if computed.reads_hidden(function, observed_rows(table, hidden[0]), hidden):
        return Input("python", function=function, hidden=True)
    table = without(table, hidden)
    kind = computed.classify(function, table)
    if kind == "constant":
        return Input(kind, value=computed.compute(function, table))
    return Input(kind, function=function if kind == "python" else None)


def _literal(value: Any) -> Array:
    fault = InputError(f"{value!r} is not a number, nor a rectangular list of numbers")
    try:
        array = np.asarray(value)
        # YAML reads 1e-3 as text.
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


def _require(rows: pd.DataFrame, columns: tuple[str, ...]) -> None:
    for column in columns:
        if column not in rows:
            raise InputError(f"the rows have no column {column!r}")


def _numbers(rows: pd.DataFrame, column: str, hidden: tuple[str, ...]) -> Array:
    return flags(rows, column).astype(np.float64) if column in hidden[1:] else numbers(rows, column)


def _computed(function: UserObject, rows: pd.DataFrame, *, by_row: bool) -> Array:
    values = computed.compute(function, rows)
    if by_row and values.shape[:1] != (len(rows),):
        raise function.error(f"{function.name} returned shape {values.shape} for {len(rows)} rows")
    return values


def _is_whole(values: Array) -> Mask:
    return np.asarray(np.isfinite(values) & (values == np.rint(values)))


def _typed(values: Array, number: str | None) -> Array:
    """Fractions are never rounded into an ``int``: they stay, for the checks to name."""
    if number == "int" and (values.dtype.kind == "i" or _is_whole(values).all()):
        return values.astype(np.int64, copy=False)
    return values if number is None else values.astype(np.float64, copy=False)


def _faults(name: str, variable: Input, values: Array) -> dict[str, Mask]:
    """Return the rows that fail, by reason. Where a row fails twice, the later reason is kept."""
    if variable.kind == "index":
        [column] = variable.columns
        return {
            f"unknown level of {column}": values == UNKNOWN,
            f"missing {column}": values == MISSING,
        }
    cells = values.reshape(len(values), int(np.prod(values.shape[1:])))
    faults: dict[str, Any] = {}
    if variable.number == "int":
        faults[f"input {name} is not a whole number"] = ~_is_whole(cells).all(axis=1)
    absent = ~np.isfinite(cells)
    if not variable.columns:
        faults[f"missing input {name}"] = absent.any(axis=1)
    elif absent.any():
        faults |= {f"missing {c}": mask for c, mask in zip(variable.columns, absent.T, strict=True)}
    return faults


def _refuse(failed: Mask, reason: str) -> None:
    if failed.any():
        raise InputError(f"{failed.sum()} of {len(failed)} rows cannot be used: {reason}")
