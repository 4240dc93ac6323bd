"""The training flow.

table -> resample × L -> fit × (1 + L) -> predict and reduce -> train -> decide × shards -> publish
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prefect import get_run_logger

from pdt.errors import FitError
from pdt.pipeline.publish import Manifest
from pdt.pipeline.steps import Fitted, fit_name
from pdt.pipeline.train import Runner, fit_and_predict
from pdt.report.report import Report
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
from pdt_flows.unused import unused_options
from pdt_tasks import training
from pdt_tasks.publishing import publish_run, write_report


@job_flow("pdt-train", after_folder_of("Train", "config"))
def train(config: str, out: str, overrides: list[str] | None = None) -> Report:
    """Fit the model, learn its correctors, decide the other rows, and publish the run to `out`."""
    settings, output = read_config(Config, Path(config), overrides or ()), Output(Location.of(out))
    for unused in unused_options(settings):
        get_run_logger().warning("%s", unused)
    return run_training(settings, output, output.work)


def run_training(config: Config, output: Output, work: Work, *, guarded: bool = False) -> Report:
    """With ``guarded``, a run that is clearly worse than the best constant is not published."""
    work = work.given([Location.of(name, config.folder) for name in config.model.reads or ()])
    with output.claimed(RUN_NAMES), task_pool(config) as pool:
        pool.check_workers(writable=work.root)
        with stage("Read and check the table"):
            staged = training.stage_job(partial(bind, config), work)
        predicting = fit_and_predict(OnCluster(pool), staged)
        learning = pool.submit_training(training.train_correctors, staged, predicting)
        [trained] = pool.gather("Train the correctors", [learning])
        shards = decide_rows(
            pool, trained.run, staged.deciding, output.work, grades=True, made_by=learning
        )
        with stage("Publish"):
            table = str(Location.of(config.data.path, config.folder))
            manifest = Manifest.of(shards, {"table": table, "model": trained.run.name})
            predictions = [future.result() for future in predicting]
            report = write_report(staged, predictions, trained, shards, manifest)
            show_report(report)
            if guarded and report.loses_to_constant:
                raise FitError(f"the run was not published. {report.verdict}")
            publish_run(output, trained.run, report, shards, manifest)
            used = [staged.job, staged.training, staged.deciding, trained.run, trained.findings]
            for each in predictions:
                used += [each.place, each.fitted.resample, each.fitted.fit]
            work.expire(used)
    return report


@dataclass(frozen=True)
class OnCluster(Runner):
    """Runs each step as its task."""

    pool: Pool

    def submit(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return self.pool.submit(training.TASKS[step], *arguments)

    def gather(self, title: str, submitted: Sequence[Any]) -> list[Any]:
        results = self.pool.gather(title, submitted)
        for fitted in (each for each in results if isinstance(each, Fitted)):
            for warning in fitted.warnings:
                get_run_logger().warning("%s: %s", fit_name(fitted.index), warning)
        return results
