"""The flows that a schedule fires. Each does one date's job, in the folder that they share."""

import datetime
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from prefect import Flow, get_client, get_run_logger
from prefect.runtime import deployment, flow_run

from pdt.errors import InputError
from pdt.pipeline.follow_up import NoOutcomesError, evaluate
from pdt.storage.history import EVALUATIONS, RUNS, History
from pdt.storage.location import Location
from pdt_flows import binding, summaries
from pdt_flows.amortize import binding as simulators
from pdt_flows.amortize.flow import run_amortizing
from pdt_flows.artifacts import show_follow_up
from pdt_flows.config import Config, JobConfig
from pdt_flows.config_file import read_any_config, read_shared
from pdt_flows.overrides import idle_keys, is_under, key_of, refuse_idle
from pdt_flows.policy import job_flow
from pdt_flows.runtime.progress import console
from pdt_flows.score import run_scoring
from pdt_flows.simulator_config import SimulatorConfig
from pdt_flows.train import run_training
from pdt_flows.unused import refuse_unused, unused_options

TABLE_KEYS = {Config: "data.path", SimulatorConfig: "simulations.table"}


@dataclass(frozen=True)
class Day:
    """One date of a scheduled job. The config is read afresh for each."""

    config: Path
    overrides: Sequence[str]
    settings: JobConfig
    history: History
    date: datetime.date
    is_chosen: bool  # by the user, and not by the schedule

    @classmethod
    def read(
        cls, config: str, out: str, date: datetime.date | None, overrides: list[str] | None
    ) -> Self:
        """With no ``date`` it is the one for which the run was scheduled, however late it is."""
        settings = job_settings(Path(config), overrides or ())
        due = flow_run.scheduled_start_time.astimezone(ZoneInfo(settings.schedule.timezone))
        history = History(Location.of(out))
        return cls(Path(config), overrides or (), settings, history, date or due.date(), bool(date))

    def locate(self, template: str) -> Location:
        return Location.of(template.replace("{date}", str(self.date)), self.settings.folder)


def job_settings(config: Path, overrides: Sequence[str]) -> JobConfig:
    """Every job refuses an unknown key, though it may be one that only training would read."""
    keys = [key_of(each) for each in overrides]
    if all(is_under(key, JobConfig.model_fields) for key in keys):
        return read_shared(config, overrides)
    settings = read_any_config(config, overrides)
    if settings.schedule.train and settings.schedule.train.table:
        replaced = [key for key in keys if key in TABLE_KEYS.values()]
        refuse_idle(replaced, "the schedule trains on schedule.train.table")
    return settings


def check_training(config: Path, overrides: Sequence[str]) -> None:
    """Raise now what each training would. A table that differs by date may not be there yet."""
    settings = read_any_config(config, overrides)
    if settings.schedule.train and settings.schedule.train.table:
        refuse_unused(settings)
    elif isinstance(settings, Config):
        binding.check(settings)
    else:
        simulators.bind(settings)


def _train(day: Day) -> str:
    overrides, timetable = list(day.overrides), day.settings.schedule.train
    table = timetable.table if timetable else None
    settings = read_any_config(day.config, overrides)
    if table:
        overrides.append(f"{TABLE_KEYS[type(settings)]}={json.dumps(day.locate(table).uri)}")
        settings = read_any_config(day.config, overrides)
    output, work = day.history.result(RUNS, day.date), day.history.work
    if isinstance(settings, SimulatorConfig):
        return summaries.of_amortizing(run_amortizing(settings, output, work, guarded=True), output)
    for unused in unused_options(settings):
        _mention(str(unused))
    if "{date}" not in (table or ""):
        settings = _as_it_stood(settings, day)
    return summaries.of_training(run_training(settings, output, work, guarded=True), output)


def _as_it_stood(settings: Config, day: Day) -> Config:
    """Keep from a run for another date than today the outcomes that its date had not yet seen."""
    today = datetime.datetime.now(ZoneInfo(settings.schedule.timezone)).date()
    is_past = day.date < today
    if not (is_past or day.is_chosen):
        return settings
    # Numbered times cannot be cut. That fails a past date that was asked for, but no late run.
    must_cut = is_past and day.is_chosen
    if settings.resampling.scheme == "time" and (must_cut or binding.has_dates(settings)):
        as_of = min(day.date, settings.data.as_of or day.date)
        data = settings.data.model_copy(update={"as_of": as_of})
        return settings.model_copy(update={"data": data})
    if is_past:
        _mention(f"with no dates under the scheme time, {day.date} learns from the table as it is")
    return settings


def _check_overrides(day: Day, job: str) -> None:
    """All jobs share what ``pdt serve`` was given. What is given to one run must affect it."""
    if not (idle := idle_keys(day.overrides, [job])):
        return
    if not deployment.id:
        _mention(f"{', '.join(idle)}: left to the other jobs, as {job} does not read it")
        return
    with get_client(sync_client=True) as client:
        shared = client.read_deployment(deployment.id).parameters.get("overrides") or ()
    own = [each for each in day.overrides if each not in shared]
    refuse_idle(idle_keys(own, [job]), f"a run of {job} does not read it")


def _mention(note: str) -> None:
    get_run_logger().warning("%s", note)
    print(f"Note: {note}", flush=True)


def _score(day: Day) -> str:
    if (timetable := day.settings.schedule.score) is None:
        raise InputError(f"{day.config} has no schedule.score")
    if (run := day.history.latest_run(day.date)) is None:
        get_run_logger().warning("No run is as early as %s, so one is trained first", day.date)
        print(_train(day), flush=True)
        run = day.history.result(RUNS, day.date)
    else:
        _check_overrides(day, "score")
    rows, output = day.locate(timetable.rows), day.history.decisions(day.date)
    manifest = run_scoring(day.settings, run.root, rows, output, timetable.keep, "parquet")
    return summaries.of_scoring(manifest, output)


def _evaluate(day: Day) -> str:
    if (timetable := day.settings.schedule.evaluate) is None:
        raise InputError(f"{day.config} has no schedule.evaluate")
    _check_overrides(day, "evaluate")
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


def _train_alone(day: Day) -> str:
    _check_overrides(day, "train")
    return _train(day)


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
    _run(_train_alone, config, out, date, overrides)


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
