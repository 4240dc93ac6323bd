"""Train a run. The flow takes the same steps, with a runner that spreads them over a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdt.arrays import Device, spans
from pdt.decisions.rule import MAIN
from pdt.errors import FitError
from pdt.learning.findings import Findings
from pdt.pipeline import steps
from pdt.pipeline.grading import Examiner, Tested, grade
from pdt.pipeline.job import Job
from pdt.pipeline.run import Run
from pdt.pipeline.steps import Predicted, Staged, Trained, fit_name
from pdt.report.notes import SCHEME_NOTES
from pdt.report.report import Report
from pdt.report.verdict import write_report
from pdt.storage import saved
from pdt.storage.work import Work
from pdt.tables.pieces import CHUNK_ROWS

MAIN_FIT_ATTEMPTS = 3


class Runner:
    """Runs steps one after another. What ``submit`` returns may be another step's argument."""

    def submit(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return step(*arguments)

    def gather(self, title: str, submitted: Sequence[Any]) -> list[Any]:
        return list(submitted)


def train(job: Job, table: pd.DataFrame, work: Work, device: Device = "auto") -> tuple[Run, Report]:
    """Fit, learn and grade in this process. Whatever ``work`` already holds is reused."""
    staged = steps.stage_job(lambda: (job, table), work)
    predictions = fit_and_predict(Runner(), staged)
    trained = steps.train_correctors(staged, predictions, device)
    examiner, rows = Examiner(saved.read(trained.run, Run)), staged.read_deciding()
    for chunk in spans(len(rows), CHUNK_ROWS):
        examiner.decide_chunk(rows.iloc[chunk])
    return examiner.run, report_on(staged, predictions, trained, examiner.answers, {})


def fit_and_predict(runner: Runner, staged: Staged) -> list[Any]:
    """Run the main fit and the refits side by side. Return their predictions, as submitted."""
    job = staged.read_job()
    prepared = runner.submit(steps.prepare_model, staged)
    resamples = [runner.submit(steps.draw_resample, staged, fit) for fit in job.fits]
    runner.gather("Prepare the model", [prepared])
    runner.gather("Resample", resamples)

    def run(fits: Sequence[int], attempt: int, titles: tuple[str, str]) -> list[Any]:
        fitted = [runner.submit(steps.fit_model, staged, resamples[i], i, attempt) for i in fits]
        runner.gather(titles[0], fitted)
        submitted = [runner.submit(steps.predict_rows, staged, fitted[i], i) for i in fits]
        for each in runner.gather(titles[1], submitted):
            probes[each.fitted.index] = each.read()[1]
        return submitted

    probes: dict[int, Any] = {}
    predictions, attempt = run(job.fits, 0, ("Fit", "Predict and reduce")), 0
    while job.scheme.main_fit_strays(probes):
        if (attempt := attempt + 1) == MAIN_FIT_ATTEMPTS:
            raise FitError(
                f"on each of {attempt} seeds, the latest fit lies far from the backtest before it "
                "and from the latest outcomes; raise inference.iterations, or check those rows"
            )
        [predictions[MAIN]] = run([MAIN], attempt, ("Fit again", "Predict again"))
    return predictions


def report_on(
    staged: Staged,
    predictions: Sequence[Predicted],
    trained: Trained,
    answers: Sequence[Tested],
    counts: Mapping[str, int],
) -> Report:
    job, findings = staged.read_job(), saved.read(trained.findings, Findings)
    fits = {fit_name(i): each.fitted.read().diagnostics for i, each in enumerate(predictions)}
    report = write_report(
        findings,
        job.scheme,
        test=grade(answers, findings.best_constant, job.seed),
        counts={**staged.counts, **counts},
        fits={name: fit for name, fit in fits.items() if fit.seeds},
    )
    return replace(report, notes=report.notes + SCHEME_NOTES.get(type(job.scheme), ()))
