"""From what a study's fits predicted to its findings, by the study's method."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdt.arrays import Indices
from pdt.correctors.priors import bootstrap_prior
from pdt.decisions.rule import MAIN, Voice
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import Evidence
from pdt.learning.backtests import learn_from_backtests
from pdt.learning.committee import learn_committee
from pdt.learning.findings import Findings, conclude, gather, learn_one, require_judgeable
from pdt.learning.learner import Trial
from pdt.pipeline.job import Observed, Study
from pdt.randomness import Purpose, stream

IN_SAMPLE = "The corrector learned from rows that the fit had seen, so only test rows can judge it."
UNSEEN_ASSUMED = "The held-out figures hold only if the draws were made without the training rows."


def teach(study: Study, lessons: Mapping[int, Observed], probes: Mapping[int, Summary]) -> Findings:
    """``lessons`` has each fit's rows to learn from, and ``probes`` the rows that compare fits."""
    counts: Counter[str] = Counter()
    evidence = {}
    for fit, observed in lessons.items():
        evidence[fit], _, amiss = evidence_in(study, observed, fit)
        counts += amiss
    if study.has_backtests:
        return learn_from_backtests(evidence, study.learner, counts)
    if study.has_committee:
        return learn_committee(evidence, probes, study.learner, counts)
    if study.has_stored_draws:
        findings = learn_one(evidence[MAIN], study.learner, counts)
        return replace(findings, notes=(*findings.notes, UNSEEN_ASSUMED))
    return _as_published(study, lessons)


def evidence_in(
    study: Study, observed: Observed, fit: int = MAIN
) -> tuple[Evidence, Indices, Counter[str]]:
    return gather(
        observed.summary,
        observed.outcomes,
        observed.censored,
        observed.groups,
        study.loss,
        study.feasible,
        stream(study.seed, Purpose.IMPUTE, fit),
    )


def _as_published(study: Study, lessons: Mapping[int, Observed]) -> Findings:
    """Train on the rows that the main fit saw. Every refit has predicted the same rows."""
    evidence, rows, counts = evidence_in(study, lessons[MAIN])
    require_judgeable(evidence)
    prior = None
    if study.prior == "bootstrap":
        plug_ins = [lessons[fit].summary.plug_in[rows] for fit in lessons if fit != MAIN]
        main = evidence.summary.plug_in
        prior = bootstrap_prior([np.where(np.isnan(each), main, each) for each in plug_ins])
    folds = study.learner.folds(evidence)
    trial = Trial(evidence, folds, study.learner.learn(evidence, folds, prior), study.learner)
    findings = conclude(trial, (Voice((MAIN,), trial.lesson.corrector),), counts, (IN_SAMPLE,))
    return replace(findings, held_out=None, detail=None)
