"""The baseline that ignores the observation, and takes expected costs under the prior."""

from typing import ClassVar, Self

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import CostTable
from pdt.arrays import Array


class Constant:
    learns_cost: ClassVar[bool] = False
    rows_at_once: ClassVar[int] = 256

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        return CostTable(cost, actions, actions.grid_for(cost, theta[:256]), theta)

    def predict(self, x: Array) -> Array:
        return x[:, :0]

    def cost_curves(self, predictions: Array, table: CostTable) -> Array:
        return np.tile(table.costs.mean(axis=0), (len(predictions), 1))

    def expected_cost(self, predictions: Array, table: CostTable, actions: Array) -> Array:
        distinct, which = np.unique(actions, axis=0, return_inverse=True)
        return np.asarray(table.cost.table(table.theta, distinct).mean(axis=0)[which.ravel()])

    def member(self, index: int) -> Self:
        return self
