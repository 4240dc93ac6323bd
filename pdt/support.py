"""The values that outcomes take, which is where the best decisions lie."""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array
from pdt.evidence import Evidence

OFTEN_ZERO = 0.05


@dataclass(frozen=True)
class Support:
    """Outcomes that stop at zero, or come in whole multiples of ``spacing``.

    A loss that charges by the unit is linear between the outcomes' values, so one of them is best.
    """

    non_negative: bool = False
    spacing: float | None = None

    def snap(self, decisions: Array) -> Array:
        if self.spacing is not None:
            decisions = self.spacing * np.rint(decisions / self.spacing)
        return np.maximum(decisions, 0.0) if self.non_negative else decisions


def learn_support(evidence: Evidence, held_out: Array) -> Support:
    """Return as much of the outcomes' support as lowers the risk of ``held_out`` decisions."""
    outcomes = evidence.outcomes
    floor = Support(non_negative=bool(outcomes.min() == 0 and np.mean(outcomes == 0) > OFTEN_ZERO))
    options = [Support(), floor]
    whole = np.array_equal(outcomes, outcomes.round()) and 0 < np.abs(outcomes).max() < 2**53
    repeats = len(np.unique(outcomes)) < len(outcomes) / 4
    if whole and repeats and evidence.loss.charges_by_unit and evidence.feasible.step is None:
        options.append(replace(floor, spacing=float(np.gcd.reduce(outcomes.astype(np.int64)))))
    return min(options, key=lambda option: evidence.losses(option.snap(held_out)).mean())
