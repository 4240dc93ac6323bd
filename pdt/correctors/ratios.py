"""A corrector that multiplies the plug-in, for rows of very different size."""

from dataclasses import dataclass, replace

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
NAME = "multiple"


@dataclass(frozen=True)
class RatioCorrector(Corrector):
    """Adds to the plug-in the share ``excess`` of itself.

    Beyond the logarithms ``low`` and ``high`` the share fades to none, over one more such range.
    """

    excess: float
    low: float
    high: float

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        size = np.maximum(summary.plug_in, 1e-300)
        log_size = np.log(size)
        inside = np.clip(log_size, self.low, self.high)
        trust = np.maximum(1 - np.abs(log_size - inside) / (self.high - self.low), 0)
        corrected: Array = summary.plug_in + trust * size * self.excess
        return corrected


@dataclass(frozen=True)
class Ratios:
    held_out: dict[str, Array]
    on_all_rows: RatioCorrector

    def corrector(self, shares: Array) -> RatioCorrector:
        return replace(self.on_all_rows, excess=float(shares[0] * self.on_all_rows.excess))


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
    *others, on_all_rows = (
        RatioCorrector(_best_ratio(evidence[rows & positive]) - 1, *limits) for rows in trains
    )
    by_fold = np.array([corrector(summary, evidence.loss) for corrector in others])
    return Ratios({NAME: by_fold[folds, np.arange(len(folds))]}, on_all_rows)


def _best_ratio(evidence: Evidence) -> float:
    """Average the best ratios of the bands of size, so that small rows count as large ones do."""
    size = evidence.summary.plug_in
    bands = np.array_split(np.argsort(size), np.clip(len(size) // 40, 1, N_BANDS))
    band_of = np.empty(len(size), dtype=np.intp)
    for band, rows in enumerate(bands):
        band_of[rows] = band
    levels = np.linspace(0, 1, N_GUESSES)
    guesses = np.array(
        [np.quantile(evidence.outcomes[rows] / size[rows], levels) for rows in bands]
    )
    best = minimise(lambda r: np.bincount(band_of, evidence.losses(size * r[band_of])), guesses)
    return float(best.mean())
