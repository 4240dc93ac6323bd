"""Rows with known outcomes, on which decisions are learned and judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.constraints import BY_THE_MODEL, Feasible, Rounding
from pdt.decisions.losses import Loss
from pdt.decisions.minimise import minimise
from pdt.decisions.summary import Summary, stack

WILD_RANGES = 10


@dataclass(frozen=True)
class Evidence:
    """``groups`` labels rows that depend on each other. An independent row has its own label."""

    summary: Summary
    outcomes: Array
    groups: Indices
    loss: Loss
    feasible: Feasible

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: slice | Indices | Mask) -> Evidence:
        return Evidence(
            self.summary[rows], self.outcomes[rows], self.groups[rows], self.loss, self.feasible
        )

    @cached_property
    def clusters(self) -> Indices:
        """The groups, numbered from zero with no gaps."""
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max(initial=-1)) + 1

    @cached_property
    def plug_in(self) -> Array:
        """The model's own feasible decisions."""
        return self.choose(self.summary.plug_in)

    def choose(self, decisions: Array, rounding: Rounding = BY_THE_MODEL) -> Array:
        return self.feasible.choose(decisions, self.summary, self.loss, rounding)

    def losses(self, decisions: Array) -> Array:
        """Return the losses of decisions (n_rows,) or (n_rows, k); infinite where undefined."""
        priced = self.loss.for_rows(self.summary.costs)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = priced(self.outcomes[:, None], decisions.reshape(len(self), -1))
        return np.where(np.isnan(losses), np.inf, losses).reshape(decisions.shape)

    def best_multiple(self, base: Array, scale: Array) -> float:
        """Return the m for which the decisions ``base + m * scale`` have the least risk."""
        guesses = np.sort((self.outcomes - base) / scale)[None]
        return float(minimise(lambda m: self.losses(base + m * scale).mean()[None], guesses)[0])

    def best_constant(self) -> float:
        """Return the one feasible decision with the least risk on these rows."""
        best, step = self.best_multiple(np.zeros(len(self)), np.ones(len(self))), self.feasible.step
        options = [best] if step is None else step * (np.floor(best / step) + np.arange(2))
        options = self.feasible.clip(np.asarray(options))
        return float(options[self.losses(np.tile(options, (len(self), 1))).sum(axis=0).argmin()])

    def wild(self) -> Mask:
        """Mark the rows that would drown all the others: a wild predictive, or a mistyped outcome.

        An outcome is not wild if the row's own predictive allows for it, however rare it is.
        """
        summary = self.summary
        lowest, highest = summary.quantiles[:, 0], summary.quantiles[:, -1]
        surprise = np.maximum(lowest - self.outcomes, self.outcomes - highest)
        unforeseen = surprise > WILD_RANGES * (highest - lowest)
        typical = float(np.median(summary.spread))
        return np.asarray(
            _far_out(summary.location, typical)
            | _far_out(summary.plug_in, typical)
            | _far_out(summary.spread, typical)
            | (_far_out(self.outcomes, typical) & unforeseen)
        )


def pool(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(
        stack([part.summary for part in parts]),
        np.concatenate([part.outcomes for part in parts]),
        np.concatenate([part.groups for part in parts]),
        parts[0].loss,
        parts[0].feasible,
    )


def central_range(values: Array) -> tuple[float, float]:
    """Return the 1st and 99th percentiles, rounded inwards so that one outlier cannot move them."""
    low, high = (
        np.quantile(values, 0.01, method="higher"),
        np.quantile(values, 0.99, method="lower"),
    )
    return float(min(low, high)), float(max(low, high))


def robust_scale(values: Array) -> float:
    """Return the standard deviation of values clipped to their central range."""
    return float(np.clip(values, *central_range(values)).std())


def _far_out(values: Array, least_range: float) -> Mask:
    low, high = central_range(values)
    reach = WILD_RANGES * max(high - low, least_range)
    if reach == 0 or len(values) < 10:
        return np.zeros(len(values), dtype=bool)
    return (values < low - reach) | (values > high + reach)
