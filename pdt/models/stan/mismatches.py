"""Compare the inputs with the declarations in a program's data block."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pdt.arrays import Array, Mask
from pdt.models.stan.program import Declaration, evaluate

_LARGEST_INT = 2**31 - 1


def data_mismatches(declared: Mapping[str, Declaration], data: Mapping[str, Any]) -> list[str]:
    """Return every reason for which Stan would refuse ``data``, as far as the text tells."""
    wrong = _wrong_sizes(declared, data)
    found = [
        f"model.inputs.{name}: it is {data[name]}, but all that it sizes have size {size}"
        for name, size in wrong.items()
    ]
    data = {**data, **wrong}  # so that one cause is named once
    for name, declaration in declared.items():
        if name in data:
            faults = _faults(declaration, np.asarray(data[name]), data)
            found += [f"model.inputs.{name}: {fault}" for fault in faults]
        elif 0 not in [evaluate(size, data) for size in declaration.sizes]:
            found.append(
                f"model.inputs: the program's data block declares {name}, which is missing"
            )
    return found


def sized_by(parameters: Mapping[str, Declaration], counts: set[str]) -> list[str]:
    """Return the parameters whose sizes mention one of ``counts``."""
    return [
        name
        for name, declaration in parameters.items()
        if counts.intersection(re.findall(r"\w+", " ".join(declaration.sizes)))
    ]


def out_of_bounds(
    declaration: Declaration, values: Array, data: Mapping[str, Any]
) -> Iterator[tuple[str, Mask]]:
    """Yield each bound that can be evaluated, as text, with the values that break it."""
    for side, beyond in (("lower", np.less), ("upper", np.greater)):
        limit = evaluate(declaration.bounds.get(side, ""), data)
        if limit is not None:
            yield f"{side}={limit:g}", beyond(values, limit)


def _wrong_sizes(declared: Mapping[str, Declaration], data: Mapping[str, Any]) -> dict[str, int]:
    """Return each size that several variables agree on, and that its own input contradicts."""
    lengths: dict[str, list[int]] = {}
    for name, declaration in declared.items():
        if name in data and np.ndim(data[name]) == len(declaration.sizes):
            for size, length in zip(declaration.sizes, np.shape(data[name]), strict=True):
                lengths.setdefault(size, []).append(length)
    return {
        size: first
        for size, (first, *others) in lengths.items()
        if set(others) == {first} and isinstance(data.get(size), int) and data[size] != first
    }


def _faults(declaration: Declaration, values: Array, data: Mapping[str, Any]) -> Iterator[str]:
    if not declaration.is_plain:
        return
    if declaration.type == "int":
        broken = (values != np.rint(values)) | (np.abs(values) > _LARGEST_INT)
        if broken.any():
            yield f"the program declares int, but {_offenders(values, broken)}"
    sizes = [evaluate(size, data) for size in declaration.sizes]
    if values.ndim != len(sizes) or any(
        size not in (None, given) for size, given in zip(sizes, values.shape, strict=True)
    ):
        yield f"the program declares {_shape(declaration, sizes)}, but {_given(values)}"
    for bound, broken in out_of_bounds(declaration, values, data):
        if broken.any():
            yield f"the program declares {bound}, but {_offenders(values, broken)}"


def _shape(declaration: Declaration, sizes: list[float | None]) -> str:
    named = [
        text if size is None or text == str(size) else f"{text} = {size}"
        for text, size in zip(declaration.sizes, sizes, strict=True)
    ]
    return f"size [{', '.join(named)}]" if named else "a single number"


def _given(values: Array) -> str:
    return f"it has size {list(values.shape)}" if values.ndim else "it is a single number"


def _offenders(values: Array, broken: Mask) -> str:
    if values.ndim == 0:
        return f"it is {values}"
    return f"{broken.sum()} of its {values.size} values break that, such as {values[broken][0]}"
