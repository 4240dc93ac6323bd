"""What decisions lost against the plug-in, once their outcomes are known."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.losses import Loss
from pdt.evaluation.gains import Estimate, estimate_mean
from pdt.evaluation.results import ConfidenceInterval


@dataclass(frozen=True)
class Realised:
    """Mean losses a row. A gain is the plug-in's loss less ours.

    Censored outcomes count at their bound. Whatever they really were, the gain lies between
    ``least_gain`` and ``most_gain``, and its interval covers both ends.
    """

    n_rows: int
    n_groups: int
    n_moved: int
    n_censored: int
    risk: float
    plug_in_risk: float
    gain: ConfidenceInterval
    least_gain: float
    most_gain: float


@dataclass(frozen=True)
class Ledger:
    """For each row, both losses, and the range of the gain that a censored outcome leaves open."""

    ours: Array
    theirs: Array
    least_gain: Array
    most_gain: Array
    moved: Mask
    censored: Mask

    @classmethod
    def of(
        cls,
        loss: Loss,
        costs: Array,
        outcomes: Array,
        censored: Mask,
        decisions: Array,
        plug_ins: Array,
    ) -> Ledger:
        priced, both = loss.for_rows(costs), np.column_stack([decisions, plug_ins])
        moved = decisions != plug_ins
        with np.errstate(over="ignore", invalid="ignore"):
            ours, theirs = priced(outcomes[:, None], both).T
            gains = np.where(moved, theirs - ours, 0.0)
        if loss.charges_by_unit:
            # The gain is monotone in the outcome, and constant once that is above both decisions.
            above = priced(np.maximum(outcomes, both.max(axis=1))[:, None], both)
            ends = np.sort([gains, above[:, 1] - above[:, 0]], axis=0)
        else:
            ends = np.array([[-np.inf], [np.inf]])
        least, most = np.where(censored & moved, ends, gains)
        return cls(ours, theirs, least, most, moved, censored)

    def __getitem__(self, rows: Indices | Mask) -> Ledger:
        return Ledger(*(getattr(self, each.name)[rows] for each in fields(self)))

    def total(self, groups: Indices) -> Realised:
        """Average the rows, which are independent only between ``groups``."""
        clusters = np.unique(groups, return_inverse=True)[1]
        with np.errstate(invalid="ignore"):
            gain = float(np.where(self.moved, self.theirs - self.ours, 0.0).mean())
            least, most = (estimate_mean(g, clusters) for g in (self.least_gain, self.most_gain))
        return Realised(
            n_rows=len(clusters),
            n_groups=int(clusters.max()) + 1,
            n_moved=int(self.moved.sum()),
            n_censored=int(self.censored.sum()),
            risk=float(self.ours.mean()),
            plug_in_risk=float(self.theirs.mean()),
            gain=ConfidenceInterval(gain, least.value - _margin(least), most.value + _margin(most)),
            least_gain=least.value,
            most_gain=most.value,
        )


def _margin(estimate: Estimate) -> float:
    return estimate.margin() if estimate.error or estimate.value or estimate.n_groups < 2 else 0.0
