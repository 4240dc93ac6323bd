"""Try a user's loss on a few of the outcomes, before anything is fitted."""

import numpy as np

from pdt.arrays import Array
from pdt.decisions.constraints import Feasible
from pdt.decisions.losses import Loss
from pdt.errors import InputError

_LEVELS = np.linspace(0, 1, 11)
TURN_IT = "PDT minimises it, so return a profit or a utility with a minus sign"


def check_loss(loss: Loss, outcomes: Array, feasible: Feasible) -> str | None:
    """Refuse a loss that fails or that is a profit. Return a note if it only may be one."""
    outcomes = np.unique(np.quantile(outcomes, _LEVELS, method="nearest"))
    decisions = outcomes
    if feasible.step is not None:
        decisions = feasible.step * np.round(decisions / feasible.step)
    decisions = np.unique(feasible.clip(decisions))
    values = np.asarray(loss(outcomes[:, None], decisions), dtype=np.float64)
    if not np.isfinite(values).any():
        raise InputError(
            f"it is never a finite number, as for the outcome {outcomes[0]:g} and the decision "
            f"{decisions[0]:g}"
        )
    if is_hill(values):
        raise InputError(
            f"it is a profit: it is highest where the decision meets the outcome. {TURN_IT}"
        )
    # With two decisions, this is also how a loss looks whose decision 1 suits the outcome 0.
    matched, crossed = values[0, 0] + values[-1, -1], values[0, -1] + values[-1, 0]
    if matched > crossed and not np.isclose(matched, crossed):
        return f"it may be a profit: it favours low decisions for high outcomes. {TURN_IT}"
    return None


def is_hill(values: Array) -> bool:
    """Tell whether costs (n_cases, n_ordered_decisions) peak between the ends, and never dip."""
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) == 0 or values.shape[1] < 3:
        return False
    ends, slack = values[:, [0, -1]], 1e-9 * np.abs(values).max(axis=1)
    peaks = values.max(axis=1) > ends.max(axis=1) + slack
    dips = values.min(axis=1) < ends.min(axis=1) - slack
    # A peak that stays put, whatever happens, is a cost of the middle decisions themselves.
    moves = len(np.unique(values.argmax(axis=1))) > 1
    return bool(peaks.mean() >= 0.25 and moves and not dips.any())
