"""Average the candidates, each weighted by how often it wins when the rows are resampled."""

import numpy as np
import torch

from pdt.arrays import Array, Indices
from pdt.correctors.candidates import CANDIDATES
from pdt.correctors.lesson import Lesson
from pdt.correctors.priors import PRIOR_WEIGHTS, kept_share, weights_to_try
from pdt.correctors.search import search
from pdt.evaluation.evidence import Evidence

N_RESAMPLES = 200
MAX_BUCKETS = 200  # a fold
# Resampling more widely than the bootstrap spreads the weight over near-equals, which loses less.
OVERDISPERSION = 1.5
LEAST_SHARE = 0.02


def learn_blend(
    evidence: Evidence,
    folds: Indices,
    prior_weight: float | None,
    rng: np.random.Generator,
    device: torch.device,
) -> Lesson:
    """Search the candidates and blend them. With no ``prior_weight``, λ is chosen as well."""
    trained = search(evidence, folds, rng, device)
    plug_in = evidence.summary.plug_in
    moves = trained.held_out - plug_in[:, None]
    prior_weights = weights_to_try(prior_weight)
    # An option is one candidate at one λ. Each row of `options` is its share of every candidate.
    options = np.vstack([kept_share(weight) * np.eye(len(CANDIDATES)) for weight in prior_weights])
    if prior_weight is None:
        options = np.vstack([np.zeros(len(CANDIDATES)), options])
    losses = evidence.losses(evidence.feasible.clip(plug_in[:, None] + moves @ options.T))
    totals = _resampled_totals(losses, evidence.clusters, folds, rng)
    shares = _winners(totals.sum(axis=0)) @ options
    without_fold = np.stack([_winners(totals.sum(axis=0) - own) @ options for own in totals])
    unshrunk = shares / (shares.sum() or 1)
    path = {
        weight: evidence.losses(evidence.choose(plug_in + kept_share(weight) * moves @ unshrunk))
        for weight in sorted({*PRIOR_WEIGHTS, *prior_weights})
    }
    return Lesson(
        trained.blend(shares),
        held_out=plug_in + (moves * without_fold[folds]).sum(axis=1),
        hopeful=plug_in + moves @ shares,
        chosen={"plug-in": float(1 - shares.sum())}
        | {
            candidate.name: float(share)
            for candidate, share in zip(CANDIDATES, shares, strict=True)
        },
        risk_by_prior_weight={weight: float(each.mean()) for weight, each in path.items()},
    )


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
