"""NPE-MC: a spline flow q(theta | x), and the mean cost over its draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
import zuko
from torch import Tensor

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import CostTable
from pdt.amortized.methods.training_set import TrainingSet
from pdt.amortized.scaling import ZScores
from pdt.arrays import Array, Indices, to_numpy
from pdt.correctors.descent import Descent, train_while_improving, training_mode

N_DRAWS = 1000
RATE = 0.0005
MAX_NORM = 5.0
MOST_EPOCHS = 1000
PATIENCE = 20
GRID_SAMPLE = 100


@dataclass(frozen=True)
class Npe:
    """Draws outside the range of the simulations' ``theta``, ``low`` to ``high``, are rejected."""

    x_scores: ZScores
    theta_scores: ZScores
    weights: tuple[Array, ...]
    low: Array
    high: Array

    learns_cost: ClassVar[bool] = False
    rows_at_once: ClassVar[int] = 4

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        return CostTable(cost, actions, actions.grid_for(cost, theta[:GRID_SAMPLE]), theta)

    def predict(self, x: Array) -> Array:
        """Return draws (n_rows, n_draws, d). Rows share their noise, so each is decided alone."""
        noise = np.random.default_rng(0).standard_normal((N_DRAWS, len(self.low)), np.float32)
        context = torch.from_numpy(self.x_scores(x))[:, None]
        with training_mode(), torch.no_grad():
            transform = self._density.flow(context.expand(-1, N_DRAWS, -1)).transform
            scores = to_numpy(transform.inv(torch.from_numpy(noise).expand(len(x), -1, -1)))
        draws = self.theta_scores.mean + self.theta_scores.deviation * scores
        return np.stack([self._within_range(row) for row in draws])

    def cost_curves(self, predictions: Array, table: CostTable) -> Array:
        return np.stack([table.cost.table(draws, table.grid).mean(axis=0) for draws in predictions])

    def expected_cost(self, predictions: Array, table: CostTable, actions: Array) -> Array:
        return np.asarray(table.cost.by_row(predictions, actions).mean(axis=1))

    def member(self, index: int) -> Self:
        return self

    @cached_property
    def _density(self) -> "_Density":
        density = _Density(len(self.low), len(self.x_scores.mean), seed=0)
        for parameter, weights in zip(density.parameters(), self.weights, strict=True):
            parameter.data = torch.tensor(weights)
        return density

    def _within_range(self, draws: Array) -> Array:
        """Repeat the accepted draws in place of the others. If there are none, clip them all."""
        clipped = draws.clip(self.low, self.high)
        accepted = ((clipped == draws) | (self.low == self.high)).all(axis=1)
        return np.resize(clipped[accepted], draws.shape) if accepted.any() else clipped


class _Density(torch.nn.Module):
    """Five spline couplings of ten bins, with two hidden layers of 50."""

    def __init__(self, n_parameters: int, n_summaries: int, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.flow: Any = zuko.flows.NSF(
                n_parameters, n_summaries, bins=10, transforms=5, hidden_features=(50, 50), passes=2
            )

    def forward(self, theta: Tensor, x: Tensor) -> Any:
        return self.flow(x).log_prob(theta)


def train_npe(data: TrainingSet) -> Npe:
    x_scores, theta_scores = ZScores.learn(data.x), ZScores.learn(data.theta)
    x, theta = (
        data.tensor(x_scores(data.x)),
        data.tensor(theta_scores(data.theta)),
    )
    density = _Density(theta.shape[1], x.shape[1], int(data.rng.integers(2**31))).to(data.device)
    initial = {name: to_numpy(weights)[None] for name, weights in density.named_parameters()}
    held_out = torch.from_numpy(data.held_out(0)).to(data.device)

    def loss(parameters: list[Tensor], rows: Tensor) -> Tensor:
        named = {name: each.squeeze(0) for name, each in zip(initial, parameters, strict=True)}
        log_density: Tensor = torch.func.functional_call(density, named, (theta[rows], x[rows]))
        return -log_density.mean()

    descent = Descent(loss, list(initial.values()), data.device, max_norm=MAX_NORM)
    best = train_while_improving(
        descent,
        _epochs(data),
        lambda parameters: loss(parameters, held_out)[None],
        PATIENCE,
    )
    weights = tuple(each[0] for each in best)
    return Npe(
        x_scores,
        theta_scores,
        weights,
        data.theta.min(axis=0),
        data.theta.max(axis=0),
    )


def _epochs(data: TrainingSet) -> Iterator[tuple[Array, Indices]]:
    n_rows = len(data.x) - len(data.held_out(0))
    size = 50 if n_rows < 4000 else 200
    n_steps = max(n_rows // size, 1)
    for _ in range(MOST_EPOCHS):
        yield np.full(n_steps, RATE), data.batches(0, size, n_steps)
