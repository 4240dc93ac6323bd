"""Plain correctors: a sum of others, a constant, a quantile's level, the paper's network."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.correctors.network import run_networks
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary


@dataclass(frozen=True)
class SumCorrector(Corrector):
    """Makes all the moves that its parts make from the plug-in. With no parts, it makes none."""

    parts: tuple[Corrector, ...] = ()

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        plug_in = summary.plug_in
        return sum((part(summary, loss) - plug_in for part in self.parts), plug_in)

    def outside(self, summary: Summary) -> Mask:
        return reduce(or_, (part.outside(summary) for part in self.parts), super().outside(summary))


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
