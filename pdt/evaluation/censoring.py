"""Outcomes known only to be at least some value, as demand is on a day that sold out."""

from dataclasses import replace

import numpy as np

from pdt.evaluation.evidence import Evidence

MIN_AT_RISK = 20  # with fewer rows left above a point, the model's own tail takes over
TIE_WIDTH = 0.15  # in units of spread: Monte Carlo noise makes equal outcomes differ by this much
LEAST_EXCESS = 0.25  # in units of spread: a Gaussian's mean excess three deviations out


def impute(evidence: Evidence, rng: np.random.Generator) -> Evidence:
    """Replace each censored outcome by a draw of what it may have been.

    Where uncensored rows show how outcomes fall around the predictive, the draw follows them, by
    the Kaplan-Meier estimate of the standardised residuals. That lets a biased model be corrected.
    Beyond that point nothing is known but the model, and the draw follows its tail.
    """
    summary, outcomes, censored = evidence.summary, evidence.outcomes, evidence.censored
    if not censored.any():
        return evidence
    scale = evidence.scales
    residuals = (outcomes - summary.location) / scale + TIE_WIDTH * censored
    order = np.lexsort((censored, residuals))
    at_risk = np.arange(len(order), 0, -1)
    observed = ~censored[order] & (at_risk >= MIN_AT_RISK)
    survival = np.cumprod(1 - observed / at_risk)

    rows = np.flatnonzero(censored)
    uniform = (rng.permutation(len(rows)) + 0.5) / len(rows)  # stratified, for less noise
    target = uniform * survival[np.argsort(order)[rows]]
    donor = np.minimum(np.searchsorted(-survival, -target), len(order) - 1)
    location, scale = summary.location[rows], scale[rows]
    from_data = location + scale * residuals[order][donor]

    known_up_to = residuals[order][observed].max(initial=-np.inf)
    floor = np.maximum(outcomes[rows], location + scale * known_up_to)
    tail = np.minimum(target / survival[-1], 1)
    above = 1 - summary[rows].level_of(floor, side="left")
    from_model = np.where(
        above > 0,
        summary[rows].at_level(1 - tail * above),
        floor - LEAST_EXCESS * scale * np.log(tail),
    )

    drawn = np.where(target >= survival[-1], from_data, from_model)
    if np.array_equal(outcomes, outcomes.round()):
        drawn = drawn.round()
    imputed = outcomes.copy()
    imputed[rows] = np.maximum(drawn, outcomes[rows])
    return replace(evidence, outcomes=imputed)
