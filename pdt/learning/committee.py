"""Learn from refits: each is judged, and corrected, on the rows that it left out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.lesson import Lesson
from pdt.decisions.rule import MAIN, Voice
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import Evidence, pool
from pdt.evaluation.gains import estimate_mean, gain
from pdt.learning.findings import WILD, Findings, conclude, require_judgeable
from pdt.learning.learner import PLAINLY, Learner, Trial, enough_to_learn

ABOUT_AS_CLOSE = 1.5


def learn_committee(
    members: Mapping[int, Evidence],
    probes: Mapping[int, Summary],
    learner: Learner,
    counts: Counter[str],
) -> Findings:
    """``members`` holds each refit's held-out rows; ``probes`` what all fits say of the same rows.

    Poor fits are each wrong in their own way, and need a corrector each. Fits that agree are better
    served by one corrector, which learns from all their rows and reads their average predictive.
    """
    members, n_wild = screen(members, learner)
    pooled = pool(list(members.values()))
    owners = np.repeat(list(members), [len(evidence) for evidence in members.values()])
    folds = learner.folds(pooled)
    lesson = learner.learn(pooled, folds)
    own = _learn_apart(members, owners, folds, learner)
    apart = bool(own) and gain(pooled, _joined(own).hopeful, lesson.hopeful).exceeds(0.5)
    trial = Trial(pooled, folds, _joined(own) if apart else lesson, learner)

    kept = _competitive(trial, owners)
    main_agrees = _main_agrees(probes, kept)
    if apart:
        voices = tuple(Voice((fit,), own[fit].corrector) for fit in kept)
        note = (
            f"Each of {len(kept)} refits has its own corrector, and their decisions are averaged."
        )
    elif own:
        fits = (MAIN, *kept) if main_agrees else tuple(kept)
        voices = (Voice(fits, lesson.corrector),)
        note = f"One corrector reads the average predictive of {len(fits)} fits."
    else:  # too few rows to tell whether the refits agree
        voices = tuple(Voice((fit,), lesson.corrector) for fit in kept)
        note = f"One corrector is applied to {len(kept)} refits, and the decisions are averaged."

    counts = counts + Counter({WILD: n_wild, "refits dropped": len(members) - len(kept)})
    if main_agrees and not trial.helps(PLAINLY):
        return conclude(trial, (), counts)
    far = "The main fit lies far from the refits, so only they decide."
    return conclude(trial, voices, counts, (note,) if main_agrees else (note, far))


def screen(members: Mapping[int, Evidence], learner: Learner) -> tuple[dict[int, Evidence], int]:
    """Set each member's wild rows aside, and count them."""
    require_judgeable(pool(list(members.values())))
    trusted = {fit: learner.trusted_rows(each) for fit, each in members.items() if len(each)}
    tame = {fit: members[fit][rows] for fit, (rows, _) in trusted.items()}
    return tame, sum(n_wild for _, n_wild in trusted.values())


def _learn_apart(
    members: Mapping[int, Evidence], owners: Indices, folds: Indices, learner: Learner
) -> dict[int, Lesson]:
    own_folds = {fit: np.unique(folds[owners == fit], return_inverse=True)[1] for fit in members}
    if not all(enough_to_learn(members[fit]) and own_folds[fit].any() for fit in members):
        return {}
    return {fit: learner.learn(evidence, own_folds[fit]) for fit, evidence in members.items()}


def _joined(own: Mapping[int, Lesson]) -> Lesson:
    """Put the members' held-out decisions end to end, and average the rest."""
    lessons = list(own.values())
    first = lessons[0]
    return replace(
        first,
        held_out=np.concatenate([lesson.held_out for lesson in lessons]),
        hopeful=np.concatenate([lesson.hopeful for lesson in lessons]),
        chosen={k: float(np.mean([each.chosen[k] for each in lessons])) for k in first.chosen},
        risk_by_prior_weight={
            weight: float(np.mean([each.risk_by_prior_weight[weight] for each in lessons]))
            for weight in first.risk_by_prior_weight
        },
    )


def _competitive(trial: Trial, owners: Indices) -> list[int]:
    """Return the members whose held-out risk is not plainly worse than the best one's."""
    losses, groups = trial.evidence.losses(trial.decisions), trial.evidence.groups
    risks = {
        int(fit): estimate_mean(losses[mine], np.unique(groups[mine], return_inverse=True)[1])
        for fit in np.unique(owners)
        for mine in [owners == fit]
    }
    best = min(risks.values(), key=lambda risk: risk.value)
    return [
        fit
        for fit, risk in risks.items()
        if risk.value <= best.value + np.hypot(risk.margin(PLAINLY), best.margin(PLAINLY))
    ]


def _main_agrees(probes: Mapping[int, Summary], kept: list[int]) -> bool:
    """Tell whether the main fit lies about as close to the members as they do to each other.

    Each is measured from the median of the others, so that one stray member does not hide it.
    """
    plug_ins = {fit: summary.plug_in for fit, summary in probes.items()}
    peers = kept if len(kept) > 1 else [fit for fit in probes if fit != MAIN]

    def distance(fit: int) -> float:
        others: Array = np.median([plug_ins[other] for other in peers if other != fit], axis=0)
        return float(np.nanmean(np.abs(plug_ins[fit] - others)))

    return distance(MAIN) <= ABOUT_AS_CLOSE * float(np.median([distance(fit) for fit in peers]))
