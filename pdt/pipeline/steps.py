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
from pdt.pipeline.job import GROUP, Study
from pdt.pipeline.rows import divide
from pdt.pipeline.run import Run
from pdt.report.phrases import warnings_of
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work, content_key
from pdt.tables.files import to_frame


@dataclass(frozen=True)
class Staged:
    """A study and its rows, where every worker can read them."""

    work: Work
    study: Location
    training: Location
    deciding: Location
    counts: dict[str, int]

    def read_study(self) -> Study:
        return saved.read(self.study, Study)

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


def stage_study(read: Callable[[], tuple[Study, pd.DataFrame]], work: Work) -> Staged:
    """Run this where the config is. Afterwards, workers need none of the user's files."""
    study, table = read()
    training, deciding, left_out = divide(table, study)
    tables = [work.put_table(_as_arrow(rows)) for rows in (training, deciding)]
    counts = {"training rows": len(training), **left_out}
    return Staged(work, work.put("studies", study), tables[0], tables[1], counts)


def prepare_model(staged: Staged) -> None:
    staged.read_study().model.prepare()


def draw_resample(staged: Staged, index: int) -> Location:
    groups = staged.read_training([GROUP])[GROUP].to_numpy()
    return staged.work.put("resamples", staged.read_study().scheme.split(groups, index))


def fit_model(staged: Staged, resample: Location, index: int, attempt: int = 0) -> Fitted:
    """The key leaves out the loss and the method, so changing those never refits."""
    study = staged.read_study()
    rows = staged.read_training().iloc[saved.read(resample, Resample).seen]
    model, used = study.fit_inputs(rows)
    seed = study.fit_seed(index, attempt)
    key = content_key(model, _as_arrow(used), seed)
    reused = saved.exists(staged.work.at("fits", key))
    place = staged.work.once("fits", key, lambda: study.model.fit(rows.drop(columns=GROUP), seed))
    return Fitted(index, resample, place, reused, saved.read(place, Fit).diagnostics.warnings)


def predict_rows(staged: Staged, fitted: Fitted, index: int) -> Predicted:
    def observe() -> tuple[Evidence, ...]:
        study, rows = staged.read_study(), staged.read_training()
        posterior = study.posterior(fitted.read(), index)
        if index == MAIN:
            study.model.verify(posterior, rows.drop(columns=GROUP))
        held_out = saved.read(fitted.resample, Resample).held_out
        probes = study.scheme.probe_rows(rows[GROUP].to_numpy())
        return tuple(
            study.observe(posterior, index, rows.iloc[each]) for each in (held_out, probes)
        )

    key = content_key(staged.study.name, staged.training.name, fitted.fit.name, index)
    return Predicted(fitted, staged.work.once("predictions", key, observe))


def train_correctors(staged: Staged, predictions: list[Predicted], device: Device) -> Trained:
    work, key = staged.work, content_key([each.place.name for each in predictions])
    trained = Trained(work.at("findings", key), work.at("runs", key), reused=True)
    if saved.exists(trained.findings) and saved.exists(trained.run):
        return trained
    study = staged.read_study()
    study = replace(study, learner=replace(study.learner, device=device))
    held_out, probes = zip(*(each.read() for each in predictions), strict=True)
    predicted = {fit: rows for fit, rows in enumerate(held_out) if len(rows)}
    findings = study.scheme.learn(predicted, dict(enumerate(probes)))
    if study.columns.censored is None:
        findings = replace(findings, best_constant=best_constant(study, staged.read_training()))
    fits = {fit: predictions[fit].fitted.read() for fit in findings.rule.fits}
    run = Run(
        study.columns,
        study.model,
        {index: study.posterior(fit, index) for index, fit in fits.items()},
        findings.rule,
        probes[MAIN].summary.n_draws,
        study.n_quantiles,
        study.seed,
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
