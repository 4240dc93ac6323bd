"""A correction as it would be used, with its held-out results, for the gate to rule on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import CrossFit
from pdt.correctors.simple import SumCorrector
from pdt.decisions.constraints import BY_THE_MODEL, Rounding
from pdt.decisions.rule import MAIN, Member, Rule
from pdt.decisions.support import Support
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import compare, gain
from pdt.evaluation.measures import calibrate
from pdt.evaluation.results import Comparison
from pdt.learning.learner import Learner, held_out_constant

# Folds share training rows, so cross-validated errors are too small; see benchmarks/honesty.py.
CROSS_VALIDATION_ALLOWANCE = 1.3
OFTEN_ZERO = 0.05
THRESHOLDS = tuple(Rounding(threshold=twentieths / 20) for twentieths in range(1, 20))


@dataclass(frozen=True)
class Proposal:
    """``decisions`` are held out and feasible. ``comparison`` is with the published plug-in."""

    rule: Rule
    fit: CrossFit
    decisions: Array
    comparison: Comparison

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        folds: Indices,
        fit: CrossFit,
        learner: Learner,
        members: tuple[Member, ...] | None = None,
    ) -> Self:
        """By default, the one member is ``fit``'s corrector on the main fit."""
        members = (Member((MAIN,), fit.corrector),) if members is None else members
        rule = Rule(evidence.loss, evidence.feasible, members)
        if fit.corrector != SumCorrector():
            rule = replace(rule, rounding=_best_rounding(evidence, fit.held_out))
            if learner.method == "committee" and learner.prior_weight is None:
                rule = replace(rule, support=_best_support(evidence, fit.held_out))
        decisions = rule.make_feasible(fit.held_out, evidence.summary)
        constant = held_out_constant(evidence, folds)
        comparison = compare(evidence, decisions, constant, CROSS_VALIDATION_ALLOWANCE)
        return cls(rule, fit, decisions, comparison)


def uncorrected(evidence: Evidence) -> CrossFit:
    return CrossFit(SumCorrector(), evidence.summary.plug_in, {"plug-in": 1.0})


def _best_support(evidence: Evidence, held_out: Array) -> Support:
    """Return as much of the outcomes' support as lowers the risk of ``held_out`` decisions."""
    outcomes = evidence.outcomes
    plain = Support(keeps_sign=bool(outcomes.min() >= 0))
    floored = replace(plain, non_negative=plain.keeps_sign and (outcomes == 0).mean() > OFTEN_ZERO)
    options = [plain, floored]
    whole = np.array_equal(outcomes, outcomes.round()) and 0 < np.abs(outcomes).max() < 2**53
    repeats = len(np.unique(outcomes)) < len(outcomes) / 4
    if whole and repeats and evidence.loss.charges_by_unit and evidence.feasible.step is None:
        options.append(replace(floored, spacing=float(np.gcd.reduce(outcomes.astype(np.int64)))))
    plug_in = evidence.summary.plug_in
    return min(options, key=lambda each: evidence.losses(each.snap(held_out, plug_in)).mean())


def _best_rounding(evidence: Evidence, held_out: Array) -> Rounding:
    """Go by the predictive, unless a plain threshold does better by more than chance."""
    if evidence.feasible.step is None:
        return BY_THE_MODEL
    calibration = calibrate(evidence)
    usual = Rounding(calibration.dispersion) if calibration.faults else BY_THE_MODEL
    rounded = {each: evidence.choose(held_out, each) for each in (usual, *THRESHOLDS)}
    best = min(rounded, key=lambda each: evidence.losses(rounded[each]).mean())
    return best if gain(evidence, rounded[best], rounded[usual]).exceeds(1) else usual
