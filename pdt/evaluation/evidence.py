"""Rows with known outcomes, on which decisions are learned and judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.constraints import BY_THE_MODEL, Feasible, Rounding
from pdt.decisions.losses import Loss
from pdt.decisions.minimise import minimise
from pdt.decisions.summary import Summary, stack

LEAST_SPREAD = 0.05  # of the typical one


@dataclass(frozen=True)
class Evidence:
    """What a fit predicted for some rows, and what happened.

    ``groups`` labels rows that depend on each other, in the table's order or in that of time. An
    independent row has its own label. A ``censored`` outcome is only a lower bound.
    """

    summary: Summary
    outcomes: Array
    censored: Mask
    groups: Indices
    loss: Loss
    feasible: Feasible

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: slice | Indices | Mask) -> Evidence:
        arrays = self.summary[rows], self.outcomes[rows], self.censored[rows], self.groups[rows]
        return Evidence(*arrays, self.loss, self.feasible)

    @property
    def usable(self) -> Mask:
        return self.summary.usable & ~np.isnan(self.outcomes)

    @cached_property
    def clusters(self) -> Indices:
        """The groups, numbered from zero with no gaps."""
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max(initial=-1)) + 1

    @cached_property
    def least_spread(self) -> float:
        """What is added to each spread, so that a forecast of one sure value has a scale too."""
        spread = self.summary.spread
        spread = spread[spread > 1e-9 * self.outcomes.std()]
        return LEAST_SPREAD * (
            float(np.median(spread) if len(spread) else self.outcomes.std()) or 1
        )

    @property
    def scales(self) -> Array:
        return self.summary.spread + self.least_spread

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
        best = np.array([self.best_multiple(np.zeros(len(self)), np.ones(len(self)))])
        options = np.concatenate(self.feasible.neighbours(best))
        return float(options[self.losses(np.tile(options, (len(self), 1))).sum(axis=0).argmin()])


def pool(parts: Sequence[Evidence]) -> Evidence:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("outcomes", "censored", "groups")
    }
    return replace(parts[0], summary=stack([part.summary for part in parts]), **arrays)
