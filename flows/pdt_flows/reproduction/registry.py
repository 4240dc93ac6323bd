"""The experiments by name. This module loads quickly; an experiment's own is loaded to run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pdt.errors import InputError
from pdt.reproduction.published import CORN, LASTFM, PublishedFile
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt_flows.config import JobConfig
from pdt_flows.config_file import read_job_settings


@dataclass(frozen=True)
class Experiment:
    """The module ``name`` of this package has ``reproduce(bench) -> list[Panel]``."""

    name: str
    aliases: tuple[str, ...] = ()
    downloads: tuple[PublishedFile, ...] = ()


EXPERIMENTS = (
    Experiment("lastfm", ("figure2",), (LASTFM,)),
    Experiment("radon", ("figure3",)),
    Experiment("corn", ("figure4",), (CORN,)),
    Experiment("faithfulness", ("figure5",)),
    Experiment("bam"),
)


def find_experiment(name: str) -> Experiment:
    for experiment in EXPERIMENTS:
        if name in (experiment.name, *experiment.aliases):
            return experiment
    choices = ", ".join(" or ".join((*each.aliases, each.name)) for each in EXPERIMENTS)
    raise InputError(f"there is no experiment called {name!r}; choose from {choices}")


def check_request(
    names: Sequence[str], out: Path, data: Path | None, quick: bool, overrides: Sequence[str]
) -> tuple[list[Experiment], JobConfig]:
    """Find every mistake, and every file to download, before anything is started."""
    experiments = list(dict.fromkeys(map(find_experiment, names)))
    if fixed := [each for each in overrides if not each.startswith("cluster")]:
        raise InputError(f"--set {fixed[0]}: an experiment's own settings are fixed")
    settings = read_job_settings(None, overrides)
    Output(Location.of(out)).check([])
    for experiment in [] if quick else experiments:
        for file in experiment.downloads:
            file.locate(data)
    return experiments, settings
