"""A training job: the columns, the model, the loss, and the scheme that learns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import Loss
from pdt.decisions.restricted import restrict
from pdt.decisions.rule import MAIN
from pdt.decisions.summary import Summary, summarise
from pdt.evaluation.evidence import Evidence
from pdt.learning.backtests import Backtests
from pdt.learning.committee import Committee
from pdt.learning.learner import Learner
from pdt.learning.one_fit import InSample, OneFit
from pdt.learning.resampling import Resampling
from pdt.learning.scheme import Scheme
from pdt.models.inputs import without
from pdt.models.protocol import Fit, Model, Posterior
from pdt.models.stored import StoredDraws
from pdt.pipeline.items import with_items
from pdt.randomness import Purpose, derive_seed
from pdt.tables.cells import flags, numbers
from pdt.tables.columns import Columns

GROUP = "__pdt_group__"  # the column that numbers a row's cluster, in order of time if dated
DRAWS_IN_THE_TAIL = 20
FEWEST_MEMBER_DRAWS = 200


@dataclass(frozen=True)
class Job:
    """A config bound to its table, with the user's code. Workers need nothing else."""

    columns: Columns
    model: Model
    loss: Loss
    feasible: Feasible
    resampling: Resampling
    learner: Learner
    prior: Literal["plug_in", "bootstrap"]
    member_draws: int
    n_quantiles: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss", restrict(self.loss, self.feasible))

    @property
    def seed(self) -> int:
        return self.learner.seed

    @property
    def scheme(self) -> Scheme:
        if isinstance(self.model, StoredDraws):
            return OneFit(self.learner)
        if self.learner.method != "committee":
            return InSample(self.learner, self.resampling, bootstraps=self.prior == "bootstrap")
        kind = Backtests if self.resampling.scheme == "time" else Committee
        return kind(self.learner, self.resampling)

    @property
    def fits(self) -> range:
        return range(1 + self.scheme.n_refits)

    def fit_seed(self, fit: int, attempt: int = 0) -> int:
        return derive_seed(self.seed, Purpose.FIT, fit, attempt)

    def posterior(self, fitted: Fit, fit: int) -> Posterior:
        """Return a fit's draws. Refits that decide share about as many as the main fit has."""
        if fit == MAIN or not self.scheme.refits_decide:
            return fitted.posterior
        return self.model.thin(fitted.posterior, self.member_draws)

    def observe(self, posterior: Posterior, fit: int, rows: pd.DataFrame) -> Evidence:
        summary = predict(self.model, posterior, fit, rows, self.loss, self.n_quantiles, self.seed)
        summary = with_items(summary, rows, self.columns)
        return evidence_in(rows, summary, self.columns, self.loss, self.feasible)


def predict(
    model: Model,
    posterior: Posterior,
    fit: int,
    rows: pd.DataFrame,
    loss: Loss,
    n_quantiles: int,
    seed: int,
) -> Summary:
    """Sample one fit's predictive for usable ``rows``, and reduce it block by block."""
    blocks = model.predict(
        posterior, without(rows, (GROUP,)), derive_seed(seed, Purpose.PREDICT, fit)
    )
    # The main fit gives the plug-in column, which users may compare with their own.
    return summarise(blocks, loss, costs_in(rows, loss), n_quantiles, exact=fit == MAIN)


def costs_in(rows: pd.DataFrame, loss: Loss) -> Array:
    """Return the costs that differ by row, (n_rows, n_cost_columns)."""
    columns = [numbers(rows, name) for name in loss.cost_columns]
    return np.column_stack(columns) if columns else np.zeros((len(rows), 0))


def evidence_in(
    rows: pd.DataFrame, summary: Summary, columns: Columns, loss: Loss, feasible: Feasible
) -> Evidence:
    censored = flags(rows, columns.censored) if columns.censored else np.zeros(len(rows), bool)
    outcomes = numbers(rows, columns.outcome)
    return Evidence(summary, outcomes, censored, rows[GROUP].to_numpy(), loss, feasible)


def default_member_draws(n_draws: int, n_refits: int, levels: Array) -> int:
    """Share S among the refits, but leave each enough to place the farthest quantile."""
    tail = float(np.min(np.minimum(levels, 1 - levels), initial=0.5))
    return min(
        n_draws, max(n_draws // n_refits, FEWEST_MEMBER_DRAWS, round(DRAWS_IN_THE_TAIL / tail))
    )
