"""What a corrector sees of a row, in units that do not depend on those of the outcome.

A row has three *coordinates*: its location, its log spread and the log odds of its cost ratio.
The *basis* has a constant, a line in each coordinate, three measures of shape, and a series of
ever faster waves along each coordinate, from which curves are built.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import central_range, robust_scale

N_WAVES = {"location": 40, "spread": 8, "odds": 3}
COLUMNS = (
    ["constant", "location", "spread", "odds", "shape", "shape", "shape"]
    + [f"{name} wave" for name, count in N_WAVES.items() for _ in range(count)]
)  # fmt: skip
N_LINEAR = 7
FREQUENCIES = np.concatenate([np.ones(N_LINEAR), *(np.arange(1, n + 1) for n in N_WAVES.values())])
N_KNOTS = 97
WAVES = np.sqrt(2) * np.cos(
    np.pi * np.outer(np.linspace(0, 1, N_KNOTS), np.arange(1, max(N_WAVES.values()) + 1))
)
RANK_SHARE = 0.4
# Variation below this, in log spread or in units of spread, is mostly Monte Carlo noise.
NOISE_FLOOR = 0.15


@dataclass(frozen=True)
class Rows:
    """Rows in a corrector's terms. Those beyond the training range are moved to its edge."""

    linear: Array  # (N_LINEAR, n_rows)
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

    @classmethod
    def of(cls, summary: Summary, loss: Loss, unit: float) -> Features:
        """Measure the training rows. ``unit`` is the size of a typical error."""
        spreads = summary.spread[summary.spread > 1e-9 * unit]
        typical = float(np.median(spreads)) if len(spreads) else unit
        raw = _measure(summary, loss, typical / 20)
        floor = NOISE_FLOOR * np.array([min(typical, unit), 1, 1, 1, 1, 1])
        scale = np.array([robust_scale(column) for column in raw])
        ranks = np.linspace(0, 1, 13)
        knots = np.quantile(raw[:3], ranks, axis=1).T
        span = knots[:, -1] - knots[:, 0]
        # Positions blend ranks and values, for detail where rows are dense and some in the tails.
        values = (knots - knots[:, :1]) / np.where(span > 0, span, 1)[:, None]
        mid_ranks = np.array([[ranks[row == knot].mean() for knot in row] for row in knots])
        width = np.maximum(span, [min(typical, unit), np.log(4), 1])
        margin = width * np.maximum([0.1, 0.5, 0.1], 5 / len(summary))
        return cls(
            least_spread=typical / 20,
            spread_cap=central_range(raw[1])[1],
            centre=np.median(raw, axis=1),
            scale=np.maximum(scale, floor),
            amplitude=np.minimum(scale / floor, 1)[:3] ** 2,
            knots=knots,
            places=RANK_SHARE * mid_ranks + (1 - RANK_SHARE) * values,
            low=knots[:, 0] - margin,
            high=knots[:, -1] + margin,
            width=width,
        )

    def rows(self, summary: Summary, loss: Loss) -> Rows:
        raw = _measure(summary, loss, self.least_spread)
        inside = raw[:3].clip(self.low[:, None], self.high[:, None])
        beyond = raw[:3] - inside
        raw[:3] = inside
        linear = np.full((N_LINEAR, len(summary)), 1.0, like=raw)
        np.divide(raw - self.centre[:, None], self.scale[:, None], out=linear[1:])
        linear[4:].clip(-4, 4, out=linear[4:])
        return Rows(
            linear=linear,
            positions=np.stack(
                [np.interp(inside[i], self.knots[i], self.places[i]) for i in range(3)]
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
        """Return ``basis(rows) @ weights``, folding each series of waves into one table first."""
        total: Array = rows.linear.T @ weights[:N_LINEAR]
        for name, amplitude, position in zip(N_WAVES, self.amplitude, rows.positions, strict=True):
            if amplitude > 0:
                series = weights[np.array(COLUMNS) == f"{name} wave"]
                table = np.asarray(WAVES[:, : len(series)] @ (amplitude * series), like=total)
                knot = position * (N_KNOTS - 1)
                left = np.minimum(knot.astype(np.intp), N_KNOTS - 2)
                rise = (table[1:] - table[:-1]).take(left, axis=0)
                rise *= (knot - left)[:, None]
                total += rise
                total += table.take(left, axis=0)
        return total


def network_inputs(rows: Rows, features: Features) -> Array:
    """Return the networks' inputs, (n_rows, 8): two positions, the lines and the shapes."""
    positions = 3.5 * (rows.positions[:2] - 0.5) * features.amplitude[:2, None]
    return np.vstack([positions, rows.linear[1:].clip(-4, 4)]).astype(np.float32).T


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
