"""A finished decision rule: from the summaries of one or more fits to feasible decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pdt.arrays import Array, Mask
from pdt.correctors.simple import Corrector
from pdt.feasibility import BY_THE_MODEL, Feasible, Rounding
from pdt.losses import Loss
from pdt.summary import Summary, average, valid_costs
from pdt.support import Support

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
    status: Array
    drifted: Mask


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
        usable = np.logical_and.reduce([summaries[fit].usable for fit in self.fits])
        rows = slice(None) if usable.all() else usable
        decision, plug_in = np.full((2, len(main)), np.nan)
        drifted = np.zeros(len(main), dtype=bool)
        if usable.any():
            parts = {fit: summaries[fit][rows] for fit in self.fits}
            plug_in[rows] = self.feasible.choose(parts[MAIN].plug_in, parts[MAIN], self.loss)
            decision[rows], drifted[rows] = self._vote(parts) if self.voices else (plug_in[rows], 0)
        status = np.full(len(main), OK, dtype=object)
        status[~np.isfinite(decision)] = "no usable draws"
        status[~valid_costs(main.costs)] = "a cost is missing or not positive"
        return Decisions(decision, plug_in, status, drifted)

    def _vote(self, summaries: Mapping[int, Summary]) -> tuple[Array, Mask]:
        views = [average([summaries[fit] for fit in voice.fits]) for voice in self.voices]
        votes, drifted = [], np.zeros(len(views[0]), dtype=bool)
        for voice, view in zip(self.voices, views, strict=True):
            votes.append(voice.corrector(view, self.loss))
            drifted |= voice.corrector.outside(view)
        decisions = self.support.snap(np.mean(votes, axis=0))
        if self.feasible.step is None:
            return self.feasible.clip(decisions), drifted
        return self.feasible.choose(decisions, average(views), self.loss, self.rounding), drifted
