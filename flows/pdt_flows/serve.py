"""Serve a config's schedule as Prefect deployments, or run its jobs for past dates."""

import datetime
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import prefect
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType

from pdt.errors import InputError
from pdt.models.cache import cache_folder
from pdt.storage.history import EVALUATIONS, RUNS, History
from pdt.storage.location import Location
from pdt.storage.publishing import HOME, SCORE_NAMES, Output, exclusive
from pdt.storage.work import content_key
from pdt_flows.config import JobConfig
from pdt_flows.deployments import check_is_ours, deployed, run_late
from pdt_flows.runtime.janitor import cleaned_up
from pdt_flows.runtime.own_server import LOGIN_FILE, SIGN_IN_FILE
from pdt_flows.runtime.server import configured_server, prefect_server, ui_address
from pdt_flows.runtime.session import session
from pdt_flows.scheduled import FLOWS, check_training, job_settings
from pdt_flows.timetables import fires_on, missed, schedules

MOST_DATES_NAMED = 14


def serve(config: Path, out: Location, overrides: Sequence[str]) -> None:
    """Register a deployment for each job, and run them one at a time until interrupted."""
    settings, timetables = _checked(config, out, overrides)
    folder = Path((out / HOME).path) if out.is_local else cache_folder(content_key(out.uri))
    home, parameters = folder / "prefect", _parameters(config, out, overrides)
    is_shared = bool(configured_server())
    with prefect_server(home) as ready, cleaned_up():
        url, deployments = ready(), _deployments(settings.name, timetables, parameters)
        with exclusive(Location.of(cache_folder("prefect") / "deploying")):
            before = deployed(settings.name)
            for deployment in before.values() if is_shared else ():
                check_is_ours(deployment, parameters)
            ids: dict[str, Any] = {job: each.apply() for job, each in deployments.items()}
        print(f"Prefect's UI: {ui_address(url)}")
        if not is_shared:
            print(f"To sign in, open {(home / SIGN_IN_FILE).as_uri()}")
            print(f"or paste the password in {home / LOGIN_FILE}")
        now = datetime.datetime.now(datetime.UTC)
        for job, schedule in timetables.items():
            print(f"{FLOWS[job].name}/{settings.name}: {schedule.cron} ({schedule.timezone})")
            created = before[job].created if job in before else None
            if firings := missed(schedule, _dates_done(History(out), job), created, now):
                print(_of_missed(job, [firing.date() for firing in firings]))
                run_late(ids[job], firings[-1])
        print("Waiting for scheduled runs. Ctrl-C stops.", flush=True)
        # Only on SIGTERM does Prefect cancel the run in flight. A deployment's own concurrency
        # limit is not used: its slot stays taken for good if the server stops during a run.
        signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
        prefect.serve(*deployments.values(), limit=1, print_starting_message=False)


def run_dates(
    config: Path,
    out: Location,
    overrides: Sequence[str],
    first: datetime.date,
    last: datetime.date,
    jobs: Sequence[str] = (),
) -> None:
    """Run each date's ``jobs``, by default those that are due on it. Stop at the first failure."""
    if last < first:
        raise InputError(f"--until {last} is before --date {first}")
    settings, timetables = _checked(config, out, overrides)
    days = [first + datetime.timedelta(n) for n in range((last - first).days + 1)]
    runs = [
        (day, job)
        for day in days
        for job in FLOWS
        if (job in jobs if jobs else job in timetables and fires_on(timetables[job], day))
    ]
    if not runs:
        raise InputError("the schedule has nothing due then; name a job with --job")
    with session(settings):
        for day, job in runs:
            FLOWS[job](date=day, **_parameters(config, out, overrides))


def _checked(
    config: Path, out: Location, overrides: Sequence[str]
) -> tuple[JobConfig, dict[str, Schedule]]:
    settings = job_settings(config, overrides)
    timetables = schedules(settings)
    check_training(config, overrides)
    Output(out, datetime.date.min).check(SCORE_NAMES)
    return settings, timetables


def _deployments(
    name: str, timetables: dict[str, Schedule], parameters: dict[str, object]
) -> dict[str, Any]:
    return {
        job: FLOWS[job].to_deployment(
            name,
            schedule=schedule,
            paused=False,
            parameters=parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for job, schedule in timetables.items()
    }


def _dates_done(history: History, job: str) -> list[datetime.date]:
    if job == "score":
        return [each.day for each in Output(history.root).published() if each.day]
    kind = RUNS if job == "train" else EVALUATIONS
    return [day for day in history.days(kind) if history.result(kind, day).current()]


def _of_missed(job: str, days: list[datetime.date]) -> str:
    named = ", ".join(map(str, days))
    if len(days) > MOST_DATES_NAMED:
        named = f"{len(days):,} dates from {days[0]} to {days[-1]}"
    text = f"  Missed {named}. Running {days[-1]} now."
    if len(days) > 1:
        text += f" For the others, add: --date {days[0]} --until {days[-2]} --job {job}"
    return text


def _parameters(config: Path, out: Location, overrides: Sequence[str]) -> dict[str, object]:
    return {"config": str(config.absolute()), "out": out.uri, "overrides": list(overrides)}
