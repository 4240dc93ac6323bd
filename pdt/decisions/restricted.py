"""A custom loss that is asked only about feasible decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdt.arrays import Array, is_tensor, to_numpy
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import CustomLoss, Loss

MOST_SCANNED = 50


@dataclass(frozen=True)
class RestrictedLoss(CustomLoss):
    """Constant beyond the bounds, and linear between the multiples of the step.

    The user's function may be a table of costs, with no value for anything in between.
    """

    feasible: Feasible
    takes_any_outcome = False

    def __call__(self, outcome: Any, decision: Any) -> Any:
        outcome, clipped = to_numpy(outcome), self.feasible.clip(to_numpy(decision))
        if self.feasible.step is None:
            values = super().__call__(outcome, clipped)
        else:
            below, above = self.feasible.neighbours(clipped)
            low, high = super().__call__(outcome, below), super().__call__(outcome, above)
            share = (clipped - below) / self.feasible.step
            with np.errstate(invalid="ignore"):
                values = np.where(share > 0, (1 - share) * low + share * high, low)
        return decision.new_tensor(values) if is_tensor(decision) else values

    def optimum(self, ordered: Array) -> Array:
        (low, high), step = self.feasible.ends, self.feasible.step
        if step is None:
            return self.feasible.clip(super().optimum(ordered))
        draws = np.asarray(ordered, dtype=np.float64)
        if high - low < MOST_SCANNED * step:
            packs = np.arange(round(low / step), round(high / step) + 1)
            options = np.tile(step * packs[:, None], len(draws))
        else:
            options = np.array(self.feasible.neighbours(super().optimum(draws)))
        price = super().__call__
        risks = np.array([price(draws, option[:, None]).mean(axis=1) for option in options])
        best = np.where(np.isnan(risks), np.inf, risks).argmin(axis=0)
        return np.asarray(options[best, np.arange(len(draws))])

    def _search_grid(self, draws: Array) -> Array:
        return self.feasible.clip(draws)


def restrict(loss: Loss, feasible: Feasible) -> Loss:
    return RestrictedLoss(loss.function, feasible) if isinstance(loss, CustomLoss) else loss
