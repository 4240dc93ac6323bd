"""A config's schedule, as Prefect's own schedules."""

import asyncio
import datetime
from collections.abc import Iterable
from zoneinfo import ZoneInfo

from prefect.schedules import Cron, Schedule

from pdt.errors import InputError
from pdt_flows.config import JobConfig, Timetable

ONE_DAY = datetime.timedelta(1)


def schedules(config: JobConfig) -> dict[str, Schedule]:
    """Return the schedule of each job that has one."""
    found = {}
    for job, timetable in config.schedule:
        if isinstance(timetable, Timetable):
            try:
                found[job] = Cron(timetable.cron, timezone=config.schedule.timezone)
            except ValueError as error:
                raise InputError(f"schedule.{job}.cron: {error}") from None
    if not found:
        raise InputError(
            "the config has no schedule; add one, such as\n"
            "schedule:\n"
            '  train: {cron: "0 2 * * 1"}\n'
            '  score: {cron: "0 4 * * *", rows: "incoming/{date}.csv"}'
        )
    return found


def fires_on(schedule: Schedule, day: datetime.date) -> bool:
    return _next_firing(schedule, _midnight(schedule, day)).date() == day


def missed(
    schedule: Schedule,
    done: Iterable[datetime.date],
    deployed: datetime.datetime | None,
    now: datetime.datetime,
) -> list[datetime.datetime]:
    """Return each date's first firing since the last date that is ``done``, or else deploying."""
    today = now.astimezone(ZoneInfo(schedule.timezone or "UTC")).date()
    last = max((day for day in done if day <= today), default=None)
    start, found = _midnight(schedule, last + ONE_DAY) if last else deployed or now, []
    while (firing := _next_firing(schedule, start)) < now:
        found.append(firing)
        start = _midnight(schedule, firing.date() + ONE_DAY)
    return found


def _midnight(schedule: Schedule, day: datetime.date) -> datetime.datetime:
    return datetime.datetime.combine(day, datetime.time(), ZoneInfo(schedule.timezone or "UTC"))


def _next_firing(schedule: Schedule, start: datetime.datetime) -> datetime.datetime:
    """Ask the code that the server's scheduler runs, so that the two always agree."""
    from prefect.server.schemas.schedules import CronSchedule

    cron = CronSchedule(cron=schedule.cron or "", timezone=schedule.timezone)
    return asyncio.run(cron.get_dates(1, start))[0].astimezone(ZoneInfo(cron.timezone or "UTC"))
