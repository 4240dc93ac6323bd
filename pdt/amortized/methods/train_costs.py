"""Training of the default for several parameters, from each simulation's cost curve."""

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.methods.network import Ensemble
from pdt.amortized.methods.regression import CostRegression, CostShapes, leverage
from pdt.amortized.methods.reweighting import Reweighting, log_likelihoods
from pdt.amortized.methods.train_ensemble import BATCH_SIZE, N_MEMBERS, train_ensemble
from pdt.amortized.methods.training_set import TrainingSet
from pdt.amortized.scaling import ZScores
from pdt.amortized.tails import Tails, is_defined
from pdt.arrays import Array, spans
from pdt.evaluation.gains import estimate_mean

GRID_SAMPLE = 128
SHAPE_SAMPLE = 20_000
MOST_NOISE_TO_REGRESS = 10
N_FEATURE_SHAPES = 4
INFORMATIVE_SIGMAS = 3
N_EXTREME = 256
N_TYPICAL = 1024


def train_on_costs(data: TrainingSet) -> CostRegression | Reweighting:
    """Regress the costs on the observation, unless rare and large ones would drown the rest."""
    grid = data.actions.grid_for(data.cost, data.theta[:GRID_SAMPLE])
    costs = data.cost.table(data.theta[:SHAPE_SAMPLE], grid)
    shapes = CostShapes.learn(costs)
    scores = _shape_scores(data, shapes, grid, data.theta)
    if _noise_to_signal(costs) > MOST_NOISE_TO_REGRESS:
        return _train_reweighting(data, np.argsort(-leverage(scores))[:N_EXTREME])
    ensemble = train_ensemble(data, scores, np.zeros(scores.shape[1]), _squared_error)
    anchors, weights = shapes.anchor(costs)
    return CostRegression(ensemble, data.theta[anchors], grid, weights)


def _noise_to_signal(costs: Array) -> float:
    """Return the greatest deviation of a useful action's regret, over the least mean regret."""
    regrets = costs[:, np.unique(costs.argmin(axis=1))] - costs.min(axis=1, keepdims=True)
    regrets = regrets / (regrets.max() or 1.0)
    return float(regrets.std(axis=0).max() / (regrets.mean(axis=0).min() or 1.0))


def _shape_scores(data: TrainingSet, shapes: CostShapes, grid: Array, theta: Array) -> Array:
    blocks = spans(len(theta), SHAPE_SAMPLE)
    return np.concatenate([shapes.scores(data.cost.table(theta[rows], grid)) for rows in blocks])


def _train_reweighting(data: TrainingSet, extreme: Array) -> Reweighting:
    """Weigh the ``extreme`` rows, a sample of the others, and extreme rows stretched farther."""
    n_rows, tails = len(data.theta), Tails.learn(data.theta)
    extreme = extreme[: n_rows // 2]
    typical = np.delete(np.arange(n_rows), extreme)[:N_TYPICAL]
    stretched = tails.stretch(data.theta[extreme[: N_EXTREME // 2]])
    stretched = stretched[is_defined(data.cost, stretched, data.actions.grid())]
    values = np.vstack([data.theta[typical], data.theta[extreme], stretched])
    masses = np.repeat(
        [(n_rows - len(extreme)) / len(typical), 1, 1 / tails.size],
        [len(typical), len(extreme), len(stretched)],
    )
    some = [data.theta[:GRID_SAMPLE], data.theta[extreme[:GRID_SAMPLE]], stretched]
    grid = data.actions.grid_for(data.cost, np.vstack(some))
    features = _features(data, grid, np.vstack([data.theta, stretched]))
    start = np.repeat([0.0, -4.0], features.shape[1])  # a flat likelihood
    ensemble = train_ensemble(data, features[:n_rows], start, _contrastive_loss)
    if not _is_informative(data, ensemble, features):
        features = 0 * features  # the weights stay the prior's
    kept = np.vstack([features[typical], features[extreme], features[n_rows:]])
    return Reweighting(ensemble, values, grid, kept.T, np.log(masses))


def _features(data: TrainingSet, grid: Array, theta: Array) -> Array:
    """Describe each row by its cost curve's main shapes, and by theta's linear index of the first.

    The index tells a near miss from a safe case, which cost the same. Only simulations set scales.
    """
    n_rows = len(data.theta)
    shapes = CostShapes.learn(data.cost.table(data.theta[:SHAPE_SAMPLE], grid))
    scores = _shape_scores(data, shapes, grid, theta)[:, :N_FEATURE_SHAPES]
    inputs = _standardised(theta, n_rows)
    slopes = np.linalg.lstsq(inputs[:n_rows], scores[:n_rows, 1:2])[0]
    return _standardised(np.hstack([scores, inputs @ slopes]), n_rows)


def _standardised(columns: Array, n_rows: int) -> Array:
    scale = ZScores.learn(columns[:n_rows])
    return np.asarray((columns - scale.mean) / scale.deviation)


def _is_informative(data: TrainingSet, ensemble: Ensemble, features: Array) -> bool:
    """Tell whether the held-out loss is clearly below the prior's.

    Held-out costs cannot tell: they hold too few of the disasters that a chance pattern lets in.
    """
    rows = np.stack([data.held_out(i) for i in range(N_MEMBERS)])
    outputs = np.concatenate([ensemble.member(i)(data.x[each]) for i, each in enumerate(rows)])
    found, labels = torch.from_numpy(outputs).double(), torch.from_numpy(features[rows]).mT
    gains = (_contrastive_loss(found, 0 * labels) - _contrastive_loss(found, labels)).numpy()
    return estimate_mean(gains.ravel(), np.arange(gains.size)).exceeds(INFORMATIVE_SIGMAS)


def _squared_error(outputs: Tensor, scores: Tensor) -> Tensor:
    return (outputs - scores).square().sum(dim=1)


def _contrastive_loss(outputs: Tensor, features: Tensor) -> Tensor:
    """Return the negative log probability of each row's own simulation among those of its batch."""
    batches = (
        each.tensor_split(-(-each.shape[2] // BATCH_SIZE), 2) for each in (outputs, features)
    )
    log_probabilities = (logits.log_softmax(dim=2) for logits in map(log_likelihoods, *batches))
    return -torch.cat([each.diagonal(dim1=1, dim2=2) for each in log_probabilities], dim=1)
