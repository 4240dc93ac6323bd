"""Adam on many small models at once, as one batched tensor."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from pdt.arrays import Array, Device, Indices, to_numpy
from pdt.errors import FitError, InputError

MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8
WARM_UP_STEPS = 3
LEAST_AVERAGING_WEIGHT = 0.01

Objective = Callable[[list[Tensor], Tensor], Tensor]


def find_device(name: Device) -> torch.device:
    if name not in get_args(Device):
        raise InputError(f"device must be auto, cpu or cuda, not {name!r}")
    has_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise InputError("device is cuda, but torch finds no GPU here; use auto or cpu")
    return torch.device("cuda" if has_gpu else "cpu")


class Descent:
    """Minimises ``objective(parameters, rows)``, a sum over models.

    Adam treats each weight alone, so the models train exactly as they would one by one, unless
    ``max_norm`` clips their joint gradient. ``weight_decay`` is AdamW's. If ``averaged``, the
    result is a running average of the weights.

    On a GPU a step is one CUDA graph, so the objective must never wait for the host.
    ``torch.optim`` is not used: its first step imports a compiler, which takes longer than a whole
    search.
    """

    def __init__(
        self,
        objective: Objective,
        initial: Sequence[Array],
        device: torch.device,
        *,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        averaged: bool = False,
    ) -> None:
        self.objective, self.shapes = objective, [array.shape for array in initial]
        self.weight_decay, self.max_norm, self.averaged = weight_decay, max_norm, averaged
        flat = np.concatenate([array.ravel() for array in initial])
        # Weights, then the running means of the gradient, of its square and of the weights.
        self.state = as_float32(np.stack([flat, 0 * flat, 0 * flat, flat]), device)
        self.parameters = [piece.detach().requires_grad_() for piece in self._split(self.state[0])]
        self.result = self._split(self.state[3 if averaged else 0])
        self.n_steps = 0
        self._step: Callable[[Tensor, Tensor], None] | None = None

    def run(self, rates: Array, batches: Indices) -> list[Array]:
        """Take a step for each rate and batch of rows, and return a copy of the result."""
        schedule = as_float32(self._schedule(rates), self.state.device)
        self.n_steps += len(rates)
        all_rows = torch.from_numpy(batches).to(self.state.device)
        if self._step is None:
            on_gpu = self.state.is_cuda
            self._step = self._graph(schedule[0], all_rows[0]) if on_gpu else self._update
        for factors, rows in zip(schedule, all_rows, strict=True):
            self._step(factors, rows)
        return [to_numpy(parameter).copy() for parameter in self.result]

    def _split(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split([math.prod(shape) for shape in self.shapes])  # type: ignore[no-untyped-call]
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def _schedule(self, rates: Array) -> Array:
        """Return each step's size, the share of a weight that it keeps, and its averaging rate."""
        steps = self.n_steps + np.arange(1, len(rates) + 1)
        sizes = rates * np.sqrt(1 - MEMORY**steps) / (1 - MOMENTUM**steps)
        newest = np.maximum(LEAST_AVERAGING_WEIGHT, 4 / (steps + 3))
        return np.column_stack([sizes, 1 - rates * self.weight_decay, newest])

    def _update(self, factors: Tensor, rows: Tensor) -> None:
        weights, mean, square, average = self.state
        size, kept, newest = factors
        parts = torch.autograd.grad(self.objective(self.parameters, rows), self.parameters)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        if self.max_norm is not None:
            gradient.div_((gradient.dot(gradient).sqrt_() / self.max_norm).clamp_(min=1))
        if self.weight_decay:
            weights.mul_(kept)
        mean.lerp_(gradient, 1 - MOMENTUM)
        square.lerp_(gradient.square_(), 1 - MEMORY)
        weights.addcdiv_(mean * size, square.sqrt().add_(EPSILON), value=-1)
        if self.averaged:
            average.lerp_(weights, newest)

    def _graph(self, factors: Tensor, rows: Tensor) -> Callable[[Tensor, Tensor], None]:
        """Record one update, to be replayed with other contents in the same input tensors."""
        factors, rows, before = factors.clone(), rows.clone(), self.state.clone()
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                self._update(factors, rows)
        torch.cuda.current_stream().wait_stream(side)
        self.state.copy_(before)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._update(factors, rows)

        def replay(next_factors: Tensor, next_rows: Tensor) -> None:
            factors.copy_(next_factors)
            rows.copy_(next_rows)
            graph.replay()

        return replay


def train_while_improving(
    descent: Descent,
    rounds: Iterable[tuple[Array, Indices]],
    validate: Callable[[list[Tensor]], Tensor],
    patience: int,
) -> list[Array]:
    """Run rounds of (rates, batches), and return each model's parameters from its best round.

    Models lie along the first axis of every parameter, and ``validate`` gives each one's held-out
    loss. Training ends when none has improved for ``patience`` rounds.
    """
    best = [to_numpy(parameter).copy() for parameter in descent.result]
    least, stale = np.full(len(best[0]), np.inf), 0
    for rates, batches in rounds:
        latest = descent.run(rates, batches)
        losses = to_numpy(validate(descent.result))
        improved = losses < least
        least[improved] = losses[improved]
        for kept, parameter in zip(best, latest, strict=True):
            kept[improved] = parameter[improved]
        stale = 0 if improved.any() else stale + 1
        if stale >= patience:
            break
    if not np.isfinite(least).all():
        raise FitError("training never reached a finite loss on the held-out rows")
    return best


@contextmanager
def training_mode() -> Iterator[None]:
    """Set torch up for training, whatever the caller has set, and put it back afterwards.

    These tensors are too small to share between threads, and one thread sums in the same order on
    every machine. Unused weights decay towards zero, where denormal numbers are many times slower.
    """
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    flushes = sys.float_info.min / 2 == 0  # torch has no getter for this flag of the processor
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.set_flush_denormal(True)
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    finally:
        torch.set_flush_denormal(flushes)
        torch.set_default_dtype(dtype)
        torch.set_num_threads(threads)


def shuffled_batches(n_rows: int, size: int, n_steps: int, rng: np.random.Generator) -> Indices:
    """Return the rows of each step, (n_steps, size), from whole passes over the rows."""
    if n_rows <= size:
        return np.tile(np.arange(n_rows), (n_steps, 1))
    passes = [rng.permutation(n_rows) for _ in range(-(-n_steps * size // n_rows))]
    return np.concatenate(passes)[: n_steps * size].reshape(n_steps, size)


def cosine_rates(peak: float, n_steps: int) -> Array:
    return np.asarray(peak * (1 + np.cos(np.pi * np.arange(n_steps) / n_steps)) / 2)


def as_float32(array: Array, device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32, order="C")).to(device)
