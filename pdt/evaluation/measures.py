"""A closer look at decisions: how far they move, whom they serve, and what the model gets wrong."""

from statistics import NormalDist

import numpy as np

from pdt.arrays import Array
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import estimate_mean
from pdt.evaluation.ranks import is_miscalibrated
from pdt.evaluation.results import (
    LESS_SKEWED,
    MORE_SKEWED,
    Calibration,
    Detail,
    Mismatch,
    Movement,
    SizeBand,
)
from pdt.evaluation.robust import winsorised

N_BANDS = 4
N_PLOTTED = 600
NOTABLE_BIAS = 0.2
NOTABLE_DISPERSION = 1.25
NOTABLE_SKEW = 0.5  # an exact predictive of rare counts shows up to 0.4, through its ties
FAULT_SIGMAS = 3
UNLIKE_WIDTHS = 3
GOLDEN_RATIO = (1 + 5**0.5) / 2


def look_closer(evidence: Evidence, decisions: Array) -> Detail:
    moves = decisions - evidence.plug_in
    plotted = np.unique(np.linspace(0, len(evidence) - 1, N_PLOTTED).astype(np.intp))
    return Detail(
        Movement(
            share_moved=float(np.mean(moves != 0)),
            mean=float(moves.mean()),
            median_size=float(np.median(np.abs(moves))),
            largest=float(np.abs(moves).max()),
        ),
        calibrate(evidence),
        _by_size(evidence, decisions),
        tuple(evidence.plug_in[plotted].tolist()),
        tuple(decisions[plotted].tolist()),
        _mismatch(evidence),
    )


def calibrate(evidence: Evidence) -> Calibration:
    """Measure the predictive's centre and width. Only one that fails the rank test has faults."""
    summary, scales = evidence.summary, evidence.scales
    mean = summary.location + (summary.quantiles - summary.location[:, None]) @ summary.masses
    errors = evidence.outcomes - mean
    bias = estimate_mean(-winsorised(errors / scales), evidence.clusters)
    # A bias, whether in the outcome's units or in those of the spread, is no lack of width.
    scatter = min(map(_scatter, (errors / scales, (errors - np.median(errors)) / scales)))
    expected = _scatter((summary.at_level(_even_levels(len(evidence))) - mean) / scales)
    ratio = scatter / expected if expected else 1.0
    notable = max(NOTABLE_DISPERSION, 1 + FAULT_SIGMAS / np.sqrt(evidence.n_clusters))
    found = {
        "biased": abs(bias.value) > max(NOTABLE_BIAS, bias.margin(FAULT_SIGMAS)),
        "too narrow": ratio > notable,
        "too wide": ratio < 1 / notable,
    }
    faults = tuple(name for name in found if found[name]) or _skew_faults(evidence)
    return Calibration(
        tuple(summary.levels.tolist()),
        tuple(_below(evidence).mean(axis=0).tolist()),
        bias.value,
        ratio,
        faults if faults and is_miscalibrated(evidence) else (),
    )


def _scatter(values: Array) -> float:
    return float(np.abs(winsorised(values) - np.median(values)).mean())


def _even_levels(count: int) -> Array:
    """Return levels that cover 0 to 1 evenly, in any stretch of the rows."""
    return (0.5 + np.arange(count) * GOLDEN_RATIO) % 1


def _mismatch(evidence: Evidence) -> Mismatch | None:
    """Tell outcomes and draws that are on different scales, as dollars and their logarithms are."""
    drawn = evidence.summary.at_level(_even_levels(len(evidence)))
    ours, theirs = (
        np.quantile(each, [0.1, 0.25, 0.75, 0.9]) for each in (drawn, evidence.outcomes)
    )
    widths = sorted(each[2] - each[1] for each in (ours, theirs))
    low = 1 if widths[1] > UNLIKE_WIDTHS * widths[0] > 0 else 0
    if len(evidence) < 10 or max(ours[low], theirs[low]) <= min(ours[-1 - low], theirs[-1 - low]):
        return None
    return Mismatch((float(ours[1]), float(ours[2])), (float(theirs[1]), float(theirs[2])))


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
