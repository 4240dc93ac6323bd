"""Test a predictive by the outcomes' ranks among their own draws.

For an exact predictive the ranks are uniform, whatever its shape. Held-out loss is too noisy to
show that at far levels, for rare events or with heavy tails.
"""

import numpy as np

from pdt.arrays import Array
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import centred_ranks
from pdt.randomness import Purpose, stream

N_LEGENDRE, N_COSINES = 4, 6
FAR_TAIL = 0.005
# A wrong predictive gives this share of the z-scores this variance, in place of 1.
DEPARTING_SHARE, DEPARTURE_VARIANCE = 0.25, 3.0
LEAST_BAYES_FACTOR = 6.0  # which exact draws exceed about once in forty


def is_miscalibrated(evidence: Evidence) -> bool:
    """Weigh "some of the z-scores depart from zero" against "none does"."""
    each = (1 - 1 / DEPARTURE_VARIANCE) * z_scores(evidence) ** 2 - np.log(DEPARTURE_VARIANCE)
    mixed = np.logaddexp(np.log(1 - DEPARTING_SHARE), np.log(DEPARTING_SHARE) + each / 2)
    return bool(mixed.sum() > np.log(LEAST_BAYES_FACTOR))


def z_scores(evidence: Evidence) -> Array:
    """Return statistics of the ranks that are each standard normal for an exact predictive."""
    summary, ranks = evidence.summary, randomised_ranks(evidence)
    degrees = np.arange(1, N_LEGENDRE + 1)
    legendre = np.polynomial.legendre.legvander(2 * ranks - 1, N_LEGENDRE)[:, 1:]
    shapes = (legendre * np.sqrt(2 * degrees + 1)).T
    by_location, by_spread = (
        np.cos(np.pi * np.outer(np.arange(1, N_COSINES + 1), (centred_ranks(each) + 1) / 2))
        for each in (summary.location, summary.spread)
    )
    shift, width = shapes[:2]
    trends = [(shift, each) for each in (*by_location, by_spread[0])]
    trends += [(width, by_location[0]), (width, by_spread[0])]
    level = np.ravel(evidence.loss.for_rows(summary.costs).levels)
    return np.array(
        [
            *(_mean_score(evidence, shape, np.ones(len(ranks))) for shape in shapes),
            *(_mean_score(evidence, shape, trend - trend.mean()) for shape, trend in trends),
            *(_count_score(evidence, ranks, each) for each in (level, FAR_TAIL, 1 - FAR_TAIL)),
        ]
    )


def randomised_ranks(evidence: Evidence) -> Array:
    """Return each outcome's rank, from 0 to 1: anywhere between its neighbouring quantiles.

    An outcome that ties with some quantiles, as a count does, lies anywhere within their mass.
    """
    summary, outcomes = evidence.summary, evidence.outcomes[:, None]
    n_below, n_up_to = (summary.quantiles < outcomes).sum(1), (summary.quantiles <= outcomes).sum(1)
    levels = np.array([0, *_chance_below(summary.levels, summary.n_draws), 1])
    edges = np.array([0, *(levels[1:-2] + levels[2:-1]) / 2, 1])
    low, high = np.where(
        n_up_to > n_below, (edges[n_below], edges[n_up_to]), (levels[n_below], levels[n_below + 1])
    )
    return np.asarray(stream(0, Purpose.IMPUTE).uniform(low, high))


def _chance_below(levels: Array, n_draws: int) -> Array:
    """The lowest of S draws is their quantile at level 0, and has 1 / (S + 1) below it."""
    return np.asarray((1 + levels * (n_draws - 1)) / (n_draws + 1))


def _mean_score(evidence: Evidence, scores: Array, weights: Array) -> float:
    """``scores`` have mean 0 and variance 1 if the predictive is exact."""
    variance = float(weights @ weights)
    if variance < 1e-9:
        return 0.0
    return _allowing_for_groups(
        evidence, scores * weights, scores @ weights / variance**0.5, variance
    )


def _count_score(evidence: Evidence, ranks: Array, level: Array | float) -> float:
    """Score the count beyond ``level`` by its deviance, which holds even where few are expected."""
    level = np.broadcast_to(level, ranks.shape)
    beyond, chance = (
        np.where(level < 0.5, ranks < level, ranks > level),
        np.minimum(level, 1 - level),
    )
    observed, expected = (np.array([each.sum(), (1 - each).sum()]) for each in (beyond, chance))
    deviance = 2 * observed @ np.log(np.maximum(observed, 0.5) / expected)
    variance = float(chance @ (1 - chance))
    return _allowing_for_groups(evidence, beyond - chance, max(deviance, 0) ** 0.5, variance)


def _allowing_for_groups(evidence: Evidence, terms: Array, z: float, variance: float) -> float:
    """Shrink ``z``, whose ``terms`` would sum with ``variance`` if the rows were independent."""
    freedom = evidence.n_clusters - 1
    if freedom in (0, len(evidence) - 1):
        return z if freedom else 0.0
    terms = terms - terms.mean()
    totals = np.bincount(evidence.clusters, terms)
    shared = max(totals @ totals * (freedom + 1) / freedom - terms @ terms, 0)
    t_squared = z**2 * variance / (variance + shared)
    # Wallace's closed form, from Student's t to the normal.
    return float(
        np.sqrt(freedom * np.log1p(t_squared / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    )
