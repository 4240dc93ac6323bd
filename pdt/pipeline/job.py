"""A training job: the columns, the model, the loss, and which rows each fit sees and predicts."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import Loss
from pdt.decisions.rule import MAIN
from pdt.decisions.summary import Summary, summarise
from pdt.learning.learner import MAX_ROWS, Learner
from pdt.learning.resampling import Resample, Resampling
from pdt.models.inputs import without
from pdt.models.protocol import Fit, Model, Posterior
from pdt.models.stan.model import StanModel
from pdt.models.stored import StoredDraws
from pdt.randomness import Purpose, at_most, derive_seed, stream
from pdt.tables.cells import flags, numbers
from pdt.tables.columns import Columns
from pdt.tables.levels import level_names

GROUP = "__pdt_group__"  # the column that numbers a row's cluster, in order of time if dated
N_PROBE_ROWS = 2000
DRAWS_IN_THE_TAIL = 20
FEWEST_MEMBER_DRAWS = 200


@dataclass(frozen=True)
class Observed:
    """What one fit predicted for some rows, and what happened."""

    summary: Summary
    outcomes: Array
    censored: Mask
    groups: Indices


@dataclass(frozen=True)
class Study:
    """Fits are numbered: 0 is the main fit on all training rows, and 1 to L are the refits."""

    columns: Columns
    model: Model
    loss: Loss
    feasible: Feasible
    resampling: Resampling
    learner: Learner
    prior: Literal["plug_in", "bootstrap"]
    member_draws: int
    n_quantiles: int

    @property
    def seed(self) -> int:
        return self.learner.seed

    @property
    def has_stored_draws(self) -> bool:
        return isinstance(self.model, StoredDraws)

    @property
    def has_committee(self) -> bool:
        return self.learner.method == "committee" and not self.has_stored_draws

    @property
    def has_backtests(self) -> bool:
        return self.has_committee and self.resampling.scheme == "time"

    @property
    def fits(self) -> range:
        needs_refits = self.has_committee or self.prior == "bootstrap"
        return range(1 + needs_refits * self.resampling.count)

    def resample(self, groups: Indices, fit: int) -> Resample:
        """Return the training rows that a fit sees, and those that its corrector learns from."""
        everything = np.arange(len(groups))
        if fit == MAIN:
            resample = Resample(everything, everything[:0])
        else:
            clusters = np.unique(groups, return_inverse=True)[1]
            resample = self.resampling.draw(clusters, fit - 1, self.seed)
        if not self.has_committee:
            sample = at_most(MAX_ROWS, len(groups), stream(self.seed, Purpose.SUBSAMPLE))
            return Resample(resample.seen, sample)
        share, rng = MAX_ROWS // self.resampling.count, stream(self.seed, Purpose.SUBSAMPLE, fit)
        sample = at_most(share, len(resample.held_out), rng)
        return Resample(resample.seen, resample.held_out[sample])

    def probe_rows(self, groups: Indices) -> Indices:
        """Return the training rows on which all fits are compared with each other."""
        rows = np.arange(len(groups))
        if self.has_backtests:
            rows = self.resample(groups, self.resampling.count).held_out
        return rows[at_most(N_PROBE_ROWS, len(rows), stream(self.seed, Purpose.SUBSAMPLE))]

    def fit_seed(self, fit: int, attempt: int = 0) -> int:
        return derive_seed(self.seed, Purpose.FIT, fit, attempt)

    def fit_inputs(self, rows: pd.DataFrame) -> tuple[Model, pd.DataFrame]:
        """Return as much of the model and of the rows as a fit can depend on."""
        model = self.model
        if not isinstance(model, StanModel):
            return model, rows[[]] if self.has_stored_draws else rows.drop(columns=GROUP)
        read = model.inputs.columns_read(by_hidden_inputs=True)
        used = rows.drop(columns=GROUP) if read is None else rows[[*read, *self.columns.hidden]]
        return replace(model, function=None), used

    def posterior(self, fitted: Fit, fit: int) -> Posterior:
        """Return a fit's draws. A committee's members share about as many as the main fit has."""
        is_member = fit != MAIN and self.has_committee and not self.has_backtests
        posterior = fitted.posterior
        return self.model.thin(posterior, self.member_draws) if is_member else posterior

    def observe(self, posterior: Posterior, fit: int, rows: pd.DataFrame) -> Observed:
        summary = predict(self.model, posterior, fit, rows, self.loss, self.n_quantiles, self.seed)
        return observed(self.columns, with_items(summary, rows, self.columns), rows)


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


def with_items(summary: Summary, rows: pd.DataFrame, columns: Columns) -> Summary:
    """Number the items by a hash of their text, which is the same in every file and format."""
    if not columns.items:
        return summary
    names = pd.DataFrame({name: level_names(rows[name]) for name in columns.items})
    return replace(summary, items=pd.util.hash_pandas_object(names, index=False).to_numpy())


def costs_in(rows: pd.DataFrame, loss: Loss) -> Array:
    """Return the costs that differ by row, (n_rows, n_cost_columns)."""
    columns = [numbers(rows, name) for name in loss.cost_columns]
    return np.column_stack(columns) if columns else np.zeros((len(rows), 0))


def observed(columns: Columns, summary: Summary, rows: pd.DataFrame) -> Observed:
    censored = (
        flags(rows, columns.censored) if columns.censored else np.zeros(len(rows), dtype=bool)
    )
    return Observed(summary, numbers(rows, columns.outcome), censored, rows[GROUP].to_numpy())


def default_member_draws(n_draws: int, n_refits: int, levels: Array) -> int:
    """Share S among the refits, but leave each enough to place the farthest quantile."""
    tail = float(np.min(np.minimum(levels, 1 - levels), initial=0.5))
    return min(
        n_draws, max(n_draws // n_refits, FEWEST_MEMBER_DRAWS, round(DRAWS_IN_THE_TAIL / tail))
    )
