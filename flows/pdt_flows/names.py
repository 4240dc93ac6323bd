"""Short names for flow runs, from the paths among their parameters."""

from collections.abc import Callable
from pathlib import Path

from prefect.runtime import flow_run

from pdt.storage.location import Location


def after_folder_of(verb: str, parameter: str) -> Callable[[], str]:
    return lambda: f"{verb} {Path(flow_run.parameters[parameter]).absolute().parent.name}"


def after_file(verb: str, parameter: str) -> Callable[[], str]:
    return lambda: f"{verb} {Location.of(flow_run.parameters[parameter]).name}"
