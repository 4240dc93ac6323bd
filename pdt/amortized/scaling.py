"""Summaries as a network needs them, whatever their units and tails."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from pdt.arrays import Array, Mask

KNOT_SCORES = np.linspace(-2.5, 2.5, 21)
OVERHANG = 1.0  # how far a standard score may lie beyond those of the simulations


@dataclass(frozen=True)
class ZScores:
    """Columns less their mean, over their deviation. A constant column becomes zero."""

    mean: Array
    deviation: Array
    low: Array
    high: Array

    @classmethod
    def learn(cls, columns: Array) -> Self:
        size = _size(columns)
        varies = columns.max(axis=0) > columns.min(axis=0)
        mean = np.where(varies, (columns / size).mean(axis=0) * size, columns[0])
        deviation = np.where(varies, (columns / size).std(axis=0) * size, 1.0)
        reach = OVERHANG * deviation * varies
        return cls(mean, deviation, columns.min(axis=0) - reach, columns.max(axis=0) + reach)

    def __call__(self, columns: Array) -> Array:
        scores = (np.clip(columns, self.low, self.high) - self.mean) / self.deviation
        return np.asarray(scores, dtype=np.float32)


@dataclass(frozen=True)
class NormalScores:
    """Each column's rank on a Gaussian scale, interpolated between ``knots``."""

    knots: tuple[Array, ...]
    scores: tuple[Array, ...]

    @classmethod
    def learn(cls, columns: Array) -> Self:
        levels = [NormalDist().cdf(score) for score in KNOT_SCORES]
        curves = [_untied(quantiles) for quantiles in np.quantile(columns, levels, axis=0).T]
        return cls(*zip(*curves, strict=True))

    def __call__(self, columns: Array) -> Array:
        return np.column_stack(list(map(np.interp, columns.T, self.knots, self.scores)))


@dataclass(frozen=True)
class Logarithms:
    """ln(x + shift) for the columns that are ``logged``, and x for the others."""

    logged: Mask
    shift: Array

    @classmethod
    def learn(cls, columns: Array) -> Self:
        """Take the logarithm of a column that is never negative, if that lessens its skew."""
        least = columns.min(axis=0)
        every = cls(least >= 0, np.where(least == 0, 1.0, 0.0))
        return cls(every.logged & (_skew(every(columns)) < _skew(columns)), every.shift)

    def __call__(self, columns: Array) -> Array:
        positive = np.maximum(columns + self.shift, np.finfo(np.float64).tiny)
        return np.where(self.logged, np.log(positive), columns)


@dataclass(frozen=True)
class ThreeViews:
    """Each column as it is, as a logarithm and as a normal score, all z-scored."""

    logarithms: Logarithms
    normal_scores: NormalScores
    z_scores: ZScores

    @classmethod
    def learn(cls, x: Array) -> Self:
        logarithms, normal_scores = Logarithms.learn(x), NormalScores.learn(x)
        views = np.hstack([x, logarithms(x), normal_scores(x)])
        return cls(logarithms, normal_scores, ZScores.learn(views))

    def __call__(self, x: Array) -> Array:
        return self.z_scores(np.hstack([x, self.logarithms(x), self.normal_scores(x)]))


def _size(columns: Array) -> Array:
    """Return a divisor that keeps each column's powers from overflowing or vanishing."""
    largest = np.abs(columns).max(axis=0)
    return np.where(largest > 0, largest, 1.0)


def _skew(columns: Array) -> Array:
    scores = ZScores.learn(columns)(columns)
    return np.asarray(np.abs((scores * scores * scores).mean(axis=0)))


def _untied(quantiles: Array) -> tuple[Array, Array]:
    """Give tied quantiles their mean score, and extend the line by one score at both ends."""
    knots, tie = np.unique(quantiles, return_inverse=True)
    scores = np.bincount(tie, KNOT_SCORES) / np.bincount(tie)
    if len(knots) == 1:
        return knots, scores
    runs = np.diff(knots) / np.diff(scores)
    return (
        np.concatenate([knots[:1] - runs[0], knots, knots[-1:] + runs[-1]]),
        np.concatenate([scores[:1] - 1, scores, scores[-1:] + 1]),
    )
