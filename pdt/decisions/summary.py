"""Each row's predictive distribution, reduced to its quantiles and its plug-in decision."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from pdt.arrays import Array, Indices, Mask, to_numpy
from pdt.decisions.losses import Loss
from pdt.errors import InputError
from pdt.forecasts.sorting import read_off, sort_blocks

# Levels beyond the paper's B, as fractions of the lowest one. Correctors do not see them; they
# serve pack sizes, censored outcomes and the calibration plot.
TAILS = np.array([0.02, 0.1, 0.25, 0.5])
MIN_USABLE_SHARE = 0.1
MAX_QUANTILES = 200
AMPLE_DRAWS = 400


def levels_of(n_quantiles: int) -> Array:
    """Return the paper's levels b / (B + 1), with both tails added."""
    tails = TAILS / (n_quantiles + 1)
    inner = np.arange(1, n_quantiles + 1) / (n_quantiles + 1)
    return np.concatenate([tails, inner, 1 - tails[::-1]])


@dataclass(frozen=True)
class Summary:
    """Rows come first in every array. A row that cannot be decided holds NaN.

    ``items`` has one number for all the rows of an item, such as a product in a store.
    """

    quantiles: Array
    plug_in: Array
    costs: Array
    n_finite: Indices
    n_draws: int
    items: Array

    def __len__(self) -> int:
        return len(self.plug_in)

    def __getitem__(self, rows: slice | Indices | Mask) -> Summary:
        arrays = (self.quantiles, self.plug_in, self.costs, self.n_finite)
        quantiles, plug_in, costs, n_finite = (array[rows] for array in arrays)
        return Summary(quantiles, plug_in, costs, n_finite, self.n_draws, self.items[rows])

    def on_host(self) -> Summary:
        return replace(self, quantiles=to_numpy(self.quantiles), plug_in=to_numpy(self.plug_in))

    @property
    def inner(self) -> Array:
        """The paper's B quantiles."""
        return self.quantiles[:, len(TAILS) : -len(TAILS)]

    @property
    def levels(self) -> Array:
        return levels_of(self.inner.shape[1])

    @property
    def masses(self) -> Array:
        """The probability that each quantile stands for."""
        levels = self.levels
        return np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])

    @property
    def usable(self) -> Mask:
        return np.isfinite(self.plug_in)

    @cached_property
    def location(self) -> Array:
        return cast(Array, self.inner.mean(axis=1))

    @cached_property
    def deviations(self) -> Array:
        """The inner quantiles, measured from the location."""
        return self.inner - self.location[:, None]

    @cached_property
    def spread(self) -> Array:
        """A scale from the second L-moment: about the standard deviation, for a Gaussian."""
        contrast = np.linspace(-2.2, 2.2, self.inner.shape[1]) / self.inner.shape[1]
        return cast(Array, np.maximum(self.deviations @ contrast, 0))

    def level_of(self, values: Array, *, side: str = "right") -> Array:
        """Return each row's probability below its value; on the right side, a tie counts too."""
        quantiles, levels, rows = self.quantiles, self.levels, np.arange(len(self))
        below = quantiles <= values[:, None] if side == "right" else quantiles < values[:, None]
        count = below.sum(axis=1)
        left = np.clip(count - 1, 0, len(levels) - 2)
        low, high = quantiles[rows, left], quantiles[rows, left + 1]
        share = (values - low) / np.where(high > low, high - low, 1)
        between = levels[left] + share * np.diff(levels)[left]
        return np.select([count == 0, count == len(levels)], [0.0, 1.0], between)

    def at_level(self, level: Array) -> Array:
        """Return each row's quantile at its own level, (n_rows,)."""
        levels = self.levels
        position = np.interp(level, levels, np.linspace(0, 1, len(levels)))
        return read_off(self.quantiles, position[:, None])[:, 0]


def summarise(
    blocks: Iterable[Array], loss: Loss, costs: Array, n_quantiles: int, *, exact: bool = True
) -> Summary:
    """Summarise consecutive blocks of draws (n_block_rows, n_draws), holding one at a time.

    ``costs`` has a row for each row of draws, and the columns of ``loss.cost_columns``.
    """
    levels, blocks = levels_of(n_quantiles), iter(blocks)
    first = next(blocks, np.zeros((0, 1)))  # the summary is made on the device of the draws
    quantiles = np.full((len(levels), len(costs)), np.nan, like=first).T  # they are used by column
    plug_in = np.full((len(costs),), np.nan, like=first)
    n_finite = np.zeros(len(costs), dtype=np.intp)
    priced = valid_costs(costs)
    stand_ins = np.where(priced[:, None], costs, 1.0)
    start = n_draws = 0
    for draws in chain([first], blocks):
        block, n_draws = slice(start, start + len(draws)), draws.shape[1]
        for part in sort_blocks(draws, exact=exact):
            quantiles[block][part.rows] = read_off(part.draws, levels)
            priced_loss = loss.for_rows(stand_ins[block][part.rows])
            plug_in[block][part.rows] = priced_loss.optimum(part.draws)
            n_finite[block][part.rows] = part.draws.shape[1]
        start = block.stop
    plug_in[~priced | (n_finite < max(2, MIN_USABLE_SHARE * n_draws))] = np.nan
    return Summary(
        quantiles, plug_in, costs, n_finite, n_draws, np.zeros(len(costs), dtype=np.uint64)
    )


def check_quantile_count(n_quantiles: int) -> None:
    if not 2 <= n_quantiles <= MAX_QUANTILES:
        raise InputError(f"use from 2 to {MAX_QUANTILES} quantiles, not {n_quantiles}")


def check_draw_count(n_draws: int, *, trained_with: int) -> None:
    """Refuse draws whose quantiles are much noisier than those that a corrector learned from."""
    needed = min(trained_with, AMPLE_DRAWS) // 2
    if n_draws < needed:
        raise InputError(
            f"the decision maker was trained on {trained_with:,} draws a row and needs at least "
            f"{needed}, but got {n_draws}; check draw_axis, or train it again with so few"
        )


def valid_costs(costs: Array) -> Mask:
    return np.asarray((np.isfinite(costs) & (costs > 0)).all(axis=1))


def stack(summaries: Sequence[Summary]) -> Summary:
    """Put the rows of several summaries one after another."""
    return Summary(
        np.concatenate([summary.quantiles for summary in summaries]),
        np.concatenate([summary.plug_in for summary in summaries]),
        np.concatenate([summary.costs for summary in summaries]),
        np.concatenate([summary.n_finite for summary in summaries]),
        max(summary.n_draws for summary in summaries),
        np.concatenate([summary.items for summary in summaries]),
    )


def average(summaries: Sequence[Summary]) -> Summary:
    """Average, quantile by quantile, what the fits that can predict a row say about it."""
    first = summaries[0]
    if len(summaries) == 1:
        return first
    quantiles, plug_in, count = np.zeros_like(first.quantiles), *np.zeros((2, len(first)))
    for summary in summaries:
        usable = summary.usable
        np.add(quantiles, summary.quantiles, out=quantiles, where=usable[:, None])
        np.add(plug_in, summary.plug_in, out=plug_in, where=usable)
        count += usable
    count[count == 0] = np.nan
    return replace(first, quantiles=quantiles / count[:, None], plug_in=plug_in / count)
