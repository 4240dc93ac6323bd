"""Draws that stay on a GPU: they are sorted there, and only their order statistics come back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pdt.arrays import Array, to_numpy

DEVICE_BLOCK_VALUES = 64_000_000


@dataclass(frozen=True, eq=False)
class DeviceDraws:
    """A tensor (n_rows, n_draws), with as much of an array's behaviour as reducing it needs."""

    tensor: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return to_numpy(self.tensor[:0]).dtype

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, index: slice | tuple[Any, Any]) -> Any:
        """A slice of rows stays on the device. Picked cells come to the host."""
        if isinstance(index, slice):
            return DeviceDraws(self.tensor[index])
        return to_numpy(self.tensor[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(to_numpy(self.tensor), dtype)

    def mean(self, axis: int, dtype: Any) -> Array:
        return np.asarray(to_numpy(self.tensor.double().mean(axis)), dtype)

    def sorted(self) -> DeviceDraws:
        return DeviceDraws(self.tensor.sort(dim=1).values)


def is_on_gpu(values: object) -> bool:
    return bool(getattr(values, "is_cuda", False))
