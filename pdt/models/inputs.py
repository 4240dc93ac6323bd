"""The ``inputs`` mapping: how rows of the table become a program's variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pdt.arrays import Array, Mask
from pdt.errors import InputError
from pdt.models.blocks import read_only
from pdt.models.forms import FORMS, bind_input, is_well_formed, level_columns, value_columns
from pdt.models.source import Reads
from pdt.models.variables import Input

Specs: TypeAlias = Mapping[str, Mapping[str, Any]]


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
        reads: Reads = (),
    ) -> Self:
        """``declared`` gives "int" or "real" by name. The error lists every faulty input."""
        named_columns(specs)
        variables, faults = {}, []
        for name, spec in specs.items():
            try:
                variable = bind_input(spec, table, base, hidden, reads)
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

    @property
    def _flags(self) -> tuple[str, ...]:
        return self.hidden[1:]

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
                values = variable.read(rows if usable.all() else rows.iloc[places], self._flags)
                for reason, failed in variable.faults(name, values).items():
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
                values = variable.read(rows, self._flags)
                for reason, failed in variable.faults(name, values).items():
                    _refuse(failed, reason)
                by_row[name] = variable.typed(values)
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
        values = variable.typed(variable.read(rows, self._flags))
        return values.item() if values.ndim == 0 else values


def named_columns(specs: Specs) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return all the columns that ``specs`` name, and those among them that hold levels."""
    faults = [
        f"model.inputs.{name}: {spec!r} is not one of {FORMS}"
        for name, spec in specs.items()
        if not is_well_formed(spec)
    ]
    if faults:
        raise InputError("\n".join(faults))
    levels = [column for spec in specs.values() for column in level_columns(spec)]
    values = [column for spec in specs.values() for column in value_columns(spec)]
    return tuple(dict.fromkeys(levels + values)), tuple(dict.fromkeys(levels))


def without(rows: pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
    present = [column for column in columns if column in rows]
    return rows.drop(columns=present) if present else rows


def _refuse(failed: Mask, reason: str) -> None:
    if failed.any():
        raise InputError(f"{failed.sum()} of {len(failed)} rows cannot be used: {reason}")
