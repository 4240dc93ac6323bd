"""Paired comparisons of decisions, with standard errors that respect groups."""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.results import Comparison, ConfidenceInterval

NORMAL_95 = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A mean over rows, with its standard error and the number of independent groups behind it."""

    value: float
    error: float
    n_groups: int

    def margin(self, sigmas: float = NORMAL_95) -> float:
        """Return ``sigmas`` standard errors, widened for few groups as Student's t is."""
        if self.n_groups < 2:
            return np.inf
        freedom = self.n_groups - 1
        # Wallace's closed form of the t quantile: within 1% from 3 degrees of freedom on.
        matched = sigmas * (8 * freedom + 3) / (8 * freedom + 1)
        return self.error * float(np.sqrt(freedom * np.expm1(matched**2 / freedom)))

    def exceeds(self, sigmas: float) -> bool:
        """Tell whether the value lies more than ``sigmas`` standard errors above zero."""
        return self.value > self.margin(sigmas)

    def interval(self, allowance: float = 1.0) -> ConfidenceInterval:
        """Return the 95% interval, ``allowance`` times as wide."""
        margin = allowance * self.margin() if self.error or self.value else 0.0
        return ConfidenceInterval(self.value, self.value - margin, self.value + margin)


def estimate_mean(values: Array, clusters: Indices) -> Estimate:
    """Return the mean of ``values``, whose rows are independent only between clusters."""
    mean = float(values.mean())
    if not np.isfinite(mean):
        return Estimate(mean, 0.0, len(values))
    totals = np.bincount(clusters, values - mean)
    n_groups = len(totals)
    variance = (totals**2).sum() * n_groups / max(n_groups - 1, 1)
    return Estimate(mean, float(np.sqrt(variance)) / len(values), n_groups)


def gain(evidence: Evidence, decisions: Array, rival: Array, *, as_share: bool = False) -> Estimate:
    """Return how much less ``decisions`` lose per row than ``rival`` does.

    At a far level, the outcomes that would favour the rival are rare, and a sample without any
    makes a false gain look certain. So the error allows for one such outcome that was not seen.
    With ``as_share``, it is the error of the gain's share of the rival's risk, times that risk.
    """
    theirs = evidence.losses(rival)
    with np.errstate(invalid="ignore"):
        savings = np.where(decisions == rival, 0, theirs - evidence.losses(decisions))
    estimate = estimate_mean(savings, evidence.clusters)
    if as_share and 0 < estimate.value < theirs.mean() < np.inf:
        unexplained = savings - theirs * (estimate.value / theirs.mean())
        estimate = replace(estimate, error=estimate_mean(unexplained, evidence.clusters).error)
    reach = np.ptp(evidence.outcomes - decisions)
    favouring = np.clip(rival, decisions - reach, decisions + reach)
    if not evidence.loss.takes_any_outcome:
        seen = np.unique(evidence.outcomes)
        favouring = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, favouring)]
    unseen = replace(evidence, outcomes=favouring)
    with np.errstate(invalid="ignore"):
        regret = np.nan_to_num(unseen.losses(decisions) - unseen.losses(rival), posinf=0, neginf=0)
    error = np.hypot(estimate.error, np.maximum(regret, 0).mean() / len(evidence))
    return Estimate(estimate.value, float(error), estimate.n_groups)


def compare(
    evidence: Evidence, decisions: Array, constant: Array, allowance: float = 1.0
) -> Comparison:
    """Compare feasible decisions with both rivals. ``allowance`` widens the intervals."""

    def against(rival: Array) -> tuple[float, ConfidenceInterval]:
        risk = float(evidence.losses(rival).mean())
        return risk, gain(evidence, decisions, rival, as_share=True).interval(allowance)

    (plug_in_risk, over_plug_in), (constant_risk, over_constant) = map(
        against, (evidence.plug_in, constant)
    )
    return Comparison(
        n_rows=len(evidence),
        n_groups=evidence.n_clusters,
        risk=float(evidence.losses(decisions).mean()),
        plug_in_risk=plug_in_risk,
        constant_risk=constant_risk,
        gain_over_plug_in=over_plug_in,
        gain_over_constant=over_constant,
    )
