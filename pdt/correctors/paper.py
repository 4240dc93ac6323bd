"""The paper's two decision makers, trained as it trains them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdt.arrays import Indices, Mask
from pdt.correctors.cross_fit import CrossFit, choose, training_rows
from pdt.correctors.descent import Descent, as_float32, shuffled_batches
from pdt.correctors.network import initial_layers, run_networks
from pdt.correctors.priors import Prior, weights_to_try
from pdt.correctors.simple import LevelCorrector, NetworkCorrector
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import robust_scale

N_STEPS = 20_000
RATE = 0.01
BATCH_SIZE = 512
ODDS_RATIOS = np.exp(np.linspace(-6, 6, 121))


def train_networks(
    evidence: Evidence,
    prior: Prior,
    prior_weights: Sequence[float],
    trains: Mask,
    rng: np.random.Generator,
    device: torch.device,
    n_steps: int = N_STEPS,
) -> list[NetworkCorrector]:
    """Minimise Eq. 3 with one network for each λ, on that column of ``trains`` (n_rows, n)."""
    tensor = partial(as_float32, device=device)
    inputs, costs = tensor(evidence.summary.inner), tensor(evidence.summary.costs)
    outcomes, centre = tensor(evidence.outcomes[:, None]), tensor(prior.centre[:, None])
    precision = tensor(np.outer(prior.scale**-2.0, prior_weights))
    emphasis = tensor(trains / trains.mean(axis=0))
    width = tensor(np.array((robust_scale(evidence.outcomes) or 1.0) / 100))

    def objective(layers: list[Tensor], rows: Tensor) -> Tensor:
        decisions = run_networks(layers, inputs[rows])
        fixed, known = decisions.detach(), outcomes[rows]
        slopes = evidence.loss.for_rows(costs[rows]).slope(known, fixed - known, width)
        slopes = slopes.nan_to_num_(0).addcmul_(precision[rows], fixed - centre[rows])
        total: Tensor = (decisions * (slopes * emphasis[rows])).sum()
        return total / len(rows)

    descent = Descent(objective, initial_layers(len(prior_weights), inputs.shape[1], rng), device)
    batches = shuffled_batches(len(evidence), BATCH_SIZE, n_steps, rng)
    layers = descent.run(np.full(n_steps, RATE), batches)
    return [
        NetworkCorrector(tuple(layer[i : i + 1] for layer in layers))
        for i in range(len(prior_weights))
    ]


def learn_network(
    evidence: Evidence,
    folds: Indices,
    prior: Prior,
    prior_weight: float | None,
    rng: np.random.Generator,
    device: torch.device,
) -> CrossFit:
    """Train the paper's network. With no ``prior_weight``, the folds choose λ."""
    weights = weights_to_try(prior_weight)
    trains = training_rows(folds)
    n_sets = trains.shape[1]
    networks = train_networks(
        evidence,
        prior,
        np.repeat(weights, n_sets).tolist(),
        np.tile(trains, len(weights)),
        rng,
        device,
    )
    decisions = np.stack([network(evidence.summary, evidence.loss) for network in networks], axis=1)
    held_out = decisions.reshape(len(folds), len(weights), n_sets)[np.arange(len(folds)), :, folds]
    losses = evidence.losses(evidence.feasible.clip(held_out))
    best, nested = choose(losses, folds)
    return CrossFit(
        networks[(best + 1) * n_sets - 1],
        held_out=held_out[np.arange(len(folds)), nested],
        chosen={f"the paper's network at λ = {weights[best]:g}": 1.0},
        risk_by_prior_weight=dict(zip(weights, losses.mean(axis=0).tolist(), strict=True)),
    )


def learn_level(evidence: Evidence, folds: Indices) -> CrossFit:
    """Find the level of the quantile that loses least."""
    correctors = [LevelCorrector(float(ratio)) for ratio in ODDS_RATIOS]
    decisions = np.column_stack([each(evidence.summary, evidence.loss) for each in correctors])
    best, nested = choose(evidence.losses(evidence.feasible.clip(decisions)), folds)
    level = correctors[best].level(evidence.loss.for_rows(evidence.summary.costs)).mean()
    held_out = decisions[np.arange(len(folds)), nested]
    return CrossFit(correctors[best], held_out, {f"the quantile at {level:.3f}": 1.0})
