"""What training found: the rule, and what the report will say about it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import Loss
from pdt.decisions.rule import MAIN, Rule, Voice
from pdt.decisions.summary import Summary
from pdt.errors import InputError
from pdt.evaluation.censoring import impute
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import gain
from pdt.evaluation.measures import compare, look_closer
from pdt.evaluation.results import Comparison, Detail
from pdt.learning.learner import MIN_GROUPS, MIN_ROWS, Learner, Trial, enough_to_learn

# Folds share training rows, so cross-validated errors are too small; see benchmarks/honesty.py.
CROSS_VALIDATION_ALLOWANCE = 1.3
WORTH_CORRECTING, REFUTING = 1.0, 3.0  # standard errors
NUDGE = 0.05  # of a typical spread

NO_OUTCOME = "rows with no outcome"
NO_DRAWS = "rows with no usable draws"
BAD_DRAWS = "draws that were NaN or infinite"
CENSORED = "censored outcomes"
WILD = "wild rows set aside"


@dataclass(frozen=True)
class Findings:
    """``reason`` says why the plug-in was kept, if it was."""

    rule: Rule
    method: str
    reason: str
    held_out: Comparison | None
    detail: Detail | None
    chosen: dict[str, float]
    risk_by_prior_weight: tuple[tuple[float, float], ...]
    best_constant: float
    counts: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def gather(
    summary: Summary,
    outcomes: Array,
    censored: Mask,
    groups: Indices,
    loss: Loss,
    feasible: Feasible,
    rng: np.random.Generator,
) -> tuple[Evidence, Indices, Counter[str]]:
    """Return the evidence in some rows, which rows those are, and counts of what was amiss."""
    rows = np.flatnonzero(summary.usable & ~np.isnan(outcomes))
    counts = Counter(
        {
            NO_OUTCOME: int(np.isnan(outcomes).sum()),
            NO_DRAWS: int((~summary.usable).sum()),
            BAD_DRAWS: int((summary.n_draws - summary.n_finite).sum()),
            CENSORED: int(censored[rows].sum()),
        }
    )
    summary = summary if len(rows) == len(summary) else summary[rows]
    known = impute(summary, outcomes[rows], censored[rows], rng)
    return Evidence(summary, known, groups[rows], loss, feasible), rows, +counts


def require_judgeable(evidence: Evidence) -> None:
    if not len(evidence):
        raise InputError("no row has both an outcome and usable draws, so nothing can be learned")
    undefined = ~np.isfinite(evidence.losses(evidence.outcomes))
    if undefined.any():
        outcome = evidence.outcomes[undefined][0]
        raise InputError(f"the loss is not finite when outcome and decision are both {outcome:g}")


def learn_one(evidence: Evidence, learner: Learner, counts: Counter[str]) -> Findings:
    """Learn one corrector for the main fit, from rows that it has not seen."""
    require_judgeable(evidence)
    rows, n_wild = learner.trusted_rows(evidence)
    evidence = evidence[rows]
    folds = learner.folds(evidence)
    searches = learner.method == "committee"
    refuted = searches and enough_to_learn(evidence) and _plug_in_is_refuted(evidence)
    teacher = replace(learner, prior_weight=learner.prior_weight or 0.0) if refuted else learner
    trial = Trial(evidence, folds, teacher.learn(evidence, folds), learner)
    # The paper's decision makers are used as the paper uses them, whatever they gain.
    as_published = not searches and enough_to_learn(evidence)
    # A predictive that is shown to be wrong gets no benefit of the doubt.
    sigmas = 0 if trial.calibration.faults else WORTH_CORRECTING
    corrects = as_published or refuted or trial.helps(sigmas)
    voices = (Voice((MAIN,), trial.lesson.corrector),) if corrects else ()
    return conclude(trial, voices, counts + Counter({WILD: n_wild}))


def _plug_in_is_refuted(evidence: Evidence) -> bool:
    """Tell whether nudging every decision up, or every one down, plainly lowers the risk.

    A best decision allows neither. A few heavy rows can hide a gain from cross-validation, but
    they count for little in so small a move.
    """
    plug_in, nudge = evidence.summary.plug_in, NUDGE * np.median(evidence.summary.spread)
    nudged = (evidence.choose(plug_in + move) for move in (nudge, -nudge))
    return any(gain(evidence, each, evidence.plug_in).exceeds(REFUTING) for each in nudged)


def conclude(
    trial: Trial, voices: tuple[Voice, ...], counts: Counter[str], notes: tuple[str, ...] = ()
) -> Findings:
    """Sum up a trial whose lesson speaks through ``voices``, or with none, is not used."""
    evidence, lesson = trial.evidence, trial.lesson
    decisions = trial.decisions if voices else evidence.plug_in
    reason = f"no correction beat it by more than chance on {len(evidence):,} held-out rows"
    if not enough_to_learn(evidence):
        size = f"{len(evidence)} rows"
        if evidence.n_clusters < len(evidence):
            size += f" in {evidence.n_clusters} groups"
        reason = (
            f"{size} are too few to judge a correction, which needs {MIN_ROWS} rows "
            f"and {MIN_GROUPS} independent groups"
        )
        if voices:
            notes += (f"The best constant decides: the plug-in is plainly worse, and {reason}.",)
    chosen = {name: share for name, share in lesson.chosen.items() if share > 1e-6}
    return Findings(
        trial.rule(voices),
        trial.learner.method,
        "" if voices else reason,
        compare(evidence, decisions, trial.constant, CROSS_VALIDATION_ALLOWANCE),
        look_closer(evidence, decisions),
        dict(sorted(chosen.items(), key=lambda item: -item[1])) if voices else {"plug-in": 1.0},
        tuple(lesson.risk_by_prior_weight.items()),
        evidence.best_constant(),
        dict(counts),
        notes,
    )
