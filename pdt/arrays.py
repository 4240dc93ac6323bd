"""Array types, and the one place where other libraries' arrays become NumPy's."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Device = Literal["auto", "cpu", "cuda"]


def spans(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def is_tensor(values: object) -> bool:
    """Tell a torch tensor without importing torch, which takes a second."""
    return hasattr(values, "detach")


def is_on_gpu(values: object) -> bool:
    return bool(getattr(values, "is_cuda", False))


def to_numpy(values: Any) -> Array:
    """Return a NumPy view of ``values`` where there is one, and a copy otherwise."""
    if is_tensor(values):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    return np.asarray(values)
