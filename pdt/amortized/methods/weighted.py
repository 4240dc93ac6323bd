"""Predictions that are weights on a fixed set of values of theta."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pdt.amortized.methods.network import Ensemble
from pdt.amortized.methods.protocol import CostTable
from pdt.arrays import Array


@dataclass(frozen=True)
class Weighted:
    """An expected cost is the weighted sum of the costs under ``values`` (n_values, d)."""

    ensemble: Ensemble
    values: Array

    rows_at_once: ClassVar[int] = 128

    def cost_curves(self, predictions: Array, table: CostTable) -> Array:
        return np.asarray(predictions @ table.costs)

    def expected_cost(self, predictions: Array, table: CostTable, actions: Array) -> Array:
        theta = np.broadcast_to(table.theta, (len(predictions), *table.theta.shape))
        return np.asarray(np.vecdot(predictions, table.cost.by_row(theta, actions)))

    def member(self, index: int) -> Self:
        return replace(self, ensemble=self.ensemble.member(index))
