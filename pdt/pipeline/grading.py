"""Grade a run's decisions on the test rows, which nothing has learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.decisions.summary import stack, summarise
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.measures import compare, look_closer
from pdt.evaluation.results import Comparison, Detail
from pdt.pipeline.job import GROUP, Observed, Study, costs_in, observed
from pdt.pipeline.learn import evidence_in
from pdt.pipeline.run import Run
from pdt.tables.cells import numbers
from pdt.tables.columns import Columns


@dataclass(frozen=True)
class Answers:
    """Some test rows, and the decisions that they got."""

    observed: Observed
    decisions: Array


@dataclass(frozen=True)
class Examiner:
    """Decides as its run does, and keeps the answers for the rows that have an outcome."""

    run: Run
    answers: list[Answers] = field(default_factory=list)

    @property
    def columns(self) -> Columns:
        return self.run.columns

    @property
    def required(self) -> tuple[str, ...]:
        return (*self.run.required, *self.run.columns.hidden, GROUP)

    @property
    def reads_any(self) -> bool:
        return self.run.reads_any

    def decide_chunk(self, rows: pd.DataFrame) -> pd.DataFrame:
        decided, predicted, summary = self.run.decide_and_summarise(rows.drop(columns=GROUP))
        seen = observed(self.run.columns, summary, rows.iloc[predicted])
        decisions = decided["decision"].to_numpy()[predicted]
        tested = np.isfinite(seen.outcomes) & np.isfinite(decisions) & summary.usable
        if tested.any():
            known = (seen.outcomes[tested], seen.censored[tested], seen.groups[tested])
            self.answers.append(Answers(Observed(summary[tested], *known), decisions[tested]))
        return decided


def grade(
    study: Study, answers: Sequence[Answers], constant: float
) -> tuple[Comparison, Detail] | None:
    if not answers:
        return None
    parts = [each.observed for each in answers]
    whole = Observed(
        stack([part.summary for part in parts]),
        np.concatenate([part.outcomes for part in parts]),
        np.concatenate([part.censored for part in parts]),
        np.concatenate([part.groups for part in parts]),
    )
    evidence, _, _ = evidence_in(study, whole)
    decisions = np.concatenate([each.decisions for each in answers])
    rival = np.full(len(decisions), constant)
    return compare(evidence, decisions, rival), look_closer(evidence, decisions)


def best_constant(study: Study, training: pd.DataFrame) -> float:
    """Return the one decision that is best for all the training rows, whatever the model says."""
    rows = np.arange(len(training))
    unpredicted = summarise([], study.loss, costs_in(training, study.loss), study.n_quantiles)
    outcomes = numbers(training, study.columns.outcome)
    return Evidence(unpredicted, outcomes, rows, study.loss, study.feasible).best_constant()
