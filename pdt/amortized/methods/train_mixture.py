"""Training of the default for one target, by maximum likelihood."""

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.methods.mixture import N_COMPONENTS, Mixture, components
from pdt.amortized.methods.target_scale import find_atoms, target_scale
from pdt.amortized.methods.train_ensemble import train_ensemble
from pdt.amortized.methods.training_set import TrainingSet

TEMPER = 0.3


def train_mixture(data: TrainingSet) -> Mixture:
    target, atoms = data.theta[:, 0], find_atoms(data.theta[:, 0])
    at_atom = target[:, None] == atoms
    elsewhere, scores = ~at_atom.any(axis=1), np.zeros(len(target))
    scores[elsewhere], points, values = target_scale(target[elsewhere], data.rng)
    means = np.linspace(-1, 1, N_COMPONENTS)  # apart, or the components would learn alike
    atom_logits = np.log(N_COMPONENTS * at_atom.sum(axis=0) / elsewhere.sum())
    start = np.concatenate([0 * means, means, 0 * means, atom_logits])
    labels = np.column_stack([scores, elsewhere, at_atom])
    ensemble = train_ensemble(data, labels, start, _log_loss, _tempered_loss)
    return Mixture(ensemble, np.append(values, atoms)[:, None], points.astype(np.float32))


def _log_loss(outputs: Tensor, labels: Tensor) -> Tensor:
    """Return the negative log of an atom's probability, or else of the density."""
    logits, means, log_deviations, atoms = components(outputs)
    scores, elsewhere, at_atom = labels[:, :1], labels[:, 1], labels[:, 2:]
    log_shares = torch.cat([logits, atoms], dim=1).log_softmax(dim=1)
    errors = (scores - means) * (-log_deviations).exp()
    joint: Tensor = log_shares[:, :N_COMPONENTS] - log_deviations - 0.5 * errors.square()
    return -elsewhere * joint.logsumexp(dim=1) - (at_atom * log_shares[:, N_COMPONENTS:]).sum(dim=1)


def _tempered_loss(outputs: Tensor, labels: Tensor) -> Tensor:
    """Bound what one row can weigh: by the log loss itself, a single outlier stops training."""
    return -(-TEMPER * _log_loss(outputs, labels)).exp()
