"""Grade a run's decisions on the test rows, which nothing has learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.decisions.summary import summarise
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.evaluation.evidence import Evidence, pool
from pdt.evaluation.gains import compare
from pdt.evaluation.measures import look_closer
from pdt.evaluation.results import Comparison, Detail
from pdt.learning.screening import complete
from pdt.pipeline.job import GROUP, Job, costs_in, evidence_in
from pdt.pipeline.run import Run
from pdt.tables.columns import Columns

Tested = tuple[Evidence, Array]  # some test rows, and the decisions that they got


@dataclass(frozen=True)
class Examiner:
    """Decides as its run does, and keeps the answers for the rows that have an outcome."""

    run: Run
    answers: list[Tested] = field(default_factory=list)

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
        run = self.run
        decided, predicted, summary = run.decide_and_summarise(rows.drop(columns=GROUP))
        seen = evidence_in(rows.iloc[predicted], summary, run.columns, run.loss, run.rule.feasible)
        decisions = decided["decision"].to_numpy()[predicted]
        if (tested := seen.usable & np.isfinite(seen.outcomes + decisions)).any():
            self.answers.append((seen[tested], decisions[tested]))
        return decided


def grade(
    answers: Sequence[Tested], constant: float, seed: int
) -> tuple[Comparison, Detail] | None:
    if not answers:
        return None
    parts, decided = zip(*answers, strict=True)
    evidence = with_dependent_rows_grouped(complete(pool(parts), seed)[0])
    decisions = np.concatenate(decided)
    rival = np.full(len(decisions), constant)
    return compare(evidence, decisions, rival), look_closer(evidence, decisions)


def best_constant(job: Job, training: pd.DataFrame) -> float:
    """Return the one decision that is best for all the training rows, whatever the model says."""
    unpredicted = summarise([], job.loss, costs_in(training, job.loss), job.n_quantiles)
    evidence = evidence_in(training, unpredicted, job.columns, job.loss, job.feasible)
    return evidence.best_constant()
