"""Pareto-smoothed importance weights (Vehtari et al., 2024)."""

import math

import numpy as np

from pdt.arrays import Array

FEWEST_DRAWS = 100
HIGHEST_PARETO_K = 0.7
# Weights within about a tenth of each other are harmless, whatever the shape of their tail.
_FLAT_RANGE = 0.1


def importance_weights(log_ratios: Array) -> tuple[Array, float]:
    """Return weights (n_draws,), up to a factor, and their Pareto k, which is inf if unknown."""
    from arviz_stats.base.array import array_stats  # takes a second to import

    if not np.isfinite(log_ratios).all():
        return np.ones_like(log_ratios), math.inf
    raw = np.exp(log_ratios - log_ratios.max())
    # With discrete parameters the whole tail may be one value: bounded, and impossible to fit.
    has_flat_tail = np.count_nonzero(raw == 1) >= min(len(raw) // 5, int(3 * math.sqrt(len(raw))))
    if has_flat_tail or np.ptp(log_ratios) < _FLAT_RANGE:
        return raw, 0.0
    # psislw negates its argument. Its r_eff only sets how long a tail it fits.
    with np.errstate(all="ignore"):
        log_weights, pareto_k = array_stats.psislw(-log_ratios, r_eff=1)  # type: ignore[no-untyped-call]
    # Where a few draws hold all the weight, it may give a small k beside weights that are NaN.
    is_fitted = np.isfinite(pareto_k) and not np.isnan(log_weights).any()
    return np.exp(log_weights), float(pareto_k) if is_fitted else math.inf
