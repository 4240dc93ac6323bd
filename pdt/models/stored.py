"""Draws that were made elsewhere, as a model that needs no fitting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.arrays import Array, spans
from pdt.errors import InputError
from pdt.forecasts.layout import objects_as_floats
from pdt.models.blocks import block_rows
from pdt.models.diagnostics import Diagnostics
from pdt.models.protocol import Fit, Posterior


@dataclass(frozen=True)
class StoredDraws:
    """Each row carries its draws as a list in ``column``."""

    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def prepare(self) -> None:
        pass

    def fit(self, rows: pd.DataFrame, seed: int) -> Fit:
        return Fit({}, Diagnostics("stored draws"))

    def fit_inputs(
        self, rows: pd.DataFrame, hidden: tuple[str, ...]
    ) -> tuple[object, pd.DataFrame]:
        return self, rows[[]]

    def thin(self, posterior: Posterior, n_draws: int) -> Posterior:
        return posterior

    def statuses(self, rows: pd.DataFrame) -> Array:
        cells, kinds = rows[self.column].tolist(), (np.ndarray, list)
        has_draws = [isinstance(cell, kinds) and len(cell) for cell in cells]
        return np.where(has_draws, "ok", "no usable draws").astype(object)

    def predict(self, posterior: Posterior, rows: pd.DataFrame, seed: int) -> Iterator[Array]:
        cells = rows[self.column].tolist()
        if len(counts := set(map(len, cells))) > 1:
            raise InputError(
                f"column {self.column!r} must hold as many draws in every row, "
                f"but holds from {min(counts)} to {max(counts)}"
            )
        for span in spans(len(cells), block_rows(max(counts, default=1))):
            draws = objects_as_floats(np.array(cells[span]))
            if draws.ndim != 2 or draws.dtype.kind not in "biuf":
                raise InputError(f"column {self.column!r} must hold lists of numbers")
            yield draws

    def verify(self, posterior: Posterior, rows: pd.DataFrame) -> None:
        pass


def draws_column(schema: pa.Schema, *, required: bool) -> str | None:
    """Return the table's one column of lists, or else the one that is called draws."""
    lists = [field.name for field in schema if hasattr(field.type, "value_field")]
    if len(lists) == 1 or "draws" in lists:
        return "draws" if "draws" in lists else str(lists[0])
    if required:
        raise InputError(
            "the rows must hold their draws in one column of lists, or in one called draws, "
            f"but their columns are {', '.join(schema.names[:40])}"
        )
    return None


def as_lists(draws: Array) -> "pd.Series[Any]":
    """Return a column whose cells are views of the rows of ``draws``."""
    return pd.Series(list(draws), dtype=object)
