"""Out-of-distribution detection: whether an observation is like the training simulations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdt.amortized.scaling import NormalScores
from pdt.arrays import Array, Mask

N_LANDMARKS = 512
N_CALIBRATION_ROWS = 4096
FALSE_ALARM_RATE = 0.002
LEAST_VARIANCE = 0.01
RANGE_MARGIN = 0.25


@dataclass(frozen=True)
class Familiar:
    """The simulations' support: within ``radius`` of a reference point, and within each range.

    Distances are between whitened normal scores, so summaries that are each ordinary but do not go
    together are far from every reference point, or ``landmarks`` row.
    """

    low: Array
    high: Array
    normal_scores: NormalScores
    whitening: Array
    landmarks: Array
    radius: float

    @classmethod
    def learn(cls, x: Array, rng: np.random.Generator) -> Self:
        normal_scores = NormalScores.learn(x)
        sample = x[rng.permutation(len(x))[: N_LANDMARKS + N_CALIBRATION_ROWS]]
        scores = normal_scores(sample)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(scores, rowvar=False)))
        whitening = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
        margin = RANGE_MARGIN * np.ptp(x, axis=0) + 1e-6 * np.abs(x).min(axis=0)
        n_landmarks = min(N_LANDMARKS, len(x) // 2)
        low, high = x.min(axis=0) - margin, x.max(axis=0) + margin
        region = cls(low, high, normal_scores, whitening, scores[:n_landmarks] @ whitening, np.inf)
        distances = region._distances(sample[n_landmarks:])
        radius = np.quantile(distances, 1 - FALSE_ALARM_RATE, method="higher")
        return replace(region, radius=float(radius) + 1e-3)

    def excludes(self, x: Array) -> Mask:
        out_of_range = ((x < self.low) | (x > self.high)).any(axis=1)
        return np.asarray(out_of_range | (self._distances(x) > self.radius))

    def _distances(self, x: Array) -> Array:
        points = self.normal_scores(x) @ self.whitening
        nearest = ((self.landmarks**2).sum(axis=1) - 2 * points @ self.landmarks.T).min(axis=1)
        return np.asarray(np.sqrt(np.maximum(nearest + (points**2).sum(axis=1), 0)))
