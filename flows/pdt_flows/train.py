"""The training flow.

table -> resample × L -> fit × (1 + L) -> predict and reduce -> train -> decide × shards -> publish
"""

from functools import partial
from pathlib import Path

from prefect import get_run_logger
from prefect.futures import PrefectFuture

from pdt.decisions.rule import MAIN
from pdt.errors import FitError
from pdt.pipeline.publish import Manifest
from pdt.report.content import Report
from pdt.storage.location import Location
from pdt.storage.publishing import RUN_NAMES, Output
from pdt.storage.work import Work
from pdt_flows.artifacts import show_report
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.names import after_folder_of
from pdt_flows.policy import job_flow
from pdt_flows.runtime.pool import Pool, task_pool
from pdt_flows.runtime.progress import stage
from pdt_flows.score import decide_rows
from pdt_tasks import training
from pdt_tasks.publishing import publish_run, report_on
from pdt_tasks.training import Predicted, Staged, fit_name

LATEST_FIT_ATTEMPTS = 3


@job_flow("pdt-train", after_folder_of("Train", "config"))
def train(config: str, out: str, overrides: list[str] | None = None) -> Report:
    """Fit the model, learn its correctors, decide the other rows, and publish the run to `out`."""
    output = Output(Location.of(out))
    return run_training(read_config(Config, Path(config), overrides or ()), output, output.work)


def run_training(config: Config, output: Output, work: Work, *, guarded: bool = False) -> Report:
    """With ``guarded``, a run that is clearly worse than the best constant is not published."""
    work = work.given([Location.of(name, config.folder) for name in config.model.reads or ()])
    with output.claimed(RUN_NAMES), task_pool(config) as pool:
        pool.check_workers(writable=work.root)
        with stage("Read and check the table"):
            staged = training.stage_study(partial(bind, config), work)
        predictions = fit_and_predict(pool, staged)
        learning = pool.submit_training(training.train_correctors, staged, predictions)
        [trained] = pool.gather("Train the correctors", [learning])
        shards = decide_rows(
            pool, trained.run, staged.deciding, output.work, grades=True, made_by=learning
        )
        with stage("Publish"):
            table = str(Location.of(config.data.path, config.folder))
            manifest = Manifest.of(shards, {"table": table, "model": trained.run.name})
            fits = [future.result().fitted for future in predictions]
            report = report_on(staged, fits, trained, shards, manifest)
            show_report(report)
            if guarded and report.loses_to_constant:
                raise FitError(
                    "the run is clearly worse than the best constant, and was not published. "
                    + report.verdict
                )
            publish_run(output, trained.run, report, shards, manifest)
            used = [staged.study, staged.training, staged.deciding, trained.run, trained.findings]
            used += [place for each in fits for place in (each.resample, each.fit)]
            work.expire(used + [future.result().place for future in predictions])
    return report


def fit_and_predict(pool: Pool, staged: Staged) -> list[PrefectFuture[Predicted]]:
    """Run the main fit and the refits side by side. Return finished futures, the main fit first."""
    study = staged.read_study()
    names = {index: fit_name(index) for index in study.fits}
    prepared = pool.submit(training.prepare_model, staged)
    resamples = [pool.submit(training.draw_resample, staged, i, names[i]) for i in names]
    pool.gather("Prepare the model", [prepared])
    pool.gather("Resample", resamples)
    fits = [pool.submit(training.fit_model, staged, resamples[i], i, names[i]) for i in names]
    for fitted in pool.gather("Fit", fits):
        for warning in fitted.warnings:
            get_run_logger().warning("%s: %s", names[fitted.index], warning)
    predictions = [pool.submit(training.predict_rows, staged, fits[i], names[i]) for i in names]
    pool.gather("Predict and reduce", predictions)
    if study.has_backtests:
        predictions[MAIN] = _steady_latest_fit(pool, staged, predictions[MAIN], predictions[-1])
    return predictions


def _steady_latest_fit(
    pool: Pool, staged: Staged, latest: PrefectFuture[Predicted], before: PrefectFuture[Predicted]
) -> PrefectFuture[Predicted]:
    """No later rows can judge the latest fit, so it has to agree with the backtest before it."""
    resample, name, attempt = latest.result().fitted.resample, fit_name(MAIN), 0
    while training.latest_fit_strays(latest.result(), before.result()):
        attempt += 1
        if attempt == LATEST_FIT_ATTEMPTS:
            raise FitError(
                f"on each of {attempt} seeds, the latest fit lies far from the backtest before it "
                "and from the latest outcomes; raise inference.iterations, or check those rows"
            )
        fitted = pool.submit(training.fit_model, staged, resample, MAIN, name, attempt)
        pool.gather("Fit again", [fitted])
        latest = pool.submit(training.predict_rows, staged, fitted, name)
        pool.gather("Predict again", [latest])
    return latest
