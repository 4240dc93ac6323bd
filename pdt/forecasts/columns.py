"""Line outcomes, costs, groups and censoring flags up with the rows of the draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices, Mask
from pdt.errors import InputError
from pdt.forecasts.draws import Draws
from pdt.forecasts.leave_one_out import out_of_sample


def as_numbers(values: Array, name: str) -> Array:
    if values.dtype.kind in "mM":
        raise InputError(f"{name} must be numbers, not dates or durations")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, but the first is {values[0]!r}") from error


def with_outcomes(draws: Draws, outcomes: Any, seed: int) -> tuple[Draws, Array]:
    """Return the draws to learn from, and an outcome for each of their rows."""
    known = as_numbers(draws.align(outcomes, "outcomes"), "outcomes")
    if np.isinf(known).any():
        raise InputError(f"the outcome of row {np.isinf(known).argmax()} is infinite")
    return out_of_sample(draws, known, seed), known


def aligned_costs(draws: Draws, columns: Any, names: Sequence[str]) -> Array:
    if not names:
        return np.zeros((draws.n_rows, 0))
    table = pd.DataFrame() if columns is None else draws.align_table(columns, "columns")
    if absent := [name for name in names if name not in table]:
        raise InputError(f"the loss needs a table with the column {absent[0]!r}, as columns=")
    return np.column_stack([as_numbers(table[name].to_numpy(), name) for name in names])


def aligned_groups(draws: Draws, groups: Any) -> Indices:
    if groups is None:
        return np.arange(draws.n_rows)
    codes = pd.factorize(draws.align(groups, "groups"))[0]
    if (codes < 0).any():
        raise InputError(f"the group of row {codes.argmin()} is missing")
    return codes


def aligned_flags(draws: Draws, censored: Any) -> Mask:
    if censored is None:
        return np.zeros(draws.n_rows, dtype=bool)
    flags = as_numbers(draws.align(censored, "censored"), "censored")
    if not (known := np.isin(flags, (0, 1))).all():
        row = known.argmin()
        raise InputError(f"censored must be true or false, but is {flags[row]} in row {row}")
    return np.asarray(flags == 1)
