"""What every corrector is: a function from a row's summary to its decision."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from pdt.arrays import Array, Mask
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary


class Corrector(ABC):
    @abstractmethod
    def __call__(self, summary: Summary, loss: Loss) -> Array:
        """Return a decision for each row, before bounds and packs."""

    def unfading(self) -> Self:
        """Return a corrector that does not go back to the model outside the training range."""
        return self

    def outside(self, summary: Summary) -> Mask:
        """Mark the rows that lie beyond the training range."""
        return np.zeros(len(summary), dtype=bool)
