"""Average the candidates, each weighted by how often it wins when the rows are resampled."""

from collections.abc import Callable

import numpy as np
import torch

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import CrossFit, Family
from pdt.correctors.curves.search import train_curves
from pdt.correctors.priors import PRIOR_WEIGHTS, kept_share, weights_to_try
from pdt.correctors.ratios import train_ratios
from pdt.correctors.simple import SumCorrector
from pdt.evaluation.evidence import Evidence

Trainer = Callable[[Evidence, Indices, np.random.Generator, torch.device], Family | None]

FAMILIES: tuple[Trainer, ...] = (train_curves, train_ratios)

N_RESAMPLES = 200
MAX_BUCKETS = 200  # a fold
# Resampling more widely than the bootstrap spreads the weight over near-equals, which loses less.
OVERDISPERSION = 1.5
LEAST_SHARE = 0.02
N_BANDS, BAND_ROWS, BAND_POWER = 8, 50, 1.0


def learn_blend(
    evidence: Evidence,
    folds: Indices,
    prior_weight: float | None,
    rng: np.random.Generator,
    device: torch.device,
) -> CrossFit:
    """Train every family of candidates, and blend them. With no ``prior_weight``, choose λ too."""
    families = [family for train in FAMILIES if (family := train(evidence, folds, rng, device))]
    candidates = {name: each for family in families for name, each in family.held_out.items()}
    plug_in = evidence.summary.plug_in
    moves = np.column_stack(list(candidates.values())) - plug_in[:, None]
    prior_weights = weights_to_try(prior_weight)
    # An option is one candidate at one λ. Each row of `options` is its share of every candidate.
    options = np.vstack([kept_share(weight) * np.eye(len(candidates)) for weight in prior_weights])
    if prior_weight is None:
        options = np.vstack([np.zeros(len(candidates)), options])
    losses = evidence.losses(evidence.feasible.clip(plug_in[:, None] + moves @ options.T))
    losses *= _size_weights(evidence, losses)[:, None]
    totals = _resampled_totals(losses, evidence.clusters, folds, rng)
    shares = _winners(totals.sum(axis=0)) @ options
    without_fold = np.stack([_winners(totals.sum(axis=0) - own) @ options for own in totals])

    chosen = dict(zip(candidates, shares.tolist(), strict=True))
    parts = [
        family.corrector(own)
        for family in families
        if (own := np.array([chosen[name] for name in family.held_out])).any()
    ]
    unshrunk = moves @ shares / (shares.sum() or 1)
    path = {
        weight: evidence.losses(evidence.choose(plug_in + kept_share(weight) * unshrunk))
        for weight in sorted({*PRIOR_WEIGHTS, *prior_weights})
    }
    return CrossFit(
        parts[0] if len(parts) == 1 else SumCorrector(tuple(parts)),
        held_out=plug_in + (moves * without_fold[folds]).sum(axis=1),
        chosen={"plug-in": float(1 - shares.sum()), **chosen},
        risk_by_prior_weight={weight: float(each.mean()) for weight, each in path.items()},
    )


def _size_weights(evidence: Evidence, losses: Array) -> Array:
    """Give each band of size the same say, or a few large rows would choose for all the others."""
    weights = np.ones(len(evidence))
    order = np.argsort(evidence.summary.location, kind="stable")
    bands = np.array_split(order, np.clip(len(order) // BAND_ROWS, 1, N_BANDS))
    risks = np.array([np.abs(losses[rows]).mean(axis=0).min() for rows in bands])
    if (known := (risks > 0) & np.isfinite(risks)).any():
        for rows, risk in zip(
            bands, risks.clip(risks[known].min(), risks[known].max()), strict=True
        ):
            weights[rows] = risk**-BAND_POWER
    return weights


def _resampled_totals(
    losses: Array, clusters: Indices, folds: Indices, rng: np.random.Generator
) -> Array:
    """Return each option's total loss, (n_folds, N_RESAMPLES, n_options), under random weights.

    Clusters share a weight in buckets, which bounds the work and leaves the variance as it is.
    """
    finite = np.isfinite(losses).all(axis=0)
    regrets = np.where(finite, losses, 0)
    regrets -= regrets[:, [finite.argmax()]]
    n_folds = int(folds.max()) + 1
    buckets = np.zeros((n_folds * MAX_BUCKETS, losses.shape[1]))
    np.add.at(buckets, folds * MAX_BUCKETS + clusters % MAX_BUCKETS, regrets)
    weights = 1 + OVERDISPERSION * (rng.exponential(size=(n_folds, N_RESAMPLES, MAX_BUCKETS)) - 1)
    totals = weights @ buckets.reshape(n_folds, MAX_BUCKETS, -1)
    return np.where(finite, totals, 1e300)


def _winners(totals: Array) -> Array:
    """Return how often each option wins. Rare winners are dropped, to keep the corrector small."""
    wins = np.bincount(totals.argmin(axis=1), minlength=totals.shape[1]) / len(totals)
    wins[wins < min(LEAST_SHARE, wins.max())] = 0
    return np.asarray(wins / wins.sum())
