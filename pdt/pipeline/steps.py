"""The steps of training. Each reads and writes the work folder, so any worker can run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from pdt.arrays import Device
from pdt.decisions.rule import MAIN
from pdt.evaluation.evidence import Evidence
from pdt.learning.resampling import Resample
from pdt.models.protocol import Fit
from pdt.pipeline.grading import best_constant
from pdt.pipeline.job import GROUP, Job
from pdt.pipeline.rows import divide
from pdt.pipeline.run import Run
from pdt.report.phrases import warnings_of
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work, content_key
from pdt.tables.files import to_frame


@dataclass(frozen=True)
class Staged:
    """A job and its rows, where every worker can read them."""

    work: Work
    job: Location
    training: Location
    deciding: Location
    counts: dict[str, int]

    def read_job(self) -> Job:
        return saved.read(self.job, Job)

    def read_training(self, columns: list[str] | None = None) -> pd.DataFrame:
        return _read(self.training, columns)

    def read_deciding(self) -> pd.DataFrame:
        return _read(self.deciding)


@dataclass(frozen=True)
class Fitted:
    """Fit number ``index``: where its rows are, and where it is."""

    index: int
    resample: Location
    fit: Location
    reused: bool
    warnings: tuple[str, ...]

    def read(self) -> Fit:
        return saved.read(self.fit, Fit)


@dataclass(frozen=True)
class Predicted:
    """``place`` holds what a fit said of the rows to learn from, and of the probe rows."""

    fitted: Fitted
    place: Location

    def read(self) -> tuple[Evidence, Evidence]:
        return saved.read(self.place, tuple)


@dataclass(frozen=True)
class Trained:
    findings: Location
    run: Location
    reused: bool


def fit_name(index: int) -> str:
    return "main fit" if index == MAIN else f"refit {index}"


def stage_job(read: Callable[[], tuple[Job, pd.DataFrame]], work: Work) -> Staged:
    """Run this where the config is. Afterwards, workers need none of the user's files."""
    job, table = read()
    training, deciding, left_out = divide(table, job)
    tables = [work.put_table(_as_arrow(rows)) for rows in (training, deciding)]
    counts = {"training rows": len(training), **left_out}
    return Staged(work, work.put("jobs", job), tables[0], tables[1], counts)


def prepare_model(staged: Staged) -> None:
    staged.read_job().model.prepare()


def draw_resample(staged: Staged, index: int) -> Location:
    groups = staged.read_training([GROUP])[GROUP].to_numpy()
    return staged.work.put("resamples", staged.read_job().scheme.split(groups, index))


def fit_model(staged: Staged, resample: Location, index: int, attempt: int = 0) -> Fitted:
    """The key leaves out the loss and the method, so changing those never refits."""
    job = staged.read_job()
    rows = staged.read_training().iloc[saved.read(resample, Resample).seen].drop(columns=GROUP)
    model, used = job.model.fit_inputs(rows, job.columns.hidden)
    seed = job.fit_seed(index, attempt)
    key = content_key(model, _as_arrow(used), seed)
    reused = saved.exists(staged.work.at("fits", key))
    place = staged.work.once("fits", key, lambda: job.model.fit(rows, seed))
    return Fitted(index, resample, place, reused, saved.read(place, Fit).diagnostics.warnings)


def predict_rows(staged: Staged, fitted: Fitted, index: int) -> Predicted:
    def observe() -> tuple[Evidence, ...]:
        job, rows = staged.read_job(), staged.read_training()
        posterior = job.posterior(fitted.read(), index)
        if index == MAIN:
            job.model.verify(posterior, rows.drop(columns=GROUP))
        held_out = saved.read(fitted.resample, Resample).held_out
        probes = job.scheme.probe_rows(rows[GROUP].to_numpy())
        return tuple(job.observe(posterior, index, rows.iloc[each]) for each in (held_out, probes))

    key = content_key(staged.job.name, staged.training.name, fitted.fit.name, index)
    return Predicted(fitted, staged.work.once("predictions", key, observe))


def train_correctors(staged: Staged, predictions: list[Predicted], device: Device) -> Trained:
    work, key = staged.work, content_key([each.place.name for each in predictions])
    trained = Trained(work.at("findings", key), work.at("runs", key), reused=True)
    if saved.exists(trained.findings) and saved.exists(trained.run):
        return trained
    job = staged.read_job()
    job = replace(job, learner=replace(job.learner, device=device))
    held_out, probes = zip(*(each.read() for each in predictions), strict=True)
    predicted = {fit: rows for fit, rows in enumerate(held_out) if len(rows)}
    findings = job.scheme.learn(predicted, dict(enumerate(probes)))
    if job.columns.censored is None:
        findings = replace(findings, best_constant=best_constant(job, staged.read_training()))
    fits = {fit: predictions[fit].fitted.read() for fit in findings.rule.fits}
    run = Run(
        job.columns,
        job.model,
        {index: job.posterior(fit, index) for index, fit in fits.items()},
        findings.rule,
        probes[MAIN].summary.n_draws,
        job.n_quantiles,
        job.seed,
        warnings_of({fit_name(index): fit.diagnostics for index, fit in fits.items()}),
    )
    saved.save(run, trained.run)
    saved.save(findings, trained.findings)
    return replace(trained, reused=False)


def _read(table: Location, columns: list[str] | None = None) -> pd.DataFrame:
    with table.open() as file:
        return to_frame(parquet.ParquetFile(file).read(columns))


def _as_arrow(rows: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(rows, preserve_index=False)
