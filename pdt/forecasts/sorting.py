"""Quantiles of many rows, from sorts of blocks that fit the processor's cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdt.arrays import Array, Indices, to_numpy
from pdt.errors import InputError
from pdt.forecasts.draws import as_draws

BLOCK_VALUES = 512_000
DEVICE_BLOCK_VALUES = 64_000_000
MAX_DRAWS = 1_000_000
MAX_OFFSET = 1000  # in widths of the predictive, for sorting as float32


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


def sort_blocks(draws: Array, *, exact: bool = True) -> Iterator[SortedRows]:
    """Sort (n_rows, n_draws) a block at a time. Rows with no finite draw are skipped.

    Unless ``exact``, a block is sorted as float32, twice as fast, where its rounding errors are far
    below the draws' own spread. They are not for outcomes with a large offset.
    """
    n_rows, n_draws = draws.shape
    if n_draws > MAX_DRAWS:
        raise InputError(
            f"{n_draws:,} draws a row is over the limit of {MAX_DRAWS:,}; "
            "check draw_axis, or thin the draws"
        )
    is_on_host = isinstance(draws, np.ndarray)
    size = max((BLOCK_VALUES if is_on_host else DEVICE_BLOCK_VALUES) // n_draws, 16)
    dtype = np.promote_types(draws.dtype, np.float32)
    for start in range(0, n_rows, size):
        part = draws[start : start + size]
        block = _sorted_on_host(part, dtype, exact) if is_on_host else np.sort(part.astype(dtype))
        if np.isfinite(_ends(block)).all():
            yield SortedRows(slice(start, start + len(block)), block)
        else:
            yield from _finite_parts(block, start)


def _ends(block: Array) -> Array:
    """Return each sorted row's first and last value, where NaN and the infinities end up."""
    return block[:, :: max(block.shape[1] - 1, 1)]


def _sorted_on_host(part: Array, dtype: np.dtype[Any], exact: bool) -> Array:
    if not exact and dtype != np.float32:
        block = _sorted(part, np.dtype(np.float32))
        if _float32_is_enough(block):
            return block
    return _sorted(part, dtype)


def _sorted(part: Array, dtype: np.dtype[Any]) -> Array:
    if abs(part.strides[1]) > abs(part.strides[0]):
        # Draws come first. Gathering them before transposing keeps the transposition in the cache,
        # and the spare columns keep its strides off the powers of two at which cache lines collide.
        slab = np.empty((part.shape[1], len(part) + 16), dtype)[:, : len(part)]
        slab[:] = part.T
        part = slab.T
    with np.errstate(over="ignore"):
        block = np.array(part, dtype=dtype, order="C")
    block.sort()
    return block


def _float32_is_enough(block: Array) -> bool:
    n_draws = block.shape[1]
    low, high = block[:, n_draws // 10], block[:, -1 - n_draws // 10]
    in_range = np.abs(_ends(block)).max() < 1e30
    return bool(in_range and (np.abs(low) <= MAX_OFFSET * (high - low)).all())


def _finite_parts(block: Array, start: int) -> Iterator[SortedRows]:
    finite = np.isfinite(block)
    counts = to_numpy(finite.sum(axis=1))
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        yield SortedRows(start + rows, block[rows][finite[rows]].reshape(len(rows), count))


def read_off(ordered: Array, levels: Array) -> Array:
    """Interpolate sorted rows at ``levels``: (n_levels,) for all rows, or (n_rows, n_levels)."""
    last = ordered.shape[1] - 1
    position = levels * last
    below = position.astype(np.intp)
    above = np.minimum(below + 1, last)
    rows = slice(None) if levels.ndim == 1 else np.arange(len(ordered))[:, None]
    low, high = ordered[rows, below], ordered[rows, above]
    result: Array = np.subtract(high, low, dtype=np.float64)
    result *= position - below
    result += low
    return result
