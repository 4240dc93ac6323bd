"""Learn from rolling backtests: one corrector, from their later rows, for the latest fit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdt.correctors.items import ItemCorrector, add_item_shifts
from pdt.correctors.priors import kept_share
from pdt.decisions.rule import MAIN, Voice
from pdt.evaluation.evidence import Evidence, pool
from pdt.learning.committee import screen
from pdt.learning.findings import WILD, WORTH_CORRECTING, Findings, conclude
from pdt.learning.learner import Learner, Trial, enough_to_learn
from pdt.pipeline.job import Observed

N_STRETCHES = 25
CLEARLY_WORSE = 1.25


def learn_from_backtests(
    windows: Mapping[int, Evidence], learner: Learner, counts: Counter[str]
) -> Findings:
    """``windows`` holds the rows that follow each refit, in order of time."""
    windows, n_wild = screen(windows, learner)
    pooled = pool(list(windows.values()))
    recency = pooled.clusters / max(pooled.n_clusters - 1, 1)
    # Neighbouring times have similar errors, so whole stretches of time count as one group, and a
    # correction has to hold in a window that it did not learn from.
    stretches = pooled.clusters * min(N_STRETCHES, pooled.n_clusters) // pooled.n_clusters
    pooled = replace(pooled, groups=stretches)
    folds = np.repeat(np.arange(len(windows)), [len(window) for window in windows.values()])
    lesson = learner.learn(pooled, folds)
    notes: tuple[str, ...] = ()
    if enough_to_learn(pooled):
        kept = kept_share(learner.prior_weight or 0)
        lesson = add_item_shifts(pooled, lesson, folds, recency, kept)
    trial = Trial(pooled, folds, lesson, learner)
    voices = (Voice((MAIN,), lesson.corrector),) if trial.helps(WORTH_CORRECTING) else ()
    corrector = lesson.corrector
    if voices and isinstance(corrector, ItemCorrector) and corrector.shifts.any():
        shifted = f"{np.count_nonzero(corrector.shifts):,} of {len(corrector.items):,} items"
        notes = (f"Recent errors give a further shift to {shifted}.",)
    return conclude(trial, voices, counts + Counter({WILD: n_wild}), notes)


def has_strayed(latest: Observed, before: Observed) -> bool:
    """Tell whether the latest fit is far from the one before it, on the last window's rows.

    It has seen those rows and the other has not. So it may well move towards their outcomes, as
    after a shift in level, but a sound fit does not move away from them.
    """
    error, error_before = (
        float(np.nanmean(np.abs(each.summary.location - each.outcomes)))
        for each in (latest, before)
    )
    spread, spread_before = (float(np.nanmean(each.summary.spread)) for each in (latest, before))
    too_wide = spread > 3 * max(spread_before, error_before)
    return too_wide or not error <= CLEARLY_WORSE * max(error_before, spread_before / 2)
