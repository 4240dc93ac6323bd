"""The tasks of the training flow, from a checked table to a trained run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from pdt.arrays import Device
from pdt.decisions.rule import MAIN
from pdt.learning.backtests import has_strayed
from pdt.learning.resampling import Resample
from pdt.models.protocol import Fit
from pdt.pipeline.grading import best_constant
from pdt.pipeline.job import GROUP, Observed, Study
from pdt.pipeline.learn import teach
from pdt.pipeline.rows import divide
from pdt.pipeline.run import Run
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work, content_key
from pdt.tables.files import to_frame
from pdt_tasks.policy import step


@dataclass(frozen=True)
class Staged:
    """A study and its rows, where every worker can read them."""

    work: Work
    study: Location
    training: Location
    deciding: Location
    counts: dict[str, int]

    def read_study(self) -> Study:
        study: Study = saved.load(self.study)
        return study

    def read_training(self, columns: list[str] | None = None) -> pd.DataFrame:
        with self.training.open() as file:
            return to_frame(parquet.ParquetFile(file).read(columns))


@dataclass(frozen=True)
class Fitted:
    """Fit number ``index``: where its rows are, and where it is."""

    index: int
    resample: Location
    fit: Location
    reused: bool
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Predicted:
    """``place`` holds what a fit said of the rows to learn from, and of the probe rows."""

    fitted: Fitted
    place: Location

    def read(self) -> tuple[Observed, Observed]:
        lesson, probe = saved.load(self.place)
        return lesson, probe


@dataclass(frozen=True)
class Trained:
    findings: Location
    run: Location
    reused: bool


def fit_name(index: int) -> str:
    return "main fit" if index == MAIN else f"refit {index}"


@step("Read and check the table", retries=0)
def stage_study(read: Callable[[], tuple[Study, pd.DataFrame]], work: Work) -> Staged:
    """Run this where the config is. Afterwards, workers need none of the user's files."""
    study, table = read()
    training, deciding, left_out = divide(table, study)
    tables = [work.put_table(_as_arrow(rows)) for rows in (training, deciding)]
    counts = {"training rows": len(training), **left_out}
    return Staged(work, work.put("studies", study), tables[0], tables[1], counts)


@step("Prepare the model")
def prepare_model(staged: Staged) -> None:
    staged.read_study().model.prepare()


@step("Resample", "Draw the rows of the {name}")
def draw_resample(staged: Staged, index: int, name: str) -> Location:
    groups = staged.read_training([GROUP])[GROUP].to_numpy()
    return staged.work.put("resamples", staged.read_study().resample(groups, index))


@step("Fit", "Run the {name}", retries=1)
def fit_model(
    staged: Staged, resample: Location, index: int, name: str, attempt: int = 0
) -> Fitted:
    """The key leaves out the loss and the method, so changing those never refits."""
    study = staged.read_study()
    rows = staged.read_training().iloc[saved.load(resample).seen]
    model, used = study.fit_inputs(rows)
    seed = study.fit_seed(index, attempt)
    key = content_key(model, _as_arrow(used), seed)
    reused = saved.exists(staged.work.at("fits", key))
    place = staged.work.once("fits", key, lambda: study.model.fit(rows.drop(columns=GROUP), seed))
    return Fitted(index, resample, place, reused, saved.load(place).diagnostics.warnings)


@step("Predict and reduce", "Predict with the {name}")
def predict_rows(staged: Staged, fitted: Fitted, name: str) -> Predicted:
    def observe() -> tuple[Observed, Observed]:
        study, rows = staged.read_study(), staged.read_training()
        resample: Resample = saved.load(fitted.resample)
        posterior = study.posterior(saved.load(fitted.fit), fitted.index)
        if fitted.index == MAIN:
            study.model.verify(posterior, rows.drop(columns=GROUP))
        probes = study.probe_rows(rows[GROUP].to_numpy())
        return (
            study.observe(posterior, fitted.index, rows.iloc[resample.held_out]),
            study.observe(posterior, fitted.index, rows.iloc[probes]),
        )

    key = content_key(staged.study.name, staged.training.name, fitted.fit.name, fitted.index)
    return Predicted(fitted, staged.work.once("predictions", key, observe))


@step("Compare the latest fit with the one before")
def latest_fit_strays(latest: Predicted, before: Predicted) -> bool:
    return has_strayed(latest.read()[1], before.read()[1])


@step("Train the correctors", retries=1)
def train_correctors(staged: Staged, predictions: list[Predicted], device: Device) -> Trained:
    work, key = staged.work, content_key([each.place.name for each in predictions])
    trained = Trained(work.at("findings", key), work.at("runs", key), reused=True)
    if saved.exists(trained.findings) and saved.exists(trained.run):
        return trained
    study = staged.read_study()
    study = replace(study, learner=replace(study.learner, device=device))
    seen = {each.fitted.index: each.read() for each in predictions}
    lessons = {fit: lesson for fit, (lesson, _) in seen.items() if len(lesson.outcomes)}
    findings = teach(study, lessons, {fit: probe.summary for fit, (_, probe) in seen.items()})
    if study.columns.censored is None:
        findings = replace(findings, best_constant=best_constant(study, staged.read_training()))
    fits: dict[int, Fit] = {each.fitted.index: saved.load(each.fitted.fit) for each in predictions}
    posteriors = {fit: study.posterior(fits[fit], fit) for fit in findings.rule.fits}
    n_draws = seen[MAIN][1].summary.n_draws
    run = Run(
        study.columns,
        study.model,
        posteriors,
        findings.rule,
        n_draws,
        study.n_quantiles,
        study.seed,
    )
    saved.save(run, trained.run)
    saved.save(findings, trained.findings)
    return replace(trained, reused=False)


def _as_arrow(rows: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(rows, preserve_index=False)
