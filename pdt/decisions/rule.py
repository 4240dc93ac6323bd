"""A finished decision rule: from the summaries of one or more fits to feasible decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pdt.arrays import Array, Mask, to_numpy
from pdt.decisions.constraints import BY_THE_MODEL, Feasible, Rounding
from pdt.decisions.corrector import Corrector
from pdt.decisions.drift import TrainingRange
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary, average, valid_costs
from pdt.decisions.support import Support

MAIN = 0  # the fit on all training rows; refits count from 1
OK = "ok"


@dataclass(frozen=True)
class Member:
    """A corrector, and the fits whose average summary it reads."""

    fits: tuple[int, ...]
    corrector: Corrector


@dataclass(frozen=True)
class Decisions:
    """``drifted`` marks rows whose predictive lies outside the range seen in training."""

    decision: Array
    plug_in: Array
    priced: Mask
    drifted: Mask

    @property
    def status(self) -> Array:
        status = np.full(len(self.decision), OK, dtype=object)
        status[np.isnan(self.decision)] = "no usable draws"
        status[~self.priced] = "a cost is missing or not positive"
        return status


@dataclass(frozen=True)
class Rule:
    """Averages its members' decisions. With no members, it gives the main fit's plug-in."""

    loss: Loss
    feasible: Feasible
    members: tuple[Member, ...] = ()
    support: Support = field(default_factory=Support)
    rounding: Rounding = BY_THE_MODEL
    seen: TrainingRange | None = None

    @property
    def fits(self) -> list[int]:
        """The fits whose summaries ``decide`` needs."""
        return sorted({MAIN}.union(*(member.fits for member in self.members)))

    def decide(self, summaries: Mapping[int, Summary]) -> Decisions:
        main = summaries[MAIN]
        plug_in = self.feasible.choose(main.plug_in, main, self.loss)
        decision, drifted = plug_in, np.zeros(len(main), dtype=bool)
        if self.members and len(main):
            decision, drifted = self._correct(summaries)
        if self.seen is not None:
            drifted = drifted | self.seen.excludes(main)
        priced = valid_costs(main.costs)
        return Decisions(to_numpy(decision), to_numpy(plug_in), priced, to_numpy(drifted))

    def make_feasible(self, decisions: Array, summary: Summary) -> Array:
        """Fit corrected decisions to the outcomes' support, the bounds and the step."""
        snapped = self.support.snap(decisions, summary.plug_in)
        return self.feasible.choose(snapped, summary, self.loss, self.rounding)

    def _correct(self, summaries: Mapping[int, Summary]) -> tuple[Array, Mask]:
        """A member is left out of the rows for which it has no usable draws."""
        inputs = [average([summaries[fit] for fit in member.fits]) for member in self.members]
        total, count = np.full((2, len(inputs[0])), 0.0, like=inputs[0].plug_in)
        drifted = np.full(total.shape, False, like=total)
        for member, summary in zip(self.members, inputs, strict=True):
            usable = summary.usable
            rows, known = (slice(None), summary) if usable.all() else (usable, summary[usable])
            total[rows] += member.corrector(known, self.loss)
            drifted[rows] |= member.corrector.outside(known)
            count += usable
        decisions = total / np.where(count > 0, count, np.nan)
        return self.make_feasible(decisions, average(inputs)), drifted
