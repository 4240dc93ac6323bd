"""Gaussian rows whose best decisions are known."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Rows:
    means: np.ndarray
    outcomes: np.ndarray
    draws: np.ndarray


def gaussian_rows(n_rows, seed, *, shift=0.0, width=1.0, n_draws=400, centre=0.0):
    """Outcomes are N(mean, 1). Draws are moved by ``shift``, and ``width`` times as wide."""
    rng = np.random.default_rng(seed)
    means = centre + rng.normal(size=n_rows)
    draws = means[:, None] + shift + width * rng.standard_normal((n_rows, n_draws))
    return Rows(means, means + rng.normal(size=n_rows), draws)


def tilted_risk(decisions, means, level):
    """The exact expected tilted loss of each decision about an N(mean, 1) outcome."""
    z = decisions - means
    return stats.norm.pdf(z) + z * (stats.norm.cdf(z) - level)


def excess_risk(decisions, means, level):
    """How far the mean risk lies above the oracle's, as a share of it."""
    oracle = stats.norm.pdf(stats.norm.ppf(level))
    return tilted_risk(decisions, means, level).mean() / oracle - 1
