"""The tasks of a sweep. Each runs several steps of the training flow, which are brief here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.correctors.priors import bootstrap_prior
from pdt.decisions.rule import MAIN
from pdt.decisions.summary import Summary, summarise
from pdt.learning.screening import complete
from pdt.pipeline import steps
from pdt.pipeline.grading import best_constant
from pdt.pipeline.job import GROUP, Job, costs_in, evidence_in
from pdt.pipeline.steps import Fitted, Predicted, Staged
from pdt.randomness import Purpose, derive_seed, stream
from pdt.reproduction.recipe import fewer_draws, sweep_networks
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import content_key
from pdt.tables.cells import numbers
from pdt_tasks.policy import step


@dataclass(frozen=True)
class Answer:
    """One method's decisions for the test rows. ``labels`` tell it from the others of its task."""

    labels: dict[str, object]
    decisions: Array


@dataclass(frozen=True)
class Measured:
    labels: dict[str, object]
    risk: float
    decisions: Location


class Contender(ABC):
    """A way of deciding. ``settings`` are the overrides that it needs in the config."""

    settings: tuple[str, ...] = ("method=paper",)  # which needs no refits

    @abstractmethod
    def decide(self, staged: Staged, fits: list[Fitted], rows: pd.DataFrame) -> list[Answer]: ...


class BestConstant(Contender):
    def decide(self, staged: Staged, fits: list[Fitted], rows: pd.DataFrame) -> list[Answer]:
        constant = best_constant(staged.read_job(), staged.read_training())
        return [Answer({"method": "best constant"}, np.full(len(rows), constant))]


@dataclass(frozen=True)
class PlugIn(Contender):
    name: str = "plug-in"

    def decide(self, staged: Staged, fits: list[Fitted], rows: pd.DataFrame) -> list[Answer]:
        posterior = fits[MAIN].read().posterior
        summary = staged.read_job().observe(posterior, MAIN, rows).summary
        return [Answer({"method": self.name}, summary.plug_in)]


@dataclass(frozen=True)
class AsRun(Contender):
    """Decides as ``pdt run`` does."""

    name: str = "committee"
    settings: tuple[str, ...] = ("method=committee",)

    def decide(self, staged: Staged, fits: list[Fitted], rows: pd.DataFrame) -> list[Answer]:
        trained = steps.train_correctors(staged, _predictions(staged, fits), "cpu")
        decided = saved.load(trained.run).decide(rows.drop(columns=GROUP))
        return [Answer({"method": self.name}, decided["decision"].to_numpy())]


QUANTILE_ONLY = AsRun("quantile only", ("method=quantile",))


@dataclass(frozen=True)
class Recipe(Contender):
    """The paper's network under the bootstrap prior, at each λ, on S draws and B quantiles."""

    prior_weights: tuple[float, ...]
    n_steps: int
    n_draws: int = 1000
    n_quantiles: int = 20
    settings: tuple[str, ...] = (
        "method=paper",
        "prior.kind=bootstrap",
        "resampling.scheme=bootstrap",
    )

    def decide(self, staged: Staged, fits: list[Fitted], rows: pd.DataFrame) -> list[Answer]:
        job, seen = staged.read_job(), staged.read_training()
        seen_summary = self._summarise(job, fits[MAIN], seen)
        observed = evidence_in(seen, seen_summary, job.columns, job.loss, job.feasible)
        evidence, _ = complete(observed, job.seed)
        refits = _predictions(staged, fits[1:])
        prior = bootstrap_prior([each.read()[0].summary.plug_in for each in refits])
        sweep = self.prior_weights, self.n_steps, job.seed
        arrays = seen_summary.inner, evidence.outcomes, prior.centre, prior.scale
        key = content_key(arrays, job.loss, sweep)
        place = staged.work.once("networks", key, lambda: sweep_networks(evidence, prior, *sweep))
        summary = self._summarise(job, fits[MAIN], rows)
        return [
            Answer(
                {
                    "method": f"recipe, λ = {weight:g}",
                    "λ": weight,
                    "training risk": evidence.losses(network(seen_summary, job.loss)).mean(),
                },
                network(summary, job.loss),
            )
            for weight, network in zip(self.prior_weights, saved.load(place), strict=True)
        ]

    def _summarise(self, job: Job, main: Fitted, rows: pd.DataFrame) -> Summary:
        seed = derive_seed(job.seed, Purpose.PREDICT, MAIN)
        blocks = job.model.predict(main.read().posterior, rows, seed)
        rng = stream(job.seed, Purpose.SUBSAMPLE, len(rows))
        thinned = (fewer_draws(draws, self.n_draws, rng) for draws in blocks)
        return summarise(thinned, job.loss, costs_in(rows, job.loss), self.n_quantiles)


@dataclass(frozen=True)
class SharedFits:
    """For each of several jobs, its fits."""

    fits: list[list[Fitted]]
    reused: bool


@step("Fit for a sweep", "Fit {name}", retries=1)
def fit_jobs(jobs: Sequence[Staged], name: str) -> SharedFits:
    """Fit jobs in turn, so that a fit which they have in common is made once."""
    fits = [[_fit(staged, index) for index in staged.read_job().fits] for staged in jobs]
    return SharedFits(fits, all(fitted.reused for each in fits for fitted in each))


@step("Decide and measure", "Measure {name}", retries=1)
def measure(contender: Contender, staged: Staged, fits: list[Fitted], name: str) -> list[Measured]:
    job = staged.read_job()
    rows = staged.read_deciding()
    outcomes = numbers(rows, job.columns.outcome)
    return [
        Measured(
            answer.labels,
            float(job.loss(outcomes, answer.decisions).mean()),
            staged.work.put("decisions", answer.decisions),
        )
        for answer in contender.decide(staged, fits, rows)
    ]


def _fit(staged: Staged, index: int) -> Fitted:
    return steps.fit_model(staged, steps.draw_resample(staged, index), index)


def _predictions(staged: Staged, fits: list[Fitted]) -> list[Predicted]:
    return [steps.predict_rows(staged, each, each.index) for each in fits]
