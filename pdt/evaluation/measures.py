"""The numbers in a report."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from pdt.arrays import Array
from pdt.evaluation.evidence import Evidence, central_range, robust_scale
from pdt.evaluation.gains import Estimate, estimate_mean, gain
from pdt.evaluation.results import (
    LESS_SKEWED,
    MORE_SKEWED,
    Calibration,
    Comparison,
    ConfidenceInterval,
    Detail,
    Movement,
    SizeBand,
)

N_BANDS = 4
N_PLOTTED = 600
NOTABLE_BIAS = 0.2
NOTABLE_DISPERSION = 1.25
NOTABLE_SKEW = 0.5  # an exact predictive of rare counts shows up to 0.4, through its ties
FAULT_SIGMAS = 3


def compare(
    evidence: Evidence, decisions: Array, constant: Array, allowance: float = 1.0
) -> Comparison:
    """Compare feasible decisions with both rivals. ``allowance`` widens the intervals."""

    def interval(estimate: Estimate) -> ConfidenceInterval:
        margin = allowance * estimate.margin() if estimate.error or estimate.value else 0.0
        return ConfidenceInterval(estimate.value, estimate.value - margin, estimate.value + margin)

    return Comparison(
        n_rows=len(evidence),
        n_groups=evidence.n_clusters,
        risk=float(evidence.losses(decisions).mean()),
        plug_in_risk=float(evidence.losses(evidence.plug_in).mean()),
        constant_risk=float(evidence.losses(constant).mean()),
        gain_over_plug_in=interval(gain(evidence, decisions, evidence.plug_in)),
        gain_over_constant=interval(gain(evidence, decisions, constant)),
    )


def look_closer(evidence: Evidence, decisions: Array) -> Detail:
    calibration = calibrate(evidence)
    moves = decisions - evidence.plug_in
    plotted = np.unique(np.linspace(0, len(evidence) - 1, N_PLOTTED).astype(np.intp))
    return Detail(
        Movement(
            share_moved=float(np.mean(moves != 0)),
            mean=float(moves.mean()),
            median_size=float(np.median(np.abs(moves))),
            largest=float(np.abs(moves).max()),
        ),
        replace(calibration, faults=calibration.faults or _skew_faults(evidence)),
        _by_size(evidence, decisions),
        tuple(evidence.plug_in[plotted].tolist()),
        tuple(decisions[plotted].tolist()),
    )


def calibrate(evidence: Evidence) -> Calibration:
    """Find the faults of centre and width. These also steer training, which skew does not."""
    errors, scale, expected = _errors(evidence)
    residuals = errors / scale
    bias = estimate_mean(-np.clip(residuals, *central_range(residuals)), evidence.clusters)
    # A bias, whether in the outcome's units or in those of the spread, is no lack of width.
    scatter = min(robust_scale(residuals), robust_scale((errors - np.median(errors)) / scale))
    ratio = scatter / expected if expected else 1.0
    notable = max(NOTABLE_DISPERSION, 1 + FAULT_SIGMAS / np.sqrt(evidence.n_clusters))
    faults = {
        "biased": abs(bias.value) > max(NOTABLE_BIAS, bias.margin(FAULT_SIGMAS)),
        "too narrow": ratio > notable,
        "too wide": ratio < 1 / notable,
    }
    return Calibration(
        tuple(evidence.summary.levels.tolist()),
        tuple(_below(evidence).mean(axis=0).tolist()),
        bias.value,
        ratio,
        tuple(name for name, found in faults.items() if found),
    )


def _below(evidence: Evidence) -> Array:
    """Return how much of each outcome lies below each of its quantiles, (n_rows, n_levels)."""
    summary, outcomes = evidence.summary, evidence.outcomes
    low, high = (summary.level_of(outcomes, side=side)[:, None] for side in ("left", "right"))
    # An outcome that ties with several quantiles, as counts do, is spread evenly over their levels.
    return np.asarray(np.clip((summary.levels - low) / np.maximum(high - low, 1e-12), 0, 1))


def _skew_faults(evidence: Evidence) -> tuple[str, ...]:
    """Judge the skewness of the outcomes' normal scores, which an exact predictive makes zero.

    A wrong centre or width would crowd the outcomes between a few quantiles, and mimic skew.
    """
    edges = np.array([0, *evidence.summary.levels, 1])
    scores = np.array([NormalDist().inv_cdf(middle) for middle in (edges[1:] + edges[:-1]) / 2])
    between = np.diff(_below(evidence), prepend=0, append=1)
    shares = between.mean(axis=0)
    scores -= shares @ scores
    scores /= np.sqrt(shares @ scores**2) or 1.0
    # The linear term has mean zero; it gives the error its allowance for the estimated centre.
    skew = estimate_mean(between @ (scores**3 - 3 * scores), evidence.clusters)
    if abs(skew.value) <= max(NOTABLE_SKEW, skew.margin(FAULT_SIGMAS)):
        return ()
    return (LESS_SKEWED if skew.value > 0 else MORE_SKEWED,)


def _errors(evidence: Evidence) -> tuple[Array, Array, float]:
    """Return the errors of the means, a scale for each, and the size their ratio should have."""
    summary = evidence.summary
    mean = summary.location + (summary.quantiles - summary.location[:, None]) @ summary.masses
    deviation = np.sqrt((summary.quantiles - mean[:, None]) ** 2 @ summary.masses)
    scale = deviation + (float(np.median(deviation)) or float(deviation.mean()) or 20.0) / 20
    return evidence.outcomes - mean, scale, float(np.sqrt(np.mean((deviation / scale) ** 2)))


def _by_size(evidence: Evidence, decisions: Array) -> tuple[SizeBand, ...]:
    location = evidence.summary.location
    ours, theirs = evidence.losses(decisions), evidence.losses(evidence.plug_in)
    return tuple(
        SizeBand(
            float(location[rows[0]]),
            float(location[rows[-1]]),
            len(rows),
            float(ours[rows].mean()),
            float(theirs[rows].mean()),
        )
        for rows in np.array_split(np.argsort(location), min(N_BANDS, len(location)))
    )
