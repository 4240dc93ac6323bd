"""The sets of actions that a policy chooses from, and how each is searched."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdt.amortized.costs import Cost
from pdt.arrays import Array, Mask, to_numpy
from pdt.decisions.minimise import minimise
from pdt.errors import InputError

EVEN_ACTIONS = 101
SCATTERED_ACTIONS = 256
COMPASS_ROUNDS = 30
MAX_CHOICES = 1000
MAX_DIMENSIONS = 20
MOST_CHOICES_SHOWN = 10

# Maps one action per row to that row's expected cost.
Expectation: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Interval:
    """Any number from ``low`` to ``high``."""

    low: float
    high: float

    def __post_init__(self) -> None:
        low, high = _limits(self.low, self.high, "an Interval's limits must be two numbers", 0)
        vars(self).update(low=float(low), high=float(high))

    def __str__(self) -> str:
        return f"{_shown(self.low)} to {_shown(self.high)}"

    def grid(self) -> Array:
        return np.linspace(self.low, self.high, EVEN_ACTIONS)

    def grid_for(self, cost: Cost, theta: Array) -> Array:
        """Add the best action for each ``theta``, so the grid is fine where decisions will lie."""
        # A cost that is flat but for a narrow well usually has that well at theta itself.
        scanned = np.union1d(self.grid(), np.clip(theta[:, 0], self.low, self.high))
        best = cost.table(theta, scanned).argmin(axis=1)
        near = scanned[np.clip(best[:, None] + [-1, 0, 1], 0, len(scanned) - 1)]
        optimal = minimise(lambda actions: cost(theta, self._clip(actions)), near)
        grid = np.union1d(self.grid(), self._clip(optimal))
        return grid[np.diff(grid, prepend=-np.inf) > 1e-10 * (self.high - self.low)]

    def choose(self, grid: Array, curves: Array, expect: Expectation) -> tuple[Array, Array]:
        """Return each row's best action and its expected cost, from the costs on a grid.

        The vertex of a parabola through the best three points is taken only if it is better.
        """
        best, least = curves.argmin(axis=1), curves.min(axis=1)
        three = np.clip(best, 1, len(grid) - 2)[:, None] + [-1, 0, 1]
        points = grid[three]
        slopes = np.diff(np.take_along_axis(curves, three, axis=1)) / np.diff(points)
        rise = slopes[:, 1] - slopes[:, 0]
        share = np.divide(-slopes[:, 0], rise, out=np.zeros(len(rise)), where=rise > 0)
        vertex = (points[:, 0] + points[:, 1] + share * (points[:, 2] - points[:, 0])) / 2
        vertex = self._clip(vertex)
        value = expect(vertex)
        return np.where(value < least, vertex, grid[best]), np.minimum(value, least)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.low, self.high, count)

    def positions(self, actions: Array) -> Array:
        """Return where the actions lie, from 0 to 1, with a column for each dimension."""
        return ((actions - self.low) / (self.high - self.low))[:, None]

    def checked(self, actions: Any, n_rows: int) -> Array:
        return _within(self, _one_per_row(actions, (n_rows,), np.float64))

    def _clip(self, actions: Array) -> Array:
        return np.clip(actions, self.low, self.high)


@dataclass(frozen=True)
class Box:
    """Several numbers at once, each between its limits. The cost gets actions (m, n_dimensions)."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        rule = "a Box's limits must be two lists of numbers of one length"
        low, high = _limits(self.low, self.high, rule, 1)
        if len(low) > MAX_DIMENSIONS:
            raise InputError(f"{len(low):,} dimensions is over a Box's limit of {MAX_DIMENSIONS}")
        vars(self).update(low=tuple(low.tolist()), high=tuple(high.tolist()))

    def __str__(self) -> str:
        return " by ".join(f"({side})" for side in map(Interval, self.low, self.high))

    def grid(self) -> Array:
        return self.sample(SCATTERED_ACTIONS, np.random.default_rng(0))

    def grid_for(self, cost: Cost, theta: Array) -> Array:
        """Add the best action for each ``theta``, so the grid is fine where decisions will lie."""
        grid = self.grid()
        optimal, _ = self.choose(
            grid, cost.table(theta, grid), lambda actions: cost(theta, actions)
        )
        return np.unique(np.concatenate([grid, optimal]), axis=0)

    def choose(self, grid: Array, curves: Array, expect: Expectation) -> tuple[Array, Array]:
        """Improve each row's best grid point by a compass search, which needs no gradient."""
        best, least = grid[curves.argmin(axis=1)], curves.min(axis=1)
        axes = np.diag(np.subtract(self.high, self.low))
        reach = np.full(len(best), 1 / 8)
        for _ in range(COMPASS_ROUNDS):
            before = least
            for direction in (*axes, *-axes):
                candidate = np.clip(best + reach[:, None] * direction, self.low, self.high)
                value = expect(candidate)
                best = np.where((value < least)[:, None], candidate, best)
                least = np.minimum(value, least)
            reach = np.where(least < before, reach, reach / 2)
        return best, least

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def positions(self, actions: Array) -> Array:
        return np.asarray((actions - self.low) / np.subtract(self.high, self.low))

    def checked(self, actions: Any, n_rows: int) -> Array:
        return _within(self, _one_per_row(actions, (n_rows, len(self.low)), np.float64))


@dataclass(frozen=True)
class Choices:
    """One of a few numbers, or of a few names."""

    values: tuple[Any, ...]

    def __post_init__(self) -> None:
        listed = isinstance(self.values, Iterable) and not isinstance(self.values, str | Mapping)
        values = list(map(_plain, islice(self.values, MAX_CHOICES + 1))) if listed else []
        if len(values) > MAX_CHOICES:
            raise InputError(f"the choices are over the limit of {MAX_CHOICES:,}; use an Interval")
        numbers = all(isinstance(value, int | float) and np.isfinite(value) for value in values)
        if not values or not (numbers or all(isinstance(value, str) for value in values)):
            raise InputError(f"Choices needs a list of numbers, or of names, not {self.values!r}")
        if len(set(values)) < max(len(values), 2):
            raise InputError(f"Choices needs two or more actions, all different, not {values!r}")
        vars(self).update(values=tuple(values))

    def __str__(self) -> str:
        first = ", ".join(map(_shown, self.values[:MOST_CHOICES_SHOWN]))
        n_others = len(self.values) - MOST_CHOICES_SHOWN
        return f"{first}, and {n_others} more" if n_others > 0 else first

    def grid(self) -> Array:
        return np.array(self.values)

    def grid_for(self, cost: Cost, theta: Array) -> Array:
        return self.grid()

    def choose(self, grid: Array, curves: Array, expect: Expectation) -> tuple[Array, Array]:
        return grid[curves.argmin(axis=1)], curves.min(axis=1)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.grid(), count)

    def positions(self, actions: Array) -> Array:
        places = pd.Index(self.values).get_indexer(pd.Index(actions))
        return np.asarray(places[:, None] / (len(self.values) - 1))

    def checked(self, actions: Any, n_rows: int) -> Array:
        given, known = _one_per_row(actions, (n_rows,), object), set(self.values)
        if unknown := [action for action in given if action not in known]:
            raise _not_among(self, unknown[0])
        return given.astype(self.grid().dtype)


Actions: TypeAlias = Interval | Box | Choices


def check_actions(actions: object) -> None:
    if not isinstance(actions, Actions):
        raise InputError(
            "actions must be amortized.Interval(low, high), amortized.Choices([...]) or "
            f"amortized.Box(lows, highs), not {actions!r}"
        )


def decision_columns(actions: Actions) -> list[str]:
    """Name the columns that a table of these actions has."""
    if isinstance(actions, Box):
        return [f"decision_{side + 1}" for side in range(len(actions.low))]
    return ["decision"]


def with_gaps(values: Array, present: Mask) -> Array:
    """Spread ``values`` over the ``present`` rows. The others get NaN, or None for names."""
    if present.all():
        return values
    spread = np.full(
        (len(present), *values.shape[1:]), None if values.dtype.kind == "U" else np.nan
    )
    spread[present] = values
    return spread


def _limits(low: Any, high: Any, rule: str, n_dimensions: int) -> Array:
    refusal = InputError(f"{rule}, finite and with low below high, not {low!r} and {high!r}")
    try:
        limits = np.array([low, high], dtype=np.float64)
    except (TypeError, ValueError):
        raise refusal from None
    shaped = limits.ndim == n_dimensions + 1 and limits.size > 0
    if not (shaped and np.isfinite(limits).all() and (limits[0] < limits[1]).all()):
        raise refusal
    return limits


def _one_per_row(actions: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    try:
        return np.broadcast_to(np.asarray(to_numpy(actions), dtype=dtype), shape)
    except (TypeError, ValueError):
        raise InputError(
            f"give one action, or one for each observation, shape {shape}, not {actions!r:.80}"
        ) from None


def _within(space: Interval | Box, actions: Array) -> Array:
    positions = space.positions(actions)
    inside = ((positions >= 0) & (positions <= 1)).all(axis=1)
    if not inside.all():
        raise _not_among(space, actions[inside.argmin()].tolist())
    return actions


def _not_among(space: Actions, action: object) -> InputError:
    return InputError(f"{action!r} is not one of the actions: {space}")


def _shown(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    if hasattr(value, "as_py"):  # a pyarrow scalar
        return value.as_py()
    return value.tolist() if hasattr(value, "tolist") else value
