"""A tensor that answers NumPy's functions, so that one code reduces and decides on either device.

NumPy hands over any call that has such an array among its arguments, or as ``like=``. Only
``np.asarray`` and ``to_numpy`` bring it to the host, so the code that decides rows avoids them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor

from pdt.arrays import Array, to_numpy

TORCH_NAMES = {"equal": "eq", "invert": "bitwise_not", "power": "pow", "rint": "round"}


class DeviceArray(NDArrayOperatorsMixin):
    """Follows NumPy's rules for types. Arrays from the host join it on its device."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return self.tensor.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return to_numpy(torch.empty(0, dtype=self.tensor.dtype, device="cpu")).dtype

    @property
    def T(self) -> DeviceArray:  # noqa: N802
        return DeviceArray(self.tensor.T)

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[DeviceArray]:
        return map(DeviceArray, self.tensor)

    def __bool__(self) -> bool:
        return bool(self.tensor)

    def __getitem__(self, index: Any) -> DeviceArray:
        return DeviceArray(self.tensor[self._unwrap(index)])

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tensor[self._unwrap(index)] = self._tensor(values, self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(to_numpy(self.tensor), dtype)

    def astype(self, dtype: Any) -> DeviceArray:
        return DeviceArray(self._tensor(self, dtype))

    def reshape(self, *shape: int) -> DeviceArray:
        return DeviceArray(self.tensor.reshape(shape))

    def take(self, indices: Any, axis: int) -> DeviceArray:
        return DeviceArray(self.tensor.index_select(axis, self._tensor(indices)))

    def clip(self, low: Any, high: Any, out: Any = None) -> Any:
        return np.minimum(np.maximum(self, low), high, out=out)

    def all(self) -> bool:
        return bool(self.tensor.all())

    def max(self, axis: int) -> DeviceArray:
        return DeviceArray(self.tensor.amax(axis))

    def sum(self, axis: int) -> DeviceArray:
        return DeviceArray(self.tensor.sum(axis))

    def mean(self, axis: int, dtype: Any = None) -> DeviceArray:
        return DeviceArray(self.tensor.mean(axis, dtype=_torch_type(dtype or self.dtype)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        out, dtype = options.pop("out", None), options.pop("dtype", None)
        if method != "__call__" or options:
            return NotImplemented
        given = [type(each) if type(each) in (int, float) else each.dtype for each in inputs]
        types = ufunc.resolve_dtypes((*given, None), signature=(*[None] * ufunc.nin, dtype))
        function = getattr(torch, TORCH_NAMES.get(ufunc.__name__, ufunc.__name__))
        result = DeviceArray(function(*map(self._tensor, inputs, types)))
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: dict[str, Any]
    ) -> Any:
        if function is np.asarray:
            return DeviceArray(self._tensor(*args))
        if function is np.clip:
            return self.clip(*args[1:])
        if function is np.full:
            value = self._tensor(args[1], options.get("dtype"))
            return DeviceArray(value.expand(args[0]).contiguous())
        own: Any = {np.interp: _interp, np.sort: _sort}.get(function)
        counterpart = own or getattr(torch, function.__name__)
        return DeviceArray(counterpart(*self._unwrap(args), **options))

    def _tensor(self, values: Any, dtype: Any = None) -> Tensor:
        on_host = not isinstance(values, DeviceArray)
        tensor = torch.from_numpy(np.array(values, dtype, order="C")) if on_host else values.tensor
        return tensor.to(self.tensor.device, None if dtype is None else _torch_type(dtype))

    def _unwrap(self, values: Any) -> Any:
        if isinstance(values, tuple | list):
            return tuple(map(self._unwrap, values))
        return self._tensor(values) if isinstance(values, DeviceArray | np.ndarray) else values


def _torch_type(dtype: Any) -> torch.dtype:
    found: torch.dtype = getattr(torch, np.dtype(dtype).name)
    return found


def _sort(values: Tensor) -> Tensor:
    return values.sort().values


def _interp(values: Tensor, knots: Tensor, heights: Tensor) -> Tensor:
    """``np.interp``, also where knots repeat."""
    values = values.clamp(min=knots[0])
    left = torch.searchsorted(knots, values, right=True) - 1
    right = (left + 1).clamp(max=len(knots) - 1)
    share = ((values - knots[left]) / (knots[right] - knots[left])).where(right > left, 0)
    return heights[left].lerp(heights[right], share)
