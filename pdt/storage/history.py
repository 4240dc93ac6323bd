"""The folder of a scheduled job: a run for each date of training, and their shared work."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date

from pdt.storage.location import Location
from pdt.storage.publishing import DATE_KEY, HOME, Output, exclusive, results_named
from pdt.storage.work import Work

RUNS, EVALUATIONS = "runs", "evaluations"


@dataclass(frozen=True)
class History:
    root: Location

    @property
    def work(self) -> Work:
        return Output(self.root).work

    def decisions(self, day: date) -> Output:
        return Output(self.root, day)

    def result(self, kind: str, day: date) -> Output:
        """Return a day's run or evaluation, which is a whole output of its own."""
        return Output(self.root / kind / f"{DATE_KEY}={day}")

    def days(self, kind: str) -> list[date]:
        """Return, in order, the days on which one was begun."""
        return [r.day for r in results_named(self.root, (self.root / kind).listing()) if r.day]

    def latest_run(self, day: date) -> Output | None:
        """Return the latest run not later than ``day``. One that failed was never published."""
        runs = (self.result(RUNS, each) for each in reversed(self.days(RUNS)) if each <= day)
        return next((run for run in runs if run.current()), None)

    def turn(self) -> AbstractContextManager[None]:
        """Wait until no other scheduled job is at work here."""
        return exclusive(self.root / HOME / "turn")
