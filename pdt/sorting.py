"""Quantiles of many rows, from sorts of blocks that fit the processor's cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdt.arrays import Array, Indices, to_numpy
from pdt.draws import as_draws
from pdt.errors import InputError

BLOCK_VALUES = 128_000
MAX_DRAWS = 1_000_000


@dataclass(frozen=True)
class SortedRows:
    """The finite draws, in order, of some rows that have equally many of them."""

    rows: slice | Indices
    draws: Array


def quantiles(draws: Any, levels: Any, *, draw_axis: int | None = None) -> Array:
    """Return the values of ``np.quantile``, shape (n_rows, n_levels).

    NaN and infinite draws are left out. A row with no other draws gives NaN.

    Examples
    --------
    >>> quantiles([[1.0, 2.0, 3.0], [10.0, 30.0, 20.0]], [0.25, 0.5], draw_axis=1)
    array([[ 1.5,  2. ],
           [15. , 20. ]])
    """
    values = as_draws(draws, draw_axis).values
    levels = np.atleast_1d(to_numpy(levels)).astype(np.float64)
    if levels.ndim != 1 or not np.all((levels >= 0) & (levels <= 1)):
        raise InputError(f"levels must be a list of numbers from 0 to 1, not {levels.tolist()}")
    result = np.full((len(values), len(levels)), np.nan)
    for block in sort_blocks(values):
        result[block.rows] = read_off(block.draws, levels)
    return result


def sort_blocks(draws: Array) -> Iterator[SortedRows]:
    """Sort (n_rows, n_draws) a block at a time. Rows with no finite draw are skipped.

    Sorting keeps the input's precision: float32 would lose outcomes with a large offset.
    """
    n_rows, n_draws = draws.shape
    if n_draws > MAX_DRAWS:
        raise InputError(
            f"{n_draws:,} draws a row is over the limit of {MAX_DRAWS:,}; "
            "check draw_axis, or thin the draws"
        )
    dtype = np.promote_types(draws.dtype, np.float32)
    size = max(BLOCK_VALUES // n_draws, 16)
    for start in range(0, n_rows, size):
        block = np.array(draws[start : start + size], dtype=dtype, order="C")
        block.sort()
        # NaN and the infinities sort to the ends.
        if np.isfinite(block[:, :: max(n_draws - 1, 1)]).all():
            yield SortedRows(slice(start, start + len(block)), block)
        else:
            yield from _finite_parts(block, start)


def _finite_parts(block: Array, start: int) -> Iterator[SortedRows]:
    finite = np.isfinite(block)
    counts = finite.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        yield SortedRows(start + rows, block[rows][finite[rows]].reshape(len(rows), count))


def read_off(ordered: Array, levels: Array) -> Array:
    """Interpolate sorted rows at ``levels``: (n_levels,) for all rows, or (n_rows, n_levels)."""
    last = ordered.shape[1] - 1
    position = levels * last
    below = position.astype(np.intp)
    above = np.minimum(below + 1, last)
    if levels.ndim == 1:
        low, high = ordered.take(below, axis=1), ordered.take(above, axis=1)
    else:
        low, high = np.take_along_axis(ordered, below, 1), np.take_along_axis(ordered, above, 1)
    low = low.astype(np.float64)
    result: Array = low + (high - low) * (position - below)
    return result
