"""Beliefs that are weights on a fixed set of values of theta."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pdt.amortized.methods.network import Ensemble
from pdt.amortized.methods.protocol import Menu
from pdt.arrays import Array


@dataclass(frozen=True)
class Weighted:
    """An expected cost is the weighted sum of the costs under ``values`` (n_values, d)."""

    ensemble: Ensemble
    values: Array

    rows_at_once: ClassVar[int] = 128

    def curves(self, beliefs: Array, menu: Menu) -> Array:
        return np.asarray(beliefs @ menu.prices)

    def expect(self, beliefs: Array, menu: Menu, actions: Array) -> Array:
        theta = np.broadcast_to(self.values, (len(beliefs), *self.values.shape))
        return np.asarray(np.vecdot(beliefs, menu.cost.by_row(theta, actions)))

    def alone(self, member: int) -> Self:
        return replace(self, ensemble=self.ensemble.alone(member))
