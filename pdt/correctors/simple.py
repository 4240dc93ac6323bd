"""Correctors with nothing to search for: a constant, a quantile's level, the paper's network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.correctors.network import run_networks
from pdt.losses import Loss
from pdt.summary import Summary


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


@dataclass(frozen=True)
class ConstantCorrector(Corrector):
    value: float

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        return np.full(len(summary), self.value)


@dataclass(frozen=True)
class LevelCorrector(Corrector):
    """The paper's quantile-only decision maker. It multiplies the odds of the loss's level."""

    odds_ratio: float

    def level(self, loss: Loss) -> Array:
        favoured = self.odds_ratio * np.ravel(loss.levels)
        return np.asarray(favoured / (favoured + 1 - np.ravel(loss.levels)))

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        level = self.level(loss.for_rows(summary.costs))
        return summary.at_level(np.broadcast_to(level, len(summary)))


@dataclass(frozen=True)
class NetworkCorrector(Corrector):
    """The paper's decision maker: one network on the B unscaled quantiles."""

    layers: tuple[Array, ...]

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        return cast(Array, run_networks(self.layers, summary.inner)[:, 0])
