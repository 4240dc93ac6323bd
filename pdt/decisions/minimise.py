"""Many one-dimensional minimisations side by side, for losses with no formula for the optimum."""

from collections.abc import Callable

import numpy as np

from pdt.arrays import Array
from pdt.errors import InputError

GRID_LEVELS = np.array([0, 0.01, 0.04, *np.linspace(0.1, 0.9, 9), 0.96, 0.99, 1])
GOLDEN = (3 - 5**0.5) / 2
REFINEMENTS = 20
MAX_DOUBLINGS = 50


def minimise(objective: Callable[[Array], Array], guesses: Array) -> Array:
    """Return each problem's minimiser, shape (n,). ``objective`` maps (n,) to (n,).

    ``guesses`` (n, k), sorted, say where to look. A scan over them finds the best basin, even of
    a loss that is not convex, and a golden-section search refines it.
    """

    def evaluate(points: Array) -> Array:
        return np.nan_to_num(objective(points), nan=np.inf, posinf=np.inf, neginf=-np.inf)

    rows = np.arange(len(guesses))
    low, best, high, least = _bracket(evaluate, guesses)
    for _ in range(REFINEMENTS):
        upwards = high - best > best - low
        trial = best + GOLDEN * (np.where(upwards, high, low) - best)
        value = evaluate(trial)
        better = value < least
        edge = np.where(better, best, trial)
        low, high = np.where(better == upwards, edge, low), np.where(better == upwards, high, edge)
        best, least = np.where(better, trial, best), np.minimum(value, least)
    # A loss with a kink or a jump is least exactly at a guess, which refining only approaches.
    nearest = guesses[rows, np.abs(guesses - best[:, None]).argmin(axis=1)]
    return np.where(evaluate(nearest) <= least, nearest, best)


def _bracket(
    evaluate: Callable[[Array], Array], guesses: Array
) -> tuple[Array, Array, Array, Array]:
    """Return points low < best < high that enclose a minimum, and the value at best."""
    grid = guesses[:, np.rint(GRID_LEVELS * (guesses.shape[1] - 1)).astype(np.intp)]
    values = np.column_stack([evaluate(points) for points in grid.T])
    best, least = grid[np.arange(len(grid)), values.argmin(axis=1)], values.min(axis=1)
    span = grid[:, -1] - grid[:, 0]
    reach = np.where(span > 0, span / 4, np.maximum(np.abs(best), 1) / 100)
    low = np.where(grid < best[:, None], grid, grid[:, :1] - reach[:, None]).max(axis=1)
    high = np.where(grid > best[:, None], grid, grid[:, -1:] + reach[:, None]).min(axis=1)
    for _ in range(MAX_DOUBLINGS):
        at_low, at_high = evaluate(low), evaluate(high)
        down = (at_low < least) & (at_low <= at_high)
        up = (at_high < least) & ~down
        if not (down | up).any():
            return low, best, high, least
        reach = reach * 2
        low, best, high = (
            np.select([down, up], [low - reach, best], low),
            np.select([down, up], [low, high], best),
            np.select([down, up], [best, high + reach], high),
        )
        least = np.select([down, up], [at_low, at_high], least)
    raise InputError(
        "the loss has no minimum: it keeps falling as the decision moves away from the outcomes. "
        "Is it a gain, which needs a minus sign?"
    )
