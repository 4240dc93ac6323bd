"""Many differential equations side by side."""

from collections.abc import Callable

import numpy as np

from pdt.arrays import Array


def solve(
    slope: Callable[[Array], Array], start: Array, *, n_readings: int, every: float, step: float
) -> Array:
    """Return the state at times 0, ``every``, ..., stacked on a last axis, by Runge-Kutta (RK4)."""
    state, readings = start, [start]
    for _ in range(n_readings - 1):
        for _ in range(round(every / step)):
            first = slope(state)
            second = slope(state + step / 2 * first)
            third = slope(state + step / 2 * second)
            fourth = slope(state + step * third)
            state = state + step / 6 * (first + 2 * (second + third) + fourth)
        readings.append(state)
    return np.stack(readings, axis=-1)
