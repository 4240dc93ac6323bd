"""The paper's 20-20-10 network, many copies at a time, in NumPy or torch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pdt.arrays import Array, is_tensor

HIDDEN = (20, 20, 10)


def initial_layers(
    n_networks: int, n_inputs: int, rng: np.random.Generator, widths: Sequence[int] = (*HIDDEN, 1)
) -> list[Array]:
    """Return weights (n_networks, n_out, n_in) and biases in turn, drawn as torch draws them."""
    return [
        rng.uniform(-1, 1, (n_networks, n_out, columns)).astype(np.float32) / n_in**0.5
        for n_in, n_out in pairwise((n_inputs, *widths))
        for columns in (n_in, 1)
    ]


def run_networks(layers: Sequence[Any], inputs: Any) -> Any:
    """Map inputs (n_rows, n_inputs) to outputs (n_rows, n_networks)."""
    signal = layers[0] @ inputs.T + layers[1]
    for weights, bias in zip(layers[2::2], layers[3::2], strict=True):
        signal = weights @ (signal.relu_() if is_tensor(signal) else np.maximum(signal, 0)) + bias
    return signal[:, 0].T
