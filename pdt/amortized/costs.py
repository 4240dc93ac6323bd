"""The user's cost, a black box whose every answer is checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pdt.arrays import Array, to_numpy
from pdt.errors import InputError, PdtError

PAIRS_AT_ONCE = 32_768

CostFunction: TypeAlias = Callable[[Array, Array], Any]


@dataclass(frozen=True)
class Cost:
    """Calls ``function(theta, action)`` on arrays (m, d) and (m,), for costs (m,)."""

    function: CostFunction

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"cost must be a function of (theta, action), not {self.function!r}")

    def __call__(self, theta: Array, actions: Array) -> Array:
        try:
            # Copies, because the function may work in place.
            costs = to_numpy(self.function(theta.copy(), actions.copy())).astype(np.float64)
        except PdtError:
            raise
        except Exception as error:
            raise InputError(
                f"{self._name} raised {type(error).__name__}: {error}, for {_given(theta, actions)}"
            ) from error
        if costs.shape != (len(theta),):
            raise InputError(
                f"{self._name} must return shape ({len(theta)},), but returned shape {costs.shape} "
                f"for {_given(theta, actions)}. theta has a column for each parameter, even if "
                "there is only one: use theta[:, 0]"
            )
        if not (finite := np.isfinite(costs)).all():
            row = finite.argmin()
            raise InputError(
                f"{self._name} must be finite, but returned {costs[row]} for theta "
                f"{theta[row].tolist()} and action {actions[row].tolist()!r}"
            )
        return costs

    def table(self, theta: Array, actions: Array) -> Array:
        """Return the cost of every action under every ``theta``, shape (n_theta, n_actions)."""
        size = max(PAIRS_AT_ONCE // len(actions), 1)
        parts = [
            self(block.repeat(len(actions), axis=0), np.concatenate([actions] * len(block)))
            for block in np.split(theta, range(size, len(theta), size))
        ]
        return np.concatenate(parts).reshape(len(theta), len(actions))

    def by_row(self, theta: Array, actions: Array) -> Array:
        """Return the cost of each row's action under its own ``theta`` (n_rows, n_theta, d)."""
        n_rows, n_theta, n_parameters = theta.shape
        costs = self(theta.reshape(-1, n_parameters), actions.repeat(n_theta, axis=0))
        return costs.reshape(n_rows, n_theta)

    @property
    def _name(self) -> str:
        name = getattr(self.function, "__name__", "cost")
        return "the cost" if name in ("cost", "<lambda>") else f"the cost {name}"


def _given(theta: Array, actions: Array) -> str:
    return (
        f"theta of shape {theta.shape} and actions of shape {actions.shape}, which begin with "
        f"{theta[0].tolist()} and {actions[0].tolist()!r}"
    )
