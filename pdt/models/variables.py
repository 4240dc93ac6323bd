"""One of a program's variables, and how it is read from rows of the table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array, Mask
from pdt.errors import InputError
from pdt.models.computed import compute
from pdt.models.source import UserObject
from pdt.tables.cells import flags, numbers
from pdt.tables.levels import MISSING, UNKNOWN, level_indices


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

    def read(self, rows: pd.DataFrame, flag_columns: tuple[str, ...]) -> Array:
        """Return all values, even unusable ones. ``flag_columns`` may hold yes and no."""
        require_columns(rows, self.columns)
        if self.value is not None:
            return np.asarray(self.value)
        if self.function is not None:
            return _computed(self.function, rows, by_row=not self.hidden)
        if self.kind == "count":
            return np.asarray(len(rows))
        if self.kind == "index":
            return level_indices(rows[self.columns[0]], self.levels)
        columns = [
            flags(rows, name).astype(np.float64) if name in flag_columns else numbers(rows, name)
            for name in self.columns
        ]
        return columns[0] if self.kind == "column" else np.column_stack(columns)

    def typed(self, values: Array) -> Array:
        """Fractions are never rounded into an ``int``: they stay, for the checks to name."""
        if self.number == "int" and (values.dtype.kind == "i" or _is_whole(values).all()):
            return values.astype(np.int64, copy=False)
        return values if self.number is None else values.astype(np.float64, copy=False)

    def faults(self, name: str, values: Array) -> dict[str, Mask]:
        """Return the rows that fail, by reason. Where a row fails twice, the later one is kept."""
        if self.kind == "index":
            [column] = self.columns
            return {
                f"unknown level of {column}": values == UNKNOWN,
                f"missing {column}": values == MISSING,
            }
        cells = values.reshape(len(values), int(np.prod(values.shape[1:])))
        faults: dict[str, Any] = {}
        if self.number == "int":
            faults[f"input {name} is not a whole number"] = ~_is_whole(cells).all(axis=1)
        absent = ~np.isfinite(cells)
        if not self.columns:
            faults[f"missing input {name}"] = absent.any(axis=1)
        elif absent.any():
            faults |= {f"missing {c}": mask for c, mask in zip(self.columns, absent.T, strict=True)}
        return faults


def require_columns(rows: pd.DataFrame, columns: tuple[str, ...]) -> None:
    for column in columns:
        if column not in rows:
            raise InputError(f"the rows have no column {column!r}")


def _computed(function: UserObject, rows: pd.DataFrame, *, by_row: bool) -> Array:
    values = compute(function, rows)
    if by_row and values.shape[:1] != (len(rows),):
        raise function.error(f"{function.name} returned shape {values.shape} for {len(rows)} rows")
    return values


def _is_whole(values: Array) -> Mask:
    return np.asarray(np.isfinite(values) & (values == np.rint(values)))
