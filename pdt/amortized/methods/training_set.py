"""What every method trains on."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.arrays import Array, Indices
from pdt.correctors.descent import as_float32, shuffled_batches

MOST_HELD_OUT = 2000


@dataclass(frozen=True)
class TrainingSet:
    """Simulations in random order. Member i of an ensemble holds out the i-th tenth of them."""

    theta: Array
    x: Array
    cost: Cost
    actions: Actions
    rng: np.random.Generator
    device: torch.device

    def held_out(self, member: int) -> Indices:
        size = min(len(self.x) // 10, MOST_HELD_OUT)
        return np.arange(member * size, (member + 1) * size)

    def batches(self, member: int, size: int, n_steps: int) -> Indices:
        """Return the rows of each step, (n_steps, size), from those that ``member`` trains on."""
        rows = np.delete(np.arange(len(self.x)), self.held_out(member))
        return rows[shuffled_batches(len(rows), size, n_steps, self.rng)]

    def tensor(self, array: Array) -> Tensor:
        return as_float32(array, self.device)
