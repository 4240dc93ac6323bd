"""An ensemble of small networks, as one batched array in NumPy or torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pdt.amortized.scaling import ThreeViews
from pdt.arrays import Array, is_tensor


@dataclass(frozen=True)
class Ensemble:
    """Three SiLU layers and a linear shortcut, on the three views of an observation."""

    views: ThreeViews
    layers: tuple[Array, ...]

    def __call__(self, x: Array) -> Array:
        """Return outputs (n_members, n_outputs, n_rows)."""
        return np.asarray(run_ensemble(self.layers, self.views(x).T))

    def member(self, index: int) -> Self:
        return replace(self, layers=tuple(layer[index : index + 1] for layer in self.layers))


def run_ensemble(layers: Sequence[Any], inputs: Any) -> Any:
    """Map inputs (..., n_inputs, n_rows) to outputs (n_members, n_outputs, n_rows)."""
    *dense, shortcut = layers
    signal = dense[0] @ inputs + dense[1]
    for weights, bias in zip(dense[2::2], dense[3::2], strict=True):
        signal = weights @ _silu(signal) + bias
    return signal + shortcut @ inputs


def sigmoid(signal: Any) -> Any:
    return signal.sigmoid() if is_tensor(signal) else 0.5 + 0.5 * np.tanh(0.5 * signal)


def _silu(signal: Any) -> Any:
    if not is_tensor(signal):
        return signal * sigmoid(signal)
    import torch

    return torch.nn.functional.silu(signal)
