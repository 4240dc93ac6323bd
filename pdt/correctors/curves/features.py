"""What a corrector sees of a row, in units that do not depend on those of the outcome.

A row has three *coordinates*: its location, its log spread and the log odds of its cost ratio.
The *basis* has a constant, a line in each coordinate, three measures of shape, and a cosine series
along each coordinate, from which curves are built.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import LEAST_SPREAD, Evidence
from pdt.evaluation.robust import central_range, robust_scale

N_COSINES = {"location": 40, "spread": 8, "odds": 3}
LINEAR = ("constant", "location", "spread", "odds", "shape", "shape", "shape")
COLUMNS = (*LINEAR, *(f"{name} cosine" for name, n in N_COSINES.items() for _ in range(n)))
FREQUENCIES = np.concatenate(
    [np.ones(len(LINEAR)), *(1 + np.arange(n) for n in N_COSINES.values())]
)
N_COORDINATES = len(N_COSINES)
GRID_SIZE = 97  # positions at which a series is evaluated, to be interpolated between
RANK_SHARE = 0.4
# Variation below this, in log spread or in units of spread, is mostly Monte Carlo noise.
NOISE_FLOOR = 0.15


@dataclass(frozen=True)
class Rows:
    """Rows in a corrector's terms. Those beyond the training range are moved to its edge."""

    linear: Array  # (len(LINEAR), n_rows)
    positions: Array  # (3, n_rows): the coordinates, from 0 at the first knot to 1 at the last
    relative_spread: Array
    overshoot: Array  # how far the location was moved
    remoteness: Array  # 0 inside the range, 1 and more where the training rows say nothing


@dataclass(frozen=True)
class Features:
    """The scales of the training rows. Arrays run over the three coordinates, then the shapes."""

    least_spread: float
    spread_cap: float
    centre: Array
    scale: Array
    amplitude: Array
    knots: Array  # (3, n): coordinates, and ...
    places: Array  # ... their positions
    low: Array
    high: Array
    width: Array
    n_cosines: tuple[int, ...]
    grid_size: int

    @classmethod
    def of(cls, evidence: Evidence, unit: float) -> Features:
        """Measure the training rows. ``unit`` is the size of a typical error."""
        summary, typical = evidence.summary, evidence.least_spread / LEAST_SPREAD
        raw = _measure(summary, evidence.loss, evidence.least_spread)
        floor = NOISE_FLOOR * np.array([min(typical, unit), 1, 1, 1, 1, 1])
        scale = np.array([robust_scale(column) for column in raw])
        ranks = np.linspace(0, 1, 13)
        knots = np.quantile(raw[:N_COORDINATES], ranks, axis=1).T
        span = knots[:, -1] - knots[:, 0]
        # Positions blend ranks and values, for detail where rows are dense and some in the tails.
        values = (knots - knots[:, :1]) / np.where(span > 0, span, 1)[:, None]
        mid_ranks = np.array([[ranks[row == knot].mean() for knot in row] for row in knots])
        width = np.maximum(span, [min(typical, unit), np.log(4), 1])
        margin = width * np.maximum([0.1, 0.5, 0.1], 5 / len(summary))
        return cls(
            least_spread=evidence.least_spread,
            spread_cap=central_range(raw[1])[1],
            centre=np.median(raw, axis=1),
            scale=np.maximum(scale, floor),
            amplitude=np.minimum(scale / floor, 1)[:N_COORDINATES] ** 2,
            knots=knots,
            places=RANK_SHARE * mid_ranks + (1 - RANK_SHARE) * values,
            low=knots[:, 0] - margin,
            high=knots[:, -1] + margin,
            width=width,
            n_cosines=tuple(N_COSINES.values()),
            grid_size=GRID_SIZE,
        )

    def rows(self, summary: Summary, loss: Loss) -> Rows:
        raw = _measure(summary, loss, self.least_spread)
        inside = raw[:N_COORDINATES].clip(self.low[:, None], self.high[:, None])
        beyond = raw[:N_COORDINATES] - inside
        raw[:N_COORDINATES] = inside
        linear = np.full((len(LINEAR), len(summary)), 1.0, like=raw)
        np.divide(raw - self.centre[:, None], self.scale[:, None], out=linear[1:])
        shapes = linear[LINEAR.index("shape") :]
        shapes.clip(-4, 4, out=shapes)
        return Rows(
            linear=linear,
            positions=np.stack(
                [np.interp(*each) for each in zip(inside, self.knots, self.places, strict=True)]
            ),
            relative_spread=np.exp(np.minimum(inside[1], self.spread_cap) - self.centre[1]),
            overshoot=beyond[0],
            remoteness=(np.abs(beyond) / self.width[:, None]).max(axis=0),
        )

    def outside(self, summary: Summary) -> Mask:
        """Mark the rows whose location or spread lies beyond the training range."""
        location, spread = summary.location, np.log(summary.spread + self.least_spread)
        too_low = (location < self.low[0]) | (spread < self.low[1])
        return cast(Mask, too_low | (location > self.high[0]) | (spread > self.high[1]))

    def basis(self, rows: Rows) -> Array:
        """Return the basis, (n_rows, len(COLUMNS))."""
        return self.combine(rows, np.eye(len(COLUMNS)))

    def combine(self, rows: Rows, weights: Array) -> Array:
        """Return ``basis(rows) @ weights``, folding each cosine series into one table first."""
        linear, *all_series = np.split(weights, np.cumsum([len(LINEAR), *self.n_cosines[:-1]]))
        total: Array = rows.linear.T @ linear
        grid = np.linspace(0, np.pi, self.grid_size)
        for series, amplitude, position in zip(
            all_series, self.amplitude, rows.positions, strict=True
        ):
            if amplitude > 0:
                cosines = np.sqrt(2) * np.cos(np.outer(grid, 1 + np.arange(len(series))))
                table = np.asarray(cosines @ (amplitude * series), like=total)
                knot = position * (self.grid_size - 1)
                left = np.minimum(knot.astype(np.intp), self.grid_size - 2)
                rise = (table[1:] - table[:-1]).take(left, axis=0)
                rise *= (knot - left)[:, None]
                total += rise
                total += table.take(left, axis=0)
        return total


def _measure(summary: Summary, loss: Loss, least_spread: float) -> Array:
    """Return location, log spread, log odds, skewness, kurtosis and the plug-in's reach."""
    spread = summary.spread + least_spread
    grid = np.linspace(-1, 1, summary.inner.shape[1])
    legendre = np.column_stack([3 * grid**2 - 1, 5 * grid**3 - 3 * grid]) / len(grid)
    level = np.ravel(loss.for_rows(summary.costs).levels)
    return np.vstack(
        [
            summary.location,
            np.log(spread),
            np.broadcast_to(np.log(level / (1 - level)), len(summary)),
            2 * legendre.T @ summary.deviations.T / spread,
            (summary.plug_in - summary.location) / spread,
        ]
    )
