"""Training of the default's ensembles: on a target's density, or on the cost of every action."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.methods.mixture import N_COMPONENTS, Mixture, components
from pdt.amortized.methods.network import Ensemble, run_ensemble
from pdt.amortized.methods.outputs import CostShapes, Outputs
from pdt.amortized.methods.target_scale import target_scale
from pdt.amortized.methods.training_set import TrainingSet
from pdt.amortized.scaling import ThreeViews
from pdt.arrays import Array
from pdt.correctors.descent import Descent, cosine_rates, train_while_improving
from pdt.correctors.network import initial_layers

N_MEMBERS = 5
HIDDEN = (64, 64, 64)
PEAK_RATE = 0.008
WEIGHT_DECAY = 0.1
BATCH_SIZE = 128
N_ROUNDS = 64
ROUND_STEPS = 25  # at 1,000 simulations; it grows as their cube root
PATIENCE = 20
TEMPER = 0.3
GRID_SAMPLE = 128
SHAPE_SAMPLE = 20_000

# Maps outputs and answers, each (n_members, n, n_rows), to losses (n_members, n_rows).
Criterion = Callable[[Tensor, Tensor], Tensor]


def train_mixture(data: TrainingSet) -> Mixture:
    scores, points, values = target_scale(data.theta[:, 0], data.rng)
    start = np.zeros((3, N_COMPONENTS))
    start[1] = np.linspace(-1, 1, N_COMPONENTS)  # apart, or the components would learn alike
    ensemble = _train(data, scores[:, None], start.ravel(), _surprise, _tempered_surprise)
    return Mixture(ensemble, values[:, None], points.astype(np.float32))


def train_outputs(data: TrainingSet) -> Outputs:
    grid = data.actions.grid_for(data.cost, data.theta[:GRID_SAMPLE])
    blocks = np.split(data.theta, range(SHAPE_SAMPLE, len(data.theta), SHAPE_SAMPLE))
    costs = data.cost.table(blocks[0], grid)
    shapes = CostShapes.learn(costs)
    mixes = np.concatenate([shapes.mixes(data.cost.table(block, grid)) for block in blocks])
    ensemble = _train(data, mixes, np.zeros(mixes.shape[1]), _squared_error, _squared_error)
    anchors, weights = shapes.anchor(costs)
    return Outputs(ensemble, data.theta[anchors], grid, weights)


def _surprise(outputs: Tensor, scores: Tensor) -> Tensor:
    """Return the negative log density, up to a constant."""
    logits, means, log_deviations = components(outputs)
    errors = (scores - means) * (-log_deviations).exp()
    joint: Tensor = logits.log_softmax(dim=1) - log_deviations - 0.5 * errors.square()
    return -joint.logsumexp(dim=1)


def _tempered_surprise(outputs: Tensor, scores: Tensor) -> Tensor:
    """Bound what one row can weigh: by the surprise itself, a single outlier stops training."""
    return -(-TEMPER * _surprise(outputs, scores)).exp()


def _squared_error(outputs: Tensor, mixes: Tensor) -> Tensor:
    return (outputs - mixes).square().sum(dim=1)


def _train(
    data: TrainingSet, answers: Array, start: Array, loss: Criterion, judge: Criterion
) -> Ensemble:
    """Train the members side by side, from outputs near ``start``. ``judge`` ends the training."""
    views, members = ThreeViews.learn(data.x), range(N_MEMBERS)
    inputs, wanted = data.tensor(views(data.x)), data.tensor(answers)
    layers = initial_layers(N_MEMBERS, inputs.shape[1], data.rng, (*HIDDEN, len(start)))
    layers[-1] += start[:, None]
    shortcut = np.zeros((N_MEMBERS, len(start), inputs.shape[1]))
    held_out = torch.from_numpy(np.stack([data.held_out(i) for i in members])).to(data.device)

    def mean(criterion: Criterion, parameters: list[Tensor], rows: Tensor) -> Tensor:
        seen, known = (torch.embedding(table, rows).mT for table in (inputs, wanted))
        return criterion(run_ensemble(parameters, seen), known).mean(dim=1)

    descent = Descent(
        lambda parameters, rows: mean(loss, parameters, rows).sum(),
        [*layers, shortcut],
        data.device,
        weight_decay=WEIGHT_DECAY,
        max_norm=N_MEMBERS**0.5,
        averaged=True,
    )
    n_steps = N_ROUNDS * round(ROUND_STEPS * (len(answers) / 1000) ** (1 / 3))
    batches = np.stack([data.batches(i, BATCH_SIZE, n_steps) for i in members], axis=1)
    rates = cosine_rates(PEAK_RATE, n_steps)
    rounds = zip(np.split(rates, N_ROUNDS), np.split(batches, N_ROUNDS), strict=True)
    best = train_while_improving(descent, rounds, partial(mean, judge, rows=held_out), PATIENCE)
    return Ensemble(views, tuple(best))
