"""The default for a cost of several parameters: a regression of every action's cost on x."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import CostTable
from pdt.amortized.methods.weighted import Weighted
from pdt.arrays import Array

MOST_SHAPES = 32
TYPICAL_ANCHORS = 448
EXTREME_ANCHORS = 64


@dataclass(frozen=True)
class CostRegression(Weighted):
    """The network predicts the principal components, or shapes, of cost curves on ``grid``.

    Each shape is stored as ``weights`` on the costs of a few simulations, after those of the mean
    curve. So an expected cost is as smooth as the cost is, and is known between the grid's actions.
    """

    grid: Array
    weights: Array

    learns_cost: ClassVar[bool] = True

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        return CostTable(cost, actions, self.grid, self.values)

    def predict(self, x: Array) -> Array:
        return np.asarray(self.weights[0] + self.ensemble(x).mean(axis=0).T @ self.weights[1:])


@dataclass(frozen=True)
class CostShapes:
    """The ``mean`` cost curve, and orthogonal ``shapes`` that span departures from it.

    The first is flat. It changes no decision, and its own scale keeps it from drowning the rest.
    """

    mean: Array
    unit: float
    shapes: Array

    @classmethod
    def learn(cls, costs: Array) -> Self:
        """``costs`` has a row for each simulation and a column for each action."""
        mean = costs.mean(axis=0)
        unit = float(np.abs(costs - mean).max()) or 1.0
        departures = (costs - mean) / unit
        level = departures.mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(np.cov(departures - level, rowvar=False))
        kept = np.flatnonzero(variances > max(1e-10 * variances[-1], 1e-24))[::-1][:MOST_SHAPES]
        flat = np.full(len(mean), 3 * max(level.std(), 1e-6))
        return cls(mean, unit, np.vstack([flat, axes[:, kept].T * np.sqrt(abs(variances[-1]))]))

    def scores(self, costs: Array) -> Array:
        """Return how much of each shape each row's curve holds."""
        projections = (costs - self.mean) / self.unit @ self.shapes.T
        return np.asarray(projections / np.vecdot(self.shapes, self.shapes))

    def anchor(self, costs: Array) -> tuple[Array, Array]:
        """Return some rows, and the weights on them that give the mean curve and each shape."""
        # A rare disaster must be among them, or its shape could not be formed.
        extreme = np.argsort(leverage(self.scores(costs)))[-EXTREME_ANCHORS:]
        rows = np.union1d(np.arange(min(TYPICAL_ANCHORS, len(costs))), extreme)
        centre = costs[rows].mean(axis=0)
        wanted = np.vstack([(self.mean - centre) / self.unit, self.shapes])
        weights = wanted @ np.linalg.pinv((costs[rows] - centre) / self.unit, rtol=1e-6)
        weights -= weights.mean(axis=1, keepdims=True)
        weights[0] += 1 / len(rows)
        return rows, weights


def leverage(scores: Array) -> Array:
    """Return how unusual each row's cost curve is."""
    return np.asarray((scores**2 / np.maximum(scores.var(axis=0), 1e-12)).sum(axis=1))
