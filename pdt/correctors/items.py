"""A shift for each item, from its recent errors, on top of another corrector.

Items drift apart over time, and an item's predictive says nothing of which way it has gone.
"""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.correctors.cross_fit import CrossFit, choose
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import robust_scale

SHIFTS = np.sinh(np.linspace(-2, 2, 61))  # in units of a typical error
PSEUDO_ROWS = (np.inf, 30.0, 6.0)  # strengths of the prior that an item needs no shift
HALF_LIVES = 5  # over all the backtests: one for each window, by default


@dataclass(frozen=True)
class ItemCorrector(Corrector):
    """Goes the share ``kept`` of the way to the ``inner`` decision plus the item's shift.

    ``items`` is sorted. ``shifts`` are in units of spread, and a new item has none.
    """

    inner: Corrector
    items: Array
    shifts: Array
    least_spread: float
    kept: float = 1.0

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        places = np.minimum(np.searchsorted(self.items, summary.items), len(self.items) - 1)
        applies = (self.items[places] == summary.items) & ~self.outside(summary)
        shifts = applies * self.shifts[places] * (summary.spread + self.least_spread)
        move = self.inner(summary, loss) + shifts - summary.plug_in
        return np.asarray(summary.plug_in + self.kept * move)

    def outside(self, summary: Summary) -> Mask:
        return self.inner.outside(summary)


def add_item_shifts(
    evidence: Evidence, fit: CrossFit, windows: Indices, recency: Array, kept: float
) -> CrossFit:
    """Extend ``fit``. ``recency`` runs from 0 for the oldest rows to 1 for the latest.

    Each window is judged with the shifts of the windows before it, of which ``kept`` is used.
    """
    items, owners = np.unique(evidence.summary.items, return_inverse=True)
    units = evidence.scales
    error = robust_scale((evidence.outcomes - fit.held_out) / units) or 1.0
    trials = fit.held_out[:, None] + np.outer(error * units, SHIFTS)
    losses = evidence.losses(evidence.feasible.clip(trials))

    def shifts_from(past: Mask) -> Array:
        weights = 2 ** (HALF_LIVES * (recency[past] - recency[past].max(initial=0)))
        return kept * error * _best_shifts(losses[past], weights, owners[past], len(items))

    tables = np.stack([shifts_from(windows < window) for window in range(windows.max() + 2)])
    options = fit.held_out[:, None] + tables[windows, owners] * units[:, None]
    best, nested = choose(evidence.losses(evidence.feasible.clip(options)), windows)
    return replace(
        fit,
        corrector=ItemCorrector(fit.corrector, items, tables[-1, :, best], evidence.least_spread),
        held_out=options[np.arange(len(evidence)), nested],
    )


def _best_shifts(losses: Array, weights: Array, owners: Indices, n_items: int) -> Array:
    """Return each item's shift under each prior, (n_items, len(PSEUDO_ROWS))."""
    totals = np.zeros((n_items, len(SHIFTS)))
    np.add.at(totals, owners, weights[:, None] * losses)
    excess = totals - totals.min(axis=1, keepdims=True)
    # In units of the item's own risk, so that large and small items need equally many rows.
    risk = np.abs(totals[:, len(SHIFTS) // 2]) / np.bincount(owners, weights, n_items).clip(1e-12)
    evidence = np.nan_to_num(excess / np.where(risk > 0, risk, np.inf)[:, None], nan=np.inf)
    penalties = np.outer(np.minimum(PSEUDO_ROWS, 1e12), SHIFTS**2 / 2)
    return np.column_stack([SHIFTS[(evidence + each).argmin(axis=1)] for each in penalties])
