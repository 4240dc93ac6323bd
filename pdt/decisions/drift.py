"""The range of forecasts seen in training, to mark rows that are unlike them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdt.arrays import Array, Mask
from pdt.decisions.summary import Summary

# For the location, the log spread and the plug-in's offset: a share of the range, and the least.
MARGINS = np.array([0.1, 0.5, 0.5])
LEAST_MARGINS = np.array([0.5, np.log(2), 2])  # the first is in typical spreads


@dataclass(frozen=True)
class TrainingRange:
    low: Array
    high: Array
    least_spread: float

    @classmethod
    def of(cls, summary: Summary, least_spread: float) -> Self:
        coordinates = np.array(_coordinates(summary, least_spread))
        low, high = coordinates.min(axis=1), coordinates.max(axis=1)
        least = LEAST_MARGINS * [np.exp(np.median(coordinates[1])), 1, 1]
        margin = np.maximum((high - low) * np.maximum(MARGINS, 5 / len(summary)), least)
        return cls(low - margin, high + margin, least_spread)

    def excludes(self, summary: Summary) -> Mask:
        limits = zip(_coordinates(summary, self.least_spread), self.low, self.high, strict=True)
        location, spread, offset = ((each < low) | (each > high) for each, low, high in limits)
        excluded: Mask = location | spread | offset
        return excluded


def _coordinates(summary: Summary, least_spread: float) -> tuple[Array, Array, Array]:
    """One absurd draw moves no quantile, but can move the plug-in far from them."""
    spread = summary.spread + least_spread
    offset = (summary.plug_in - summary.location) / spread
    return summary.location, np.log(spread), np.arcsinh(offset)
