"""Bounds and pack sizes."""

import math
from dataclasses import dataclass

import numpy as np

from pdt.arrays import Array
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary
from pdt.errors import InputError

ROUNDING_SLACK = 1e-9  # 0.3 / 0.1 is three packs, though floating point says 2.999...


@dataclass(frozen=True)
class Rounding:
    """How to choose between the two feasible neighbours of a decision.

    By default, by expected loss under the row's predictive, moved as far as the decision was moved
    from the plug-in and widened by ``dispersion``. Where the predictive has the wrong shape, the
    training rows say better: then the upper one is taken from ``threshold`` of the way up.
    """

    dispersion: float = 1.0
    threshold: float | None = None


BY_THE_MODEL = Rounding()


@dataclass(frozen=True)
class Feasible:
    """Decisions from ``low`` to ``high`` that are whole multiples of ``step``; None is no limit."""

    low: float | None = None
    high: float | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        if self.step is not None and not 0 < self.step < math.inf:
            raise InputError(f"step must be a positive number, not {self.step!r}")
        low, high = self.ends
        if not low <= high:
            packs = f" and step {self.step}" if self.step else ""
            raise InputError(f"no decision is feasible with bounds {self.low, self.high}{packs}")

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest feasible decision."""
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        if self.step is None:
            return low, high
        return (
            self.step * float(np.ceil(low / self.step - ROUNDING_SLACK)),
            self.step * float(np.floor(high / self.step + ROUNDING_SLACK)),
        )

    def clip(self, decisions: Array) -> Array:
        return np.clip(decisions, *self.ends)

    def neighbours(self, decisions: Array) -> tuple[Array, Array]:
        """Return the nearest feasible decisions on either side."""
        if self.step is None:
            return self.clip(decisions), self.clip(decisions)
        packs = np.floor(decisions / self.step)
        return self.clip(packs * self.step), self.clip((packs + 1) * self.step)

    def choose(
        self, decisions: Array, summary: Summary, loss: Loss, rounding: Rounding = BY_THE_MODEL
    ) -> Array:
        """Return, for each decision, the feasible neighbour with the lower expected loss."""
        if self.step is None:
            return self.clip(decisions)
        below, above = self.neighbours(decisions)
        if rounding.threshold is None and loss.takes_any_outcome:
            deviations = summary.quantiles - summary.plug_in[:, None]
            outcomes = decisions[:, None] + rounding.dispersion * deviations
            priced = loss.for_rows(summary.costs)
            extra = priced(outcomes, above[:, None]) - priced(outcomes, below[:, None])
            goes_up = extra @ summary.masses < 0
        else:
            goes_up = (decisions - below) / self.step > (rounding.threshold or 0.5)
        return np.where(goes_up, above, below) + 0.0  # never -0.0
