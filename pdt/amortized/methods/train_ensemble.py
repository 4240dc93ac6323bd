"""Training of the default's ensemble, whose members each hold out other simulations."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.methods.network import Ensemble, run_ensemble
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

# Maps outputs and labels, each (n_members, n, n_rows), to losses (n_members, n_rows).
Criterion = Callable[[Tensor, Tensor], Tensor]


def train_ensemble(
    data: TrainingSet,
    labels: Array,
    start: Array,
    loss: Criterion,
    validation: Criterion | None = None,
) -> Ensemble:
    """Train the members side by side, from outputs near ``start``.

    Training stops early by the held-out ``validation`` loss, which by default is ``loss``.
    """
    views, members = ThreeViews.learn(data.x), range(N_MEMBERS)
    inputs, wanted = data.tensor(views(data.x)), data.tensor(labels)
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
    n_steps = N_ROUNDS * round(ROUND_STEPS * (len(labels) / 1000) ** (1 / 3))
    batches = np.stack([data.batches(i, BATCH_SIZE, n_steps) for i in members], axis=1)
    rates = cosine_rates(PEAK_RATE, n_steps)
    rounds = zip(np.split(rates, N_ROUNDS), np.split(batches, N_ROUNDS), strict=True)
    validate = partial(mean, validation or loss, rows=held_out)
    best = train_while_improving(descent, rounds, validate, PATIENCE)
    return Ensemble(views, tuple(best))
