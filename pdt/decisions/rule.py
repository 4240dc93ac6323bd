"""A finished decision rule: from the summaries of one or more fits to feasible decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pdt.arrays import Array, Mask, to_numpy
from pdt.decisions.constraints import BY_THE_MODEL, Feasible, Rounding
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary, average, valid_costs
from pdt.decisions.support import Support

MAIN = 0  # the fit on all training rows; refits count from 1
OK = "ok"


@dataclass(frozen=True)
class Voice:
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
    """Averages its voices' decisions. With no voices, it answers with the main fit's plug-in."""

    loss: Loss
    feasible: Feasible
    voices: tuple[Voice, ...] = ()
    support: Support = field(default_factory=Support)
    rounding: Rounding = BY_THE_MODEL

    @property
    def fits(self) -> list[int]:
        """The fits whose summaries ``decide`` needs."""
        return sorted({MAIN}.union(*(voice.fits for voice in self.voices)))

    def decide(self, summaries: Mapping[int, Summary]) -> Decisions:
        main = summaries[MAIN]
        plug_in = self.feasible.choose(main.plug_in, main, self.loss)
        decision, drifted = plug_in, np.zeros(len(main), dtype=bool)
        if self.voices and len(main):
            decision, drifted = self._vote(summaries)
        priced = valid_costs(main.costs)
        return Decisions(to_numpy(decision), to_numpy(plug_in), priced, to_numpy(drifted))

    def _vote(self, summaries: Mapping[int, Summary]) -> tuple[Array, Mask]:
        """A voice abstains on the rows for which it has no usable draws."""
        views = [average([summaries[fit] for fit in voice.fits]) for voice in self.voices]
        total, n_votes = np.full((2, len(views[0])), 0.0, like=views[0].plug_in)
        drifted = np.full(total.shape, False, like=total)
        for voice, view in zip(self.voices, views, strict=True):
            usable = view.usable
            rows, heard = (slice(None), view) if usable.all() else (usable, view[usable])
            total[rows] += voice.corrector(heard, self.loss)
            drifted[rows] |= voice.corrector.outside(heard)
            n_votes += usable
        decisions = self.support.snap(total / np.where(n_votes > 0, n_votes, np.nan))
        if self.feasible.step is None:
            return self.feasible.clip(decisions), drifted
        return self.feasible.choose(decisions, average(views), self.loss, self.rounding), drifted
