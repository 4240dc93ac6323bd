"""What every corrector is: a function from a row's summary to its decision."""

from abc import ABC, abstractmethod

import numpy as np

from pdt.arrays import Array, Mask
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary


class Corrector(ABC):
    @abstractmethod
    def __call__(self, summary: Summary, loss: Loss) -> Array:
        """Return a decision for each row, before bounds and packs."""

    def outside(self, summary: Summary) -> Mask:
        """Mark the rows that lie beyond the range that this corrector learned from."""
        return np.zeros(len(summary), dtype=bool)
