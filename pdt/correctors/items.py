"""A shift for each item, from its recent errors, on top of another corrector.

Items drift apart over time, and an item's predictive says nothing of which way it has gone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.correctors.lesson import Lesson, choose
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary
from pdt.evaluation.evidence import Evidence, robust_scale
from pdt.evaluation.gains import gain

SHIFTS = np.sinh(np.linspace(-2, 2, 61))  # in units of a typical error
PSEUDO_ROWS = (np.inf, 30.0, 6.0)  # strengths of the prior that an item needs no shift
HALF_LIVES = 5  # over all the backtests: one for each window, by default
# The future is not quite like the backtests, so part of a correction is held back: half of it if
# its gain is DOUBTFUL standard errors, and never more than MOST_HELD_BACK typical errors.
DOUBTFUL = 2.5
MOST_HELD_BACK = 0.2


@dataclass(frozen=True)
class ItemCorrector(Corrector):
    """Goes the share ``kept`` of the way to the ``inner`` decision plus the item's shift.

    ``items`` is sorted. ``shifts`` are in units of spread, and a new item has none.
    """

    inner: Corrector
    items: Array
    shifts: Array
    least_spread: float
    kept: float

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        places = np.minimum(np.searchsorted(self.items, summary.items), len(self.items) - 1)
        applies = (self.items[places] == summary.items) & ~self.outside(summary)
        shifts = applies * self.shifts[places] * (summary.spread + self.least_spread)
        move = self.inner(summary, loss) + shifts - summary.plug_in
        return np.asarray(summary.plug_in + self.kept * move)

    def unfading(self) -> Self:
        return replace(self, inner=self.inner.unfading())

    def outside(self, summary: Summary) -> Mask:
        return self.inner.outside(summary)


def add_item_shifts(
    evidence: Evidence, lesson: Lesson, windows: Indices, recency: Array, kept: float
) -> Lesson:
    """Extend ``lesson``. ``recency`` runs from 0 for the oldest rows to 1 for the latest.

    Each window is judged with the shifts of the windows before it, of which ``kept`` is used.
    """
    summary, rows = evidence.summary, np.arange(len(evidence))
    items, owners = np.unique(summary.items, return_inverse=True)
    least_spread = (float(summary.spread.mean()) or float(evidence.outcomes.std()) or 1.0) / 20
    units = summary.spread + least_spread
    error = robust_scale((evidence.outcomes - lesson.hopeful) / units) or 1.0
    trials = lesson.hopeful[:, None] + np.outer(error * units, SHIFTS)
    losses = evidence.losses(evidence.feasible.clip(trials))

    def shifts_from(past: Mask) -> Array:
        weights = 2 ** (HALF_LIVES * (recency[past] - recency[past].max(initial=0)))
        return kept * error * _best_shifts(losses[past], weights, owners[past], len(items))

    tables = np.stack([shifts_from(windows < window) for window in range(windows.max() + 2)])
    moves = tables[windows, owners] * units[:, None]
    options = evidence.feasible.clip(lesson.hopeful[:, None] + moves)
    best, nested = choose(evidence.losses(options), windows)

    plug_in = summary.plug_in
    hopeful, held_out = lesson.hopeful + moves[:, best], lesson.held_out + moves[rows, nested]
    size = float(np.sqrt(np.mean(((hopeful - plug_in) / units) ** 2))) / error
    found = gain(evidence, hopeful, plug_in)
    doubt = DOUBTFUL * found.error
    held_back = doubt**2 / (doubt**2 + max(found.value, 0) ** 2) if doubt else 0.0
    share = 1 - min(held_back, MOST_HELD_BACK / max(size, MOST_HELD_BACK))
    return replace(
        lesson,
        corrector=ItemCorrector(lesson.corrector, items, tables[-1, :, best], least_spread, share),
        held_out=plug_in + share * (held_out - plug_in),
        hopeful=plug_in + share * (hopeful - plug_in),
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
