"""Adam on many small models at once, as one batched tensor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pdt.arrays import Array, Indices, to_numpy
from pdt.errors import InputError

MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8
WARM_UP_STEPS = 3

Objective = Callable[[list[Tensor], Tensor], Tensor]


def find_device(name: Literal["auto", "cpu", "cuda"]) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {name!r}")
    has_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise InputError("device is cuda, but torch finds no GPU here; use auto or cpu")
    return torch.device("cuda" if has_gpu else "cpu")


class Descent:
    """Minimises ``objective(parameters, rows)``, a sum over models.

    Adam treats each weight alone, so the models train exactly as they would one by one. On a GPU a
    step is one CUDA graph, so the objective must never wait for the host. ``torch.optim`` is not
    used: its first step imports a compiler, which takes longer than a whole search.
    """

    def __init__(self, objective: Objective, initial: Sequence[Array], device: torch.device):
        self.objective = objective
        flat = np.concatenate([array.ravel() for array in initial])
        # Weights, then the running means of the gradient and of its square.
        self.state = as_float32(np.stack([flat, 0 * flat, 0 * flat]), device)
        pieces = self.state[0].split([array.size for array in initial])  # type: ignore[no-untyped-call]
        self.parameters = [
            piece.view(array.shape).detach().requires_grad_()
            for piece, array in zip(pieces, initial, strict=True)
        ]
        self.n_steps = 0
        self._step: Callable[[Tensor, Tensor], None] | None = None

    def run(self, rates: Array, batches: Indices) -> list[Array]:
        """Take a step for each rate and batch of rows, and return a copy of the parameters."""
        steps = self.n_steps + np.arange(1, len(rates) + 1)
        self.n_steps += len(rates)
        device = self.state.device
        sizes = as_float32(rates * np.sqrt(1 - MEMORY**steps) / (1 - MOMENTUM**steps), device)
        all_rows = torch.from_numpy(batches).to(device)
        if self._step is None:
            self._step = self._graph(sizes[0], all_rows[0]) if self.state.is_cuda else self._update
        for size, rows in zip(sizes, all_rows, strict=True):
            self._step(size, rows)
        return [to_numpy(parameter).copy() for parameter in self.parameters]

    def _update(self, size: Tensor, rows: Tensor) -> None:
        weights, mean, square = self.state
        parts = torch.autograd.grad(self.objective(self.parameters, rows), self.parameters)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        mean.lerp_(gradient, 1 - MOMENTUM)
        square.lerp_(gradient.square_(), 1 - MEMORY)
        weights.addcdiv_(mean * size, square.sqrt().add_(EPSILON), value=-1)

    def _graph(self, size: Tensor, rows: Tensor) -> Callable[[Tensor, Tensor], None]:
        """Record one update, to be replayed with other contents in the same input tensors."""
        size, rows, before = size.clone(), rows.clone(), self.state.clone()
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                self._update(size, rows)
        torch.cuda.current_stream().wait_stream(side)
        self.state.copy_(before)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._update(size, rows)

        def replay(next_size: Tensor, next_rows: Tensor) -> None:
            size.copy_(next_size)
            rows.copy_(next_rows)
            graph.replay()

        return replay


@contextmanager
def training_mode() -> Iterator[None]:
    """Set torch up for training, whatever the caller has set, and put it back afterwards.

    These tensors are too small to share between threads, and one thread sums in the same order on
    every machine. Unused weights decay towards zero, where denormal numbers are many times slower.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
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
