"""BAM (Gorecki, Macke and Deistler, 2023): a network f(x, a) regressed on the cost."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.network import sigmoid
from pdt.amortized.methods.protocol import CostTable
from pdt.amortized.scaling import ZScores
from pdt.arrays import Array
from pdt.correctors.network import run_networks


@dataclass(frozen=True)
class Bam:
    """The sigmoid output, from 0 to 1, stands for costs from ``least`` to ``least + span``."""

    scaling: ZScores
    layers: tuple[Array, ...]
    least: float
    span: float

    learns_cost: ClassVar[bool] = True
    rows_at_once: ClassVar[int] = 32

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        return CostTable(cost, actions, actions.grid(), theta)

    def predict(self, x: Array) -> Array:
        return self.scaling(x)

    def cost_curves(self, predictions: Array, table: CostTable) -> Array:
        every_action = np.concatenate([table.grid] * len(predictions))
        costs = self.expected_cost(predictions.repeat(len(table.grid), axis=0), table, every_action)
        return costs.reshape(len(predictions), -1)

    def expected_cost(self, predictions: Array, table: CostTable, actions: Array) -> Array:
        inputs = np.hstack([predictions, action_scores(table.actions, actions)])
        logits = run_networks(self.layers, inputs)[:, 0].astype(np.float64)
        return np.asarray(self.least + self.span * sigmoid(logits))

    def member(self, index: int) -> Self:
        return self


def action_scores(space: Actions, actions: Array) -> Array:
    """Z-score actions as uniform numbers."""
    return ((space.positions(actions) - 0.5) * 12**0.5).astype(np.float32)
