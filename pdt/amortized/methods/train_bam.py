"""Training of BAM's network, with a fresh random action each time that it sees a simulation."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from pdt.amortized.methods.bam import Bam, action_scores
from pdt.amortized.methods.training_set import TrainingSet
from pdt.amortized.scaling import ZScores
from pdt.arrays import Array, Indices
from pdt.correctors.descent import Descent, cosine_rates, train_while_improving
from pdt.correctors.network import initial_layers, run_networks

WIDTHS = (50, 50, 50, 1)
BATCH_SIZE = 500
PEAK_RATE = 0.005
N_ROUNDS = 160
ROUND_STEPS = 100
PATIENCE = 30
VALIDATION_PAIRS = 10_000


def train_bam(data: TrainingSet) -> Bam:
    scaling = ZScores.learn(data.x)
    scores = scaling(data.x)

    def examples(rows: Indices) -> tuple[Array, Array]:
        actions = data.actions.sample(len(rows), data.rng)
        inputs = np.hstack([scores[rows], action_scores(data.actions, actions)])
        return inputs, data.cost(data.theta[rows], actions)

    _, pilot = examples(np.resize(np.arange(len(scores)), ROUND_STEPS * BATCH_SIZE))
    least, span = _output_range(pilot)

    def table(rows: Indices) -> Tensor:
        inputs, costs = examples(rows)
        return data.tensor(np.column_stack([inputs, ((costs - least) / span).astype(np.float32)]))

    held_out = table(np.resize(data.held_out(0), VALIDATION_PAIRS))
    positions = np.arange(ROUND_STEPS * BATCH_SIZE).reshape(ROUND_STEPS, BATCH_SIZE)
    current = held_out.new_zeros((positions.size, held_out.shape[1]))

    def rounds() -> Iterator[tuple[Array, Indices]]:
        for rates in np.split(cosine_rates(PEAK_RATE, N_ROUNDS * ROUND_STEPS), N_ROUNDS):
            # In place, as a CUDA graph reads the same memory at every step.
            current.copy_(
                table(np.resize(data.batches(0, BATCH_SIZE, ROUND_STEPS), positions.size))
            )
            yield rates, positions

    descent = Descent(
        lambda layers, rows: _squared_error(layers, torch.embedding(current, rows)).sum(),
        initial_layers(1, held_out.shape[1] - 1, data.rng, WIDTHS),
        data.device,
        averaged=True,
    )
    best = train_while_improving(
        descent, rounds(), lambda layers: _squared_error(layers, held_out), PATIENCE
    )
    return Bam(scaling, tuple(best), least, span)


def _output_range(costs: Array) -> tuple[float, float]:
    """Return the cost at a sigmoid of 0, and how much more it is at 1."""
    least, span = float(costs.min()), float(np.ptp(costs)) or 1.0
    # Most values of an unbounded cost lie near its least, where the sigmoid would be flat.
    is_unbounded = costs.mean() - least < span / 4
    return (least - span, 3 * span) if is_unbounded else (least, span)


def _squared_error(layers: list[Tensor], examples: Tensor) -> Tensor:
    predicted: Tensor = run_networks(layers, examples[:, :-1]).sigmoid()
    return (predicted - examples[:, -1:]).square().mean(dim=0)
