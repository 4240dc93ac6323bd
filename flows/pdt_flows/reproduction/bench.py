"""What an experiment runs on: examples, their configs with overrides, and the cluster."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd

from pdt.pipeline.steps import Fitted, Staged, stage_job
from pdt.storage.location import Location
from pdt.storage.publishing import HOME, Output
from pdt.storage.work import Work, content_key
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.examples import example_files
from pdt_flows.runtime.pool import Pool
from pdt_flows.runtime.progress import stage
from pdt_tasks import sweeps, training
from pdt_tasks.sweeps import Contender, Recipe

T = TypeVar("T")

COMPARED = ["plug-in", "quantile only", "recipe, λ = 0", "recipe, λ = 1", "committee"]
LOSSES = {
    "tilted 0.2": "loss={name: tilted, level: 0.2}",
    "tilted 0.5": "loss={name: tilted, level: 0.5}",
    "tilted 0.8": "loss={name: tilted, level: 0.8}",
    "squared": "loss={name: squared}",
}


@dataclass(frozen=True)
class Case:
    """A contender on an example, whose config is overridden as by ``--set``."""

    contender: Contender
    labels: Mapping[str, object]
    overrides: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.labels.items())


@dataclass(frozen=True)
class Bench:
    pool: Pool
    out: Path
    data: Path | None
    quick: bool

    @property
    def work(self) -> Work:
        return Output(Location.of(self.out)).work

    def choose(self, *, full: T, quick: T) -> T:
        return quick if self.quick else full

    def recipe(self, *prior_weights: float) -> Recipe:
        return Recipe(prior_weights, n_steps=self.choose(full=20_000, quick=500))

    def example(self, name: str, table: pd.DataFrame | None = None) -> Path:
        """Lay out an example, with ``table`` if it comes with none, and return its config."""
        folder, files = self.out / HOME / "examples" / name, example_files(name)
        if table is not None:
            files[f"{name}.parquet"] = table.to_parquet(index=False)
        for file, content in files.items():
            Location.of(folder / file).write_bytes(content)
        return folder / "config.yaml"

    def sweep(self, config: Path, cases: Sequence[Case]) -> pd.DataFrame:
        """Return a row for each method of each case: its labels, test risk and decisions' place.

        The rows also go to ``<example>-runs.csv``, as the panels show only means.
        """
        with stage("Read and check the tables"):
            settings = [(*case.overrides, *case.contender.settings) for case in cases]
            distinct = {each: self._stage(config, each) for each in dict.fromkeys(settings)}
        fits = self._fit(distinct)
        futures = (
            self.pool.submit(sweeps.measure, case.contender, distinct[key], fits[key], str(case))
            for case, key in zip(cases, settings, strict=True)
        )
        measured = self.pool.gather("Decide and measure", futures, len(cases))
        results = pd.DataFrame(
            {**case.labels, **each.labels, "risk": each.risk, "decisions": each.decisions}
            for case, answers in zip(cases, measured, strict=True)
            for each in answers
        )
        runs = results.drop(columns="decisions").to_csv(index=False, float_format="%.6g")
        Location.of(self.out / f"{config.parent.name}-runs.csv").write_bytes(runs.encode())
        return results

    def _stage(self, path: Path, overrides: tuple[str, ...]) -> Staged:
        fewer_refits = ["resampling.count=3"] * self.quick
        config = read_config(Config, path, [*overrides, *fewer_refits])
        return stage_job(partial(bind, config), self.work)

    def _fit(self, jobs: Mapping[T, Staged]) -> dict[T, list[Fitted]]:
        """Give the jobs of one model and seed to one task, as they have fits in common."""
        groups = defaultdict[str, list[T]](list)
        for key, staged in jobs.items():
            job = staged.read_job()
            groups[content_key(job.model, job.seed)].append(key)
        first = next(iter(jobs.values()))
        self.pool.gather("Prepare the model", [self.pool.submit(training.prepare_model, first)])
        futures = (
            self.pool.submit(sweeps.fit_jobs, [jobs[key] for key in keys], f"model {number}")
            for number, keys in enumerate(groups.values(), start=1)
        )
        shared = self.pool.gather("Fit", futures, len(groups))
        return {
            key: fits
            for keys, each in zip(groups.values(), shared, strict=True)
            for key, fits in zip(keys, each.fits, strict=True)
        }
