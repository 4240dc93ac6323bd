"""Serve a config's schedule as Prefect deployments, or run its jobs for past dates."""

import datetime
import signal
from collections.abc import Sequence
from pathlib import Path

import prefect
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType

from pdt.errors import InputError
from pdt.models.cache import cache_folder
from pdt.storage.location import Location
from pdt.storage.publishing import HOME, SCORE_NAMES, Output
from pdt.storage.work import content_key
from pdt_flows.config import JobConfig
from pdt_flows.runtime.janitor import cleaned_up
from pdt_flows.runtime.server import prefect_server, ui_address
from pdt_flows.runtime.session import session
from pdt_flows.scheduled import FLOWS, check_training, job_settings
from pdt_flows.timetables import fires_on, schedules


def serve(config: Path, out: Location, overrides: Sequence[str]) -> None:
    """Register a deployment for each job, and run them one at a time until interrupted."""
    settings, timetables = _checked(config, out, overrides)
    home = Path((out / HOME).path) if out.is_local else cache_folder(content_key(out.uri))
    with prefect_server(home / "prefect") as ready, cleaned_up():
        deployments = [
            FLOWS[job].to_deployment(
                settings.name,
                schedule=schedule,
                paused=False,
                parameters=_parameters(config, out, overrides),
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            for job, schedule in timetables.items()
        ]
        print(f"Prefect's UI: {ui_address(ready())}")
        for job, schedule in timetables.items():
            print(f"{FLOWS[job].name}/{settings.name}: {schedule.cron} ({schedule.timezone})")
        print("Waiting for scheduled runs. Ctrl-C stops.", flush=True)
        # Only on SIGTERM does Prefect cancel the run in flight. A deployment's own concurrency
        # limit is not used: its slot stays taken for good if the server stops during a run.
        signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
        prefect.serve(*deployments, limit=1, print_starting_message=False)  # type: ignore[arg-type]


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


def _parameters(config: Path, out: Location, overrides: Sequence[str]) -> dict[str, object]:
    return {"config": str(config.absolute()), "out": out.uri, "overrides": list(overrides)}
