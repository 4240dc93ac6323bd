"""The search as tensors. A *model* is one candidate on one fold, and all models train at once."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdt.arrays import Array, Mask, spans, to_numpy
from pdt.correctors.curves.candidates import CANDIDATES, WITH_NETWORK, Start
from pdt.correctors.descent import Descent, as_float32, cosine_rates, shuffled_batches
from pdt.correctors.network import initial_layers, run_networks
from pdt.evaluation.evidence import Evidence

PEAK_RATE = 0.03
MAX_SLOPE = 100.0
BLOCK_ROWS = 1024
NETWORK_ROWS = 1500  # with fewer rows than this, a network's weight decay grows quickly


class Batch:
    """Every model decides ``origin + step × correction``, and learns the correction.

    ``origins`` and ``steps`` are (n_rows, n_folds, n_candidates), and ``trains`` (n_rows, n_folds)
    marks the rows of each fold's models. A row's loss counts in units of its own step, so small
    items are served as well as large ones.
    """

    def __init__(
        self,
        evidence: Evidence,
        basis: Array,
        inputs: Array,
        origins: Array,
        steps: Array,
        trains: Mask,
        device: torch.device,
    ) -> None:
        tensor = partial(as_float32, device=device)
        n_seen = trains.sum(axis=0)[:, None]
        self.loss, self.device = evidence.loss, device
        self.smoothing = _smoothing(evidence.outcomes)
        self.outcomes = torch.tensor(evidence.outcomes[:, None], device=device)
        self.costs, self.basis, self.inputs = map(tensor, (evidence.summary.costs, basis, inputs))
        self.excess = tensor(origins - evidence.outcomes[:, None, None]).flatten(1)
        self.steps = tensor(steps).flatten(1)
        self.row_weights = tensor((trains / trains.mean(axis=0))[:, :, None])

        # Slopes in units of their root mean square make the priors mean the same for every loss.
        line = [each.start for each in CANDIDATES].index(Start.LINE) - len(CANDIDATES)
        slopes = self._slopes(
            self.outcomes, self.costs, self.excess[:, [line]], self.steps[:, [line]]
        )
        self.slope_unit = float(slopes.double().nan_to_num(0, 0, 0).square().mean().sqrt()) or 1.0

        # Scale each coefficient by √(nv / (1 + nv)), for n rows and prior variance v.
        data_to_prior = n_seen * np.stack([each.variances for each in CANDIDATES], axis=1)[:, None]
        self.shrinkage = tensor(np.sqrt(data_to_prior / (1 + data_to_prior)))
        self.precision = tensor(1 / (1 + data_to_prior))
        decays = np.array(
            [candidate.decay for candidate in CANDIDATES if candidate.decay is not None]
        )
        self.network_of = tensor(np.eye(len(CANDIDATES))[WITH_NETWORK])
        self.decay = tensor((decays * (1 + NETWORK_ROWS / n_seen) / n_seen).reshape(-1, 1, 1))

    def train(self, rng: np.random.Generator) -> tuple[Array, list[Array], Array]:
        """Return the weights (n_columns, n_folds, n_candidates), the layers and the corrections."""
        n_rows = len(self.basis)
        layers = initial_layers(len(self.decay), self.inputs.shape[1], rng)
        layers[-2][:] = layers[-1][:] = 0  # so that a network starts as no correction
        n_steps, size = (300, 256) if n_rows < 10_000 else (600, 512)
        descent = Descent(self._objective, [np.zeros(self.shrinkage.shape), *layers], self.device)
        weights, *layers = descent.run(
            cosine_rates(PEAK_RATE, n_steps), shuffled_batches(n_rows, size, n_steps, rng)
        )
        correct = partial(self._corrections, descent.parameters)
        with torch.no_grad():
            parts = [correct(self.basis[at], self.inputs[at]) for at in spans(n_rows, BLOCK_ROWS)]
        return weights * to_numpy(self.shrinkage), layers, to_numpy(torch.cat(parts))

    def _corrections(self, parameters: list[Tensor], basis: Tensor, inputs: Tensor) -> Tensor:
        weights, *layers = parameters
        linear = (basis @ (weights * self.shrinkage).flatten(1)).view(
            len(basis), -1, len(CANDIDATES)
        )
        networks = run_networks(layers, inputs).reshape(len(basis), -1, len(self.network_of))
        corrections: Tensor = linear + networks @ self.network_of
        return corrections

    def _slopes(self, outcomes: Tensor, costs: Tensor, excess: Tensor, steps: Tensor) -> Tensor:
        return self.loss.for_rows(costs).slope(outcomes, excess, self.smoothing * steps)

    def _objective(self, parameters: list[Tensor], rows: Tensor) -> Tensor:
        """Return a number whose gradient is that of every model's risk and prior."""
        take = partial(torch.index_select, dim=0, index=rows)
        corrections = self._corrections(parameters, take(self.basis), take(self.inputs))
        steps = take(self.steps)
        excess = take(self.excess).addcmul_(steps, corrections.detach().flatten(1))
        slopes = self._slopes(take(self.outcomes), take(self.costs), excess, steps)
        slopes.div_(self.slope_unit).nan_to_num_(0).clamp_(-MAX_SLOPE, MAX_SLOPE)
        risk = (slopes.view_as(corrections).mul_(take(self.row_weights)) * corrections).sum()
        weights, *layers = parameters
        prior = (self.precision * weights**2).sum()
        prior = sum(((self.decay * layer**2).sum() for layer in layers[::2]), prior)
        return risk / len(rows) + prior / 2


def _smoothing(outcomes: Array) -> float:
    """Return the width, in steps, over which the loss's kinks are rounded off.

    Smoothing lowers the variance, as a kernel does, and its bias matters more with more rows. Where
    many outcomes share one value, the best decision is often that very value.
    """
    commonest = np.unique(outcomes, return_counts=True)[1].max() / len(outcomes)
    return 0.03 if commonest > 0.15 else float(min(2 / np.cbrt(len(outcomes)), 0.4))
