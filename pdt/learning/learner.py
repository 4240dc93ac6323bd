"""Learn a corrector from one body of evidence, and judge whether it should be used."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from pdt.arrays import Array, Device, Indices
from pdt.correctors.lesson import Lesson
from pdt.correctors.priors import Prior, plug_in_prior, weights_to_try
from pdt.correctors.simple import ConstantCorrector
from pdt.decisions.constraints import BY_THE_MODEL, Rounding
from pdt.decisions.rule import Rule, Voice
from pdt.decisions.support import Support
from pdt.errors import InputError
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import Estimate, gain
from pdt.evaluation.measures import calibrate
from pdt.evaluation.results import Calibration
from pdt.learning.resampling import assign_folds
from pdt.randomness import Purpose, at_most, stream

OFTEN_ZERO = 0.05

Method = Literal["committee", "paper", "quantile"]

N_FOLDS = 5
MIN_ROWS = 30
MIN_GROUPS = 5
MAX_ROWS = 60_000
THRESHOLDS = tuple(Rounding(threshold=twentieths / 20) for twentieths in range(1, 20))
PLAINLY = 2.0  # standard errors


@dataclass(frozen=True)
class Learner:
    """How correctors are learned. ``prior_weight`` is λ, or None to choose it on held-out rows."""

    method: Method = "committee"
    prior_weight: float | None = None
    seed: int = 0
    device: Device = "auto"

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"method must be committee, paper or quantile, not {self.method!r}")
        if not (isinstance(self.seed, int | np.integer) and self.seed >= 0):
            raise InputError(f"seed must be a whole number from 0 up, not {self.seed!r}")
        weights_to_try(self.prior_weight)

    def trusted_rows(self, evidence: Evidence) -> tuple[Indices, int]:
        """Return the rows to learn from, and how many were set aside as wild."""
        tame = np.flatnonzero(~evidence.wild())
        sample = at_most(MAX_ROWS, len(tame), stream(self.seed, Purpose.SUBSAMPLE))
        return tame[sample], len(evidence) - len(tame)

    def folds(self, evidence: Evidence) -> Indices:
        return assign_folds(evidence.clusters, N_FOLDS, stream(self.seed, Purpose.LEARN))

    def learn(self, evidence: Evidence, folds: Indices, prior: Prior | None = None) -> Lesson:
        """Learn by this method. With too few rows for that, learn only the best constant."""
        if not enough_to_learn(evidence):
            constant = held_out_constant(evidence, folds)
            corrector = ConstantCorrector(evidence.best_constant())
            return Lesson(corrector, constant, constant, {"constant": 1.0})

        # Torch takes a second and 200 MB to import, and only training needs it.
        from pdt.correctors.descent import find_device, training_mode
        from pdt.correctors.paper import learn_level, learn_network
        from pdt.correctors.selection import learn_blend

        rng, device = stream(self.seed, Purpose.LEARN, 1), find_device(self.device)
        if not evidence.loss.runs_on_gpu:
            device = find_device("cpu")
        with training_mode():
            if self.method == "quantile":
                return learn_level(evidence, folds)
            if self.method == "paper":
                prior = prior or plug_in_prior(evidence.summary.plug_in)
                return learn_network(evidence, folds, prior, self.prior_weight, rng, device)
            return learn_blend(evidence, folds, self.prior_weight, rng, device)


def enough_to_learn(evidence: Evidence) -> bool:
    return len(evidence) >= MIN_ROWS and evidence.n_clusters >= MIN_GROUPS


def held_out_constant(evidence: Evidence, folds: Indices) -> Array:
    """Return, for each row, the best constant of the other folds."""
    if folds.max() == 0:
        return np.full(len(evidence), evidence.best_constant())
    others = [evidence[folds != fold].best_constant() for fold in range(folds.max() + 1)]
    return np.array(others)[folds]


@dataclass(frozen=True)
class Trial:
    """A lesson put to the test on its held-out rows, with decisions made feasible as in use."""

    evidence: Evidence
    folds: Indices
    lesson: Lesson
    learner: Learner

    @cached_property
    def support(self) -> Support:
        searched = self.learner.method == "committee" and self.learner.prior_weight is None
        return learn_support(self.evidence, self.lesson.hopeful) if searched else Support()

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.evidence)

    @cached_property
    def rounding(self) -> Rounding:
        """Go by the predictive, unless a plain threshold does better by more than chance."""
        evidence, decisions = self.evidence, self.lesson.hopeful
        if evidence.feasible.step is None:
            return BY_THE_MODEL
        calibration = self.calibration
        usual = Rounding(calibration.dispersion) if calibration.faults else BY_THE_MODEL
        rounded = {each: evidence.choose(decisions, each) for each in (usual, *THRESHOLDS)}
        best = min(rounded, key=lambda each: evidence.losses(rounded[each]).mean())
        return best if gain(evidence, rounded[best], rounded[usual]).exceeds(1) else usual

    @cached_property
    def decisions(self) -> Array:
        return self._feasible(self.lesson.held_out)

    @cached_property
    def constant(self) -> Array:
        return held_out_constant(self.evidence, self.folds)

    @cached_property
    def hopeful_gain(self) -> Estimate:
        return gain(self.evidence, self._feasible(self.lesson.hopeful), self.evidence.plug_in)

    def helps(self, sigmas: float) -> bool:
        """Tell whether the correction beats the plug-in: by far, if there are few rows."""
        return self.hopeful_gain.exceeds(sigmas if enough_to_learn(self.evidence) else PLAINLY)

    def rule(self, voices: tuple[Voice, ...]) -> Rule:
        if self._model_is_useless():
            voices = tuple(replace(each, corrector=each.corrector.unfading()) for each in voices)
        evidence = self.evidence
        return Rule(evidence.loss, evidence.feasible, voices, self.support, self.rounding)

    def _model_is_useless(self) -> bool:
        evidence, constant = self.evidence, self.constant
        harms = gain(evidence, constant, evidence.plug_in).exceeds(PLAINLY)
        return harms and not gain(evidence, self.decisions, constant).exceeds(PLAINLY)

    def _feasible(self, decisions: Array) -> Array:
        return self.evidence.choose(self.support.snap(decisions), self.rounding)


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
