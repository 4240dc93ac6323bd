"""Statistics that one outlier cannot move, and the outliers themselves."""

import numpy as np

from pdt.arrays import Array, Mask
from pdt.evaluation.evidence import Evidence

FAR = 10


def central_range(values: Array) -> tuple[float, float]:
    """Return the 1st and 99th percentiles, rounded inwards."""
    low, high = (
        np.quantile(values, 0.01, method="higher"),
        np.quantile(values, 0.99, method="lower"),
    )
    return float(min(low, high)), float(max(low, high))


def winsorised(values: Array) -> Array:
    return np.clip(values, *central_range(values))


def robust_scale(values: Array) -> float:
    return float(winsorised(values).std())


def centred_ranks(values: Array) -> Array:
    """Return the ranks, scaled to lie between -1 and 1. Ties share theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((2 * np.cumsum(counts) - counts)[places] / len(values) - 1)


def outliers(evidence: Evidence) -> Mask:
    """Mark the rows that would drown all the others: an absurd forecast, or a mistyped outcome.

    A row whose forecast and outcome are both far out, as a best-seller's are, is no outlier. Nor
    is an outcome that the row's own predictive allows for, however rare it is.
    """
    summary, outcomes = evidence.summary, evidence.outcomes
    if len(evidence) < 10:
        return np.zeros(len(evidence), dtype=bool)
    typical = float(np.median(summary.spread))

    def is_far(values: Array) -> Mask:
        low, high = central_range(values)
        reach = FAR * max(high - low, typical) or np.inf
        return (values < low - reach) | (values > high + reach)

    lowest, highest = summary.quantiles[:, 0], summary.quantiles[:, -1]
    unforeseen = np.maximum(lowest - outcomes, outcomes - highest) > FAR * (highest - lowest)
    predicted, observed = (each - np.median(each) for each in (summary.plug_in, outcomes))
    agree = (predicted * observed > 0) & (
        np.maximum(abs(predicted), abs(observed)) < FAR * np.minimum(abs(predicted), abs(observed))
    )
    odd_forecast = is_far(summary.location) | is_far(summary.plug_in) | is_far(summary.spread)
    return np.asarray((odd_forecast | (is_far(outcomes) & unforeseen)) & ~agree)
