"""A simulator with the decisions that hang on it, and the best that any policy can do there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdt.amortized.actions import Actions, Interval
from pdt.amortized.costs import Cost, CostFunction
from pdt.amortized.simulating import Prior, Simulator
from pdt.arrays import Array

PERCENT = Interval(0, 100)
FINE_GRID = np.linspace(PERCENT.low, PERCENT.high, 1001)


@dataclass(frozen=True)
class DecisionProblem:
    """``cost`` takes the ``target`` of theta, shape (m, 1)."""

    target: Callable[[Array], Array]
    cost: CostFunction
    actions: Actions = PERCENT

    def cost_of_theta(self, theta: Array, action: Array) -> Array:
        return np.asarray(self.cost(self.target(theta)[:, None], action))

    def fine_costs(self, targets: Array) -> Array:
        """Return the cost of 1,001 actions under each target."""
        return Cost(self.cost).table(targets[:, None], FINE_GRID)


@dataclass(frozen=True)
class Problem:
    """``posterior``, where known, maps x to targets (m,) and their probabilities (n_rows, m)."""

    prior: Prior
    simulator: Simulator
    decisions: dict[str, DecisionProblem]
    posterior: Callable[[Array], tuple[Array, Array]] | None = None

    def exact_curves(self, x: Array) -> dict[str, Array]:
        """Return the true expected cost on the fine grid, for the decisions where it is known."""
        if self.posterior is None:
            return {}
        targets, probabilities = self.posterior(x)
        return {name: probabilities @ d.fine_costs(targets) for name, d in self.decisions.items()}

    def bayes_actions(self, x: Array) -> dict[str, Array]:
        """Return the exact Bayes rule's action for each row, where that rule is known."""
        return {name: FINE_GRID[c.argmin(axis=1)] for name, c in self.exact_curves(x).items()}


def bell(position: Array, action: Array, width: Array) -> Array:
    """Return the paper's cost: an inverted bell around ``position``, on a scale from 0 to 10."""
    return np.asarray(1 - np.exp(-np.minimum(((position - action / 10) / width) ** 2, 50)))


def normalised(log_weights: Array) -> Array:
    """Return probabilities that sum to one in each row."""
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -50))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
