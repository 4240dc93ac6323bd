"""The search as tensors. A *model* is one candidate on one fold, and all models train at once."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pdt.arrays import Array, Mask, to_numpy
from pdt.correctors.curves.candidates import CANDIDATES, Start
from pdt.correctors.descent import Descent, as_float32, cosine_rates, shuffled_batches
from pdt.evaluation.evidence import Evidence

PEAK_RATE = 0.03
MAX_SLOPE = 100.0
SMOOTHING = 0.1  # the width, in steps, over which the loss's kinks and jumps are rounded off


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
        origins: Array,
        steps: Array,
        trains: Mask,
        device: torch.device,
    ) -> None:
        tensor = partial(as_float32, device=device)
        n_seen = trains.sum(axis=0)[:, None]
        self.loss, self.device = evidence.loss, device
        self.outcomes = torch.tensor(evidence.outcomes[:, None], device=device)
        self.costs, self.basis = tensor(evidence.summary.costs), tensor(basis)
        self.excess = tensor(origins - evidence.outcomes[:, None, None]).flatten(1)
        self.steps = tensor(steps).flatten(1)
        self.row_weights = tensor((trains / trains.mean(axis=0))[:, :, None])

        # Slopes in units of their root mean square make the priors mean the same for every loss.
        centre = [[each.start for each in CANDIDATES].index(Start.CENTRE) - len(CANDIDATES)]
        slopes = self._slopes(
            self.outcomes, self.costs, self.excess[:, centre], self.steps[:, centre]
        )
        self.slope_unit = float(slopes.double().nan_to_num(0, 0, 0).square().mean().sqrt()) or 1.0

        # Scale each coefficient by √(nv / (1 + nv)), for n rows and prior variance v.
        data_to_prior = n_seen * np.stack([each.variances for each in CANDIDATES], axis=1)[:, None]
        self.shrinkage = tensor(np.sqrt(data_to_prior / (1 + data_to_prior)))
        self.precision = tensor(1 / (1 + data_to_prior))

    def train(self, rng: np.random.Generator) -> Array:
        """Return the weights, (n_columns, n_folds, n_candidates)."""
        n_rows = len(self.basis)
        n_steps, size = (300, 256) if n_rows < 10_000 else (600, 512)
        descent = Descent(self._objective, [np.zeros(self.shrinkage.shape)], self.device)
        [weights] = descent.run(
            cosine_rates(PEAK_RATE, n_steps), shuffled_batches(n_rows, size, n_steps, rng)
        )
        return np.asarray(weights * to_numpy(self.shrinkage), dtype=np.float64)

    def _slopes(self, outcomes: Tensor, costs: Tensor, excess: Tensor, steps: Tensor) -> Tensor:
        return self.loss.for_rows(costs).slope(outcomes, excess, SMOOTHING * steps)

    def _objective(self, parameters: list[Tensor], rows: Tensor) -> Tensor:
        """Return a number whose gradient is that of every model's risk and prior."""
        take = partial(torch.index_select, dim=0, index=rows)
        [weights] = parameters
        corrections = take(self.basis) @ (weights * self.shrinkage).flatten(1)
        steps = take(self.steps)
        excess = take(self.excess).addcmul_(steps, corrections.detach())
        slopes = self._slopes(take(self.outcomes), take(self.costs), excess, steps)
        slopes.div_(self.slope_unit).nan_to_num_(0).clamp_(-MAX_SLOPE, MAX_SLOPE)
        weighted = slopes.view(len(rows), -1, len(CANDIDATES)).mul_(take(self.row_weights))
        risk = (weighted.flatten(1) * corrections).sum() / len(rows)
        return risk + (self.precision * weights**2).sum() / 2
