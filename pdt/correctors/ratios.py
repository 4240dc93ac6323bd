"""Correctors that multiply the plug-in, for rows of very different size."""

from dataclasses import dataclass

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import training_rows
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.minimise import minimise
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import central_range

LEAST_RANGE = 4  # times the smallest size
N_BANDS, N_GUESSES = 6, 21
NAMES = ("multiple", "multiple by size")


@dataclass(frozen=True)
class RatioCorrector(Corrector):
    """Adds to the plug-in the share ``intercept + slope × log(plug-in)`` of itself.

    Beyond the logarithms ``low`` and ``high`` the share fades to none, over one more such range.
    """

    intercept: float
    slope: float
    low: float
    high: float

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        size = np.maximum(summary.plug_in, 1e-300)
        log_size = np.log(size)
        inside = np.clip(log_size, self.low, self.high)
        trust = np.maximum(1 - np.abs(log_size - inside) / (self.high - self.low), 0)
        corrected: Array = summary.plug_in + trust * size * (self.intercept + self.slope * inside)
        return corrected


@dataclass(frozen=True)
class Ratios:
    held_out: dict[str, Array]
    lines: Array  # (n_candidates, 2): intercept and slope
    limits: tuple[float, float]

    def corrector(self, shares: Array) -> RatioCorrector:
        intercept, slope = shares @ self.lines
        return RatioCorrector(float(intercept), float(slope), *self.limits)


def train_ratios(evidence: Evidence, folds: Indices, *_: object) -> Ratios | None:
    """Return None unless the outcomes are amounts, and the rows differ much in size."""
    summary, positive = evidence.summary, evidence.summary.plug_in > 0
    if evidence.outcomes.min() < 0 or positive.mean() < 0.5:
        return None
    log_size = np.log(summary.plug_in[positive])
    trains = training_rows(folds).T
    if (
        np.ptp(central_range(log_size)) < np.log(LEAST_RANGE)
        or not trains[:, positive].any(1).all()
    ):
        return None
    limits = float(log_size.min()), float(log_size.max())
    *others, lines = (_lines(evidence[rows & positive]) for rows in trains)
    held_out = np.empty((len(NAMES), len(evidence)))
    for fold, fitted in enumerate(others):
        for decisions, (intercept, slope) in zip(held_out, fitted, strict=True):
            corrector = RatioCorrector(intercept, slope, *limits)
            decisions[folds == fold] = corrector(summary[folds == fold], evidence.loss)
    return Ratios(dict(zip(NAMES, held_out, strict=True)), lines, limits)


def _lines(evidence: Evidence) -> Array:
    """Find the best ratio in each band of size, and fit a constant and a line through those."""
    size = evidence.summary.plug_in
    bands = np.array_split(np.argsort(size), np.clip(len(size) // 40, 1, N_BANDS))
    band_of = np.empty(len(size), dtype=np.intp)
    for band, rows in enumerate(bands):
        band_of[rows] = band
    levels = np.linspace(0, 1, N_GUESSES)
    guesses = np.array(
        [np.quantile(evidence.outcomes[rows] / size[rows], levels) for rows in bands]
    )
    excess = (
        minimise(lambda r: np.bincount(band_of, evidence.losses(size * r[band_of])), guesses) - 1
    )
    centres = np.array([np.log(size[rows]).mean() for rows in bands])
    offsets = centres - centres.mean()
    slope = offsets @ excess / (offsets @ offsets or 1)
    return np.array([[excess.mean(), 0], [excess.mean() - slope * centres.mean(), slope]])
