"""Average the candidates, each weighted by how near it comes to the best on held-out rows."""

from collections.abc import Callable

import numpy as np
import torch

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import CrossFit, Family, training_rows
from pdt.correctors.curves.search import train_curves
from pdt.correctors.priors import PRIOR_WEIGHTS, kept_share
from pdt.correctors.ratios import train_ratios
from pdt.correctors.simple import SumCorrector
from pdt.evaluation.evidence import Evidence

Trainer = Callable[[Evidence, Indices, np.random.Generator, torch.device], Family | None]

FAMILIES: tuple[Trainer, ...] = (train_curves, train_ratios)

N_BANDS, BAND_ROWS = 8, 50
LEAST_SHARE = 0.02


def learn_blend(
    evidence: Evidence,
    folds: Indices,
    prior_weight: float | None,
    rng: np.random.Generator,
    device: torch.device,
) -> CrossFit:
    """Train every family of candidates, and blend them. A ``prior_weight`` fixes λ."""
    families = [family for train in FAMILIES if (family := train(evidence, folds, rng, device))]
    candidates = {name: each for family in families for name, each in family.held_out.items()}
    plug_in = evidence.summary.plug_in
    moves = np.column_stack(list(candidates.values())) - plug_in[:, None]
    # An option is a row of shares: one candidate, as far as λ lets it move, or the plug-in.
    options = kept_share(prior_weight or 0) * np.eye(len(candidates))
    if prior_weight is None:
        options = np.vstack([np.zeros(len(candidates)), options])
    losses = evidence.losses(evidence.feasible.clip(plug_in[:, None] + moves @ options.T))
    losses *= _size_weights(evidence, losses)[:, None]
    weights = [_weigh(losses[rows], evidence.clusters[rows]) for rows in training_rows(folds).T]
    without_fold, shares = weights[:-1] @ options, weights[-1] @ options

    chosen = dict(zip(candidates, shares.tolist(), strict=True))
    parts = [
        family.corrector(own)
        for family in families
        if (own := np.array([chosen[name] for name in family.held_out])).any()
    ]
    unshrunk = moves @ shares / (shares.sum() or 1)
    path = {
        weight: evidence.losses(evidence.choose(plug_in + kept_share(weight) * unshrunk))
        for weight in sorted({*PRIOR_WEIGHTS, prior_weight or 0.0})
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
            weights[rows] = 1 / risk
    return weights


def _weigh(losses: Array, clusters: Indices) -> Array:
    """Weigh each option by exp(-z), where it loses z standard errors more than the best one.

    An erratic option's error counts as no more than a typical one's. Slight weights are dropped.
    """
    finite = np.isfinite(losses).all(axis=0)
    best = np.where(finite, losses.sum(axis=0), np.inf).argmin()
    regrets = np.where(finite, losses, 0) - np.nan_to_num(losses[:, [best]], posinf=0)
    centred = regrets - regrets.mean(axis=0)
    errors = np.array([np.linalg.norm(np.bincount(clusters, each)) for each in centred.T])
    errors = np.minimum(errors, np.median(errors)).clip(1e-300)
    weights = finite * np.exp(-(regrets.sum(axis=0) / errors).clip(0, 700))
    weights[best] = 1
    weights[weights < LEAST_SHARE * weights.sum()] = 0
    return np.asarray(weights / weights.sum())
