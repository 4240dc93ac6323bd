"""Predicting in blocks that fit the processor's cache, and checking what comes back."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pdt.arrays import Array, to_numpy
from pdt.models.source import UserObject

_BLOCK_VALUES = 512_000
_FEWEST_ROWS = 64
_TRIED_ROWS, _FEWEST_DRAWS, _STANDARD_ERRORS = 61, 20, 7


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


def try_rows_apart(
    predict: Callable[[pd.DataFrame], Iterable[Array]], rows: pd.DataFrame, author: UserObject
) -> None:
    """Refuse a ``predict`` that moves its lowest or highest rows when it gets those alone.

    Other rows may shift the random stream, so only the means are compared.
    """
    rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:_TRIED_ROWS])]
    draws = np.vstack([*predict(rows)], dtype=np.float64)
    order, size = np.argsort(np.sort(draws)[:, draws.shape[1] // 2]), -(-len(rows) // 4)
    for part in (np.sort(order[:size]), np.sort(order[-size:])):
        if _means_differ(draws[part], np.vstack([*predict(rows.iloc[part])], dtype=np.float64)):
            raise author.error(
                "what predict gives for a row depends on the other rows of its block, as centring "
                "or a lag does. Take the centre from the fit, or store the lag as a column"
            )


@np.errstate(all="ignore")
def _means_differ(first: Array, second: Array) -> bool:
    ours, theirs, n_draws = first.mean(axis=1), second.mean(axis=1), first.shape[1]
    margin = _STANDARD_ERRORS * np.sqrt((first.var(axis=1) + second.var(axis=1)) / n_draws)
    moved = (abs(ours - theirs) > margin) & ~np.isclose(ours, theirs, rtol=1e-4, atol=1e-6)
    return n_draws >= _FEWEST_DRAWS and bool(moved.any())
