"""Row labels: telling them from positions, and finding them in frames and DataArrays."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_AUTOMATIC_NAME = re.compile(r"(.*_)?dim_\d+")


def counts_from_zero(index: pd.Index) -> bool:
    """Tell whether ``index`` is 0, 1, ..., n - 1."""
    return pd.api.types.is_integer_dtype(index) and index.equals(pd.RangeIndex(len(index)))


def is_automatic_name(name: Hashable) -> bool:
    """Tell the names that xarray, ArviZ and PyMC give to a dimension that has none."""
    return _AUTOMATIC_NAME.fullmatch(str(name)) is not None


def is_nameless(index: pd.Index) -> bool:
    return index.nlevels == 1 and (index.name is None or is_automatic_name(index.name))


def is_positional(index: pd.Index) -> bool:
    """Tell whether ``index`` is a library's default numbering, which identifies nothing."""
    return is_nameless(index) and counts_from_zero(index)


def is_shuffled_count(index: pd.Index) -> bool:
    """Tell whether ``index`` is a default numbering whose rows have since been reordered."""
    if not is_nameless(index) or not pd.api.types.is_integer_dtype(index):
        return False
    return not index.is_monotonic_increasing and counts_from_zero(index.sort_values())


def index_of(columns: pd.DataFrame) -> pd.Index:
    """Return the columns as labels: a MultiIndex if there are several."""
    return joined([pd.Index(columns[name]) for name in columns])


def levels_of(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(level) for level in range(index.nlevels)]


def joined(levels: Sequence[pd.Index]) -> pd.Index:
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def grid_labels(array: Any, dims: Sequence[Hashable]) -> pd.Index | None:
    """Return the labels of a DataArray's ``dims``, flattened with the last varying fastest."""
    axes = [_axis_labels(array, dim) for dim in dims]
    if all(is_positional(axis) for axis in axes):
        return None
    if len(axes) == 1:
        return None if axes[0].name == dims[0] and dims[0] not in array.indexes else axes[0]
    places = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    pairs = zip(axes, places, strict=True)
    return joined([level[place] for axis, place in pairs for level in levels_of(axis)])


def other_coordinates(array: Any, dims: Sequence[Hashable]) -> tuple[pd.Index, ...]:
    """Return the coordinates along ``dims`` that are no index, flattened as ``grid_labels`` are."""
    sizes = {dim: array.sizes[dim] for dim in dims}
    return tuple(
        pd.Index(coordinate.variable.set_dims(sizes).to_numpy().reshape(-1), name=name)
        for name, coordinate in array.coords.items()
        if name not in array.indexes and coordinate.dims and set(coordinate.dims) <= set(dims)
    )


def _axis_labels(array: Any, dim: Hashable) -> pd.Index:
    """Where ``dim`` has no labels of its own, other coordinates may tell its rows apart."""
    index: pd.Index = array.get_index(dim)
    if dim in array.indexes and not is_positional(index):
        return index
    ids = [level for level in other_coordinates(array, [dim]) if level.dtype.kind != "f"]
    return joined(ids) if ids and joined(ids).is_unique else index
