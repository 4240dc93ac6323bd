"""A config's schedule, as Prefect's own schedules."""

import asyncio
import datetime
from zoneinfo import ZoneInfo

from prefect.schedules import Cron, Schedule

from pdt.errors import InputError
from pdt_flows.config import JobConfig, Timetable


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
    """Ask the code that the server's scheduler runs, so that the two always agree."""
    from prefect.server.schemas.schedules import CronSchedule

    midnight = datetime.datetime.combine(day, datetime.time(), ZoneInfo(schedule.timezone or "UTC"))
    cron = CronSchedule(cron=schedule.cron or "", timezone=schedule.timezone)
    return [time.date() for time in asyncio.run(cron.get_dates(1, midnight))] == [day]
