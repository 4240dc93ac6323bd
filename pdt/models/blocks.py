"""Predicting in blocks that fit the processor's cache, and checking what comes back."""

from typing import Any

import numpy as np

from pdt.arrays import Array, to_numpy
from pdt.models.source import UserObject

_BLOCK_VALUES = 512_000
_FEWEST_ROWS = 64


def block_rows(n_draws: int, n_values: int = _BLOCK_VALUES) -> int:
    return max(_FEWEST_ROWS, n_values // n_draws)


def read_only(values: Array) -> Array:
    """Return a view that one block's ``predict`` cannot spoil for the next."""
    view = values.view()
    view.flags.writeable = False
    return view


def checked_draws(
    result: Any, n_rows: int, n_draws: int | None, author: UserObject, predict: object
) -> Array:
    """Return what ``predict`` gave as floats (n_rows, n_draws); None allows two draws or more."""
    with author.running(predict):
        draws = to_numpy(result)
    if draws.dtype.kind not in "biuf":
        raise author.error(f"predict must return numbers, but returned {result!r:.80}", predict)
    if draws.ndim == 2 and draws.shape == (n_rows, n_draws or max(2, draws.shape[1])):
        return draws if draws.dtype.kind == "f" else draws.astype(np.float64)
    is_transposed = draws.ndim == 2 and draws.shape[1] == n_rows != len(draws)
    raise author.error(
        f"predict must return draws of shape (n_rows, n_draws), here "
        f"({n_rows}, {n_draws or 'n_draws'}), but returned shape {draws.shape}"
        + ("; transpose it" if is_transposed else ""),
        predict,
    )
