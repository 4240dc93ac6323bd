"""The default for rare, large costs of several parameters: a posterior over the simulations."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import CostTable
from pdt.amortized.methods.weighted import Weighted
from pdt.arrays import Array, is_tensor

LOG_PRECISIONS = (-8.0, 10.0)


@dataclass(frozen=True)
class Reweighting(Weighted):
    """Weighs each of ``values`` by its prior mass, times a Gaussian likelihood of its ``features``.

    The network gives that likelihood's centre and precision. Weights are never negative, and fall
    off as a Gaussian does, so a disaster's probability is resolved where it is one in a thousand.
    """

    grid: Array
    features: Array
    log_prior: Array

    learns_cost: ClassVar[bool] = True

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        return CostTable(cost, actions, self.grid, self.values)

    def predict(self, x: Array) -> Array:
        """Return the probability of each value, (n_rows, n_values)."""
        outputs = self.ensemble(x).astype(np.float64)
        logits = self.log_prior + log_likelihoods(outputs, self.features)
        weights = np.exp(np.maximum(logits - logits.max(axis=2, keepdims=True), -100))
        return np.asarray((weights / weights.sum(axis=2, keepdims=True)).mean(axis=0))


def log_likelihoods(outputs: Any, features: Any) -> Any:
    """Map outputs (n_members, 2 k, n_rows) and features (k, n) to (n_members, n_rows, n)."""
    k = features.shape[-2]
    centres, logs = outputs[:, :k].mT, outputs[:, k:].mT.clip(*LOG_PRECISIONS)
    precisions = logs.exp() if is_tensor(logs) else np.exp(logs)
    # With the 1, a likelihood of no precision can still slope.
    return ((1 + precisions) * centres) @ features - precisions @ (features**2 / 2)
