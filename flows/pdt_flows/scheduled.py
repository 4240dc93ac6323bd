"""The flows that a schedule fires. Each does one date's job, in the folder that they share."""

import datetime
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from prefect import Flow, get_run_logger
from prefect.runtime import deployment, flow_run

from pdt.errors import InputError
from pdt.pipeline.follow_up import NoOutcomesError, evaluate
from pdt.storage.history import EVALUATIONS, RUNS, History
from pdt.storage.location import Location
from pdt_flows import binding, summaries
from pdt_flows.amortize.binding import check_schedule
from pdt_flows.amortize.config import SimulatorConfig, is_for_simulator
from pdt_flows.amortize.flow import run_amortizing
from pdt_flows.artifacts import show_follow_up
from pdt_flows.config import Config, JobConfig
from pdt_flows.config_file import read_config, read_job_settings
from pdt_flows.policy import job_flow
from pdt_flows.runtime.progress import console
from pdt_flows.score import run_scoring
from pdt_flows.train import run_training


@dataclass(frozen=True)
class Day:
    """One date of a scheduled job. The config is read afresh for each."""

    config: Path
    overrides: Sequence[str]
    settings: JobConfig
    history: History
    date: datetime.date

    @classmethod
    def read(
        cls, config: str, out: str, date: datetime.date | None, overrides: list[str] | None
    ) -> Self:
        """With no ``date`` it is the one for which the run was scheduled, however late it is."""
        settings = job_settings(Path(config), overrides or ())
        due = flow_run.scheduled_start_time.astimezone(ZoneInfo(settings.schedule.timezone))
        history = History(Location.of(out))
        return cls(Path(config), overrides or (), settings, history, date or due.date())

    def locate(self, template: str) -> Location:
        return Location.of(template.replace("{date}", str(self.date)), self.settings.folder)


def job_settings(config: Path, overrides: Sequence[str]) -> JobConfig:
    """Leave the overrides of other sections, such as the loss, to the training flow."""
    sections = [re.split("[.=]", each.strip())[0] for each in overrides]
    pairs = zip(sections, overrides, strict=True)
    return read_job_settings(config, [o for name, o in pairs if name in JobConfig.model_fields])


def check_training(config: Path, overrides: Sequence[str]) -> None:
    """Raise now what each training would. A table that differs by date may not be there yet."""
    if is_for_simulator(config, overrides):
        check_schedule(read_config(SimulatorConfig, config, overrides))
        return
    settings = read_config(Config, config, overrides)
    if not (settings.schedule.train and settings.schedule.train.table):
        binding.check(settings)


def _train(day: Day) -> str:
    overrides, timetable = list(day.overrides), day.settings.schedule.train
    simulates = is_for_simulator(day.config, overrides)
    if timetable and timetable.table:
        key = "simulations.table" if simulates else "data.path"
        overrides.append(f"{key}={json.dumps(day.locate(timetable.table).uri)}")
    output, work = day.history.result(RUNS, day.date), day.history.work
    if simulates:
        settings = read_config(SimulatorConfig, day.config, overrides)
        return summaries.of_amortizing(run_amortizing(settings, output, work, guarded=True), output)
    report = run_training(read_config(Config, day.config, overrides), output, work, guarded=True)
    return summaries.of_training(report, output)


def _score(day: Day) -> str:
    if (timetable := day.settings.schedule.score) is None:
        raise InputError(f"{day.config} has no schedule.score")
    if (run := day.history.latest_run(day.date)) is None:
        get_run_logger().warning("No run is as early as %s, so one is trained first", day.date)
        print(_train(day), flush=True)
        run = day.history.result(RUNS, day.date)
    rows, output = day.locate(timetable.rows), day.history.decisions(day.date)
    manifest = run_scoring(day.settings, run.root, rows, output, timetable.keep, "parquet")
    return summaries.of_scoring(manifest, output)


def _evaluate(day: Day) -> str:
    if (timetable := day.settings.schedule.evaluate) is None:
        raise InputError(f"{day.config} has no schedule.evaluate")
    if not day.history.decisions(day.date).published():
        return "Nothing to evaluate yet: no date has been scored."
    try:
        report = evaluate(
            day.history.root,
            day.locate(timetable.outcomes),
            by=timetable.by,
            since=day.date - datetime.timedelta(timetable.days),
            until=day.date,
        )
    except NoOutcomesError as error:
        get_run_logger().warning("%s", error)
        return f"Nothing to evaluate yet: {error}."
    show_follow_up(report)
    if report.warning:
        get_run_logger().warning("%s", report.warning)
    files = {"evaluation.json": report.to_json().encode(), "evaluation.txt": f"{report}\n".encode()}
    day.history.result(EVALUATIONS, day.date).publish(files)
    return "\n".join(report.sentences)


def _run(job: Callable[[Day], str], *parameters: Any) -> None:
    with _failure_shown():
        day = Day.read(*parameters)
        with day.history.turn():
            print(f"\n{flow_run.name}", flush=True)
            print(job(day), flush=True)


@contextmanager
def _failure_shown() -> Iterator[None]:
    """A deployment's run has its own process, which would otherwise fail in silence."""
    try:
        yield
    except Exception as error:
        if deployment.id:
            console.print(f"{flow_run.name} failed. {summaries.of_failure(error) or repr(error)}")
        raise


def _named(verb: str) -> Callable[[], str]:
    def name() -> str:
        try:
            day = Day.read(**flow_run.parameters)
        except InputError:
            return verb  # the run itself says what is wrong
        return f"{verb} {day.settings.name} {day.date}"

    return name


@job_flow("pdt-scheduled-train", _named("Train"))
def train_day(
    config: str, out: str, date: datetime.date | None = None, overrides: list[str] | None = None
) -> None:
    """Train into `out`/runs. Give a `date` to run a past one again."""
    _run(_train, config, out, date, overrides)


@job_flow("pdt-scheduled-score", _named("Score"))
def score_day(
    config: str, out: str, date: datetime.date | None = None, overrides: list[str] | None = None
) -> None:
    """Decide a date's rows with the latest good run. Give a `date` to run a past one again."""
    _run(_score, config, out, date, overrides)


@job_flow("pdt-scheduled-evaluate", _named("Evaluate"))
def evaluate_day(
    config: str, out: str, date: datetime.date | None = None, overrides: list[str] | None = None
) -> None:
    """Judge recent decisions by the outcomes that have arrived."""
    _run(_evaluate, config, out, date, overrides)


# By their keys in the config's schedule, in the order in which one date runs them.
FLOWS: dict[str, Flow[..., None]] = {
    "train": train_day,
    "score": score_day,
    "evaluate": evaluate_day,
}
