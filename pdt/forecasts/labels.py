"""Row labels: telling them from positions."""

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


def is_positional(index: pd.Index) -> bool:
    """Tell whether ``index`` is a library's default numbering, which identifies nothing."""
    return (index.name is None or is_automatic_name(index.name)) and counts_from_zero(index)


def is_shuffled_count(index: pd.Index) -> bool:
    """Tell whether ``index`` is a default numbering whose rows have since been reordered."""
    if index.name is not None or not pd.api.types.is_integer_dtype(index):
        return False
    return not index.is_monotonic_increasing and counts_from_zero(index.sort_values())


def index_of(columns: pd.DataFrame) -> pd.Index:
    """Return the columns as labels: a MultiIndex if there are several."""
    if columns.shape[1] == 1:
        return columns.set_index(columns.columns[0]).index
    return pd.MultiIndex.from_frame(columns)


def grid_labels(array: Any, dims: Sequence[Hashable]) -> pd.Index | None:
    """Return the labels of a DataArray's ``dims``, flattened with the last varying fastest."""
    axes: list[pd.Index] = [array.get_index(dim) for dim in dims]
    if all(is_positional(axis) for axis in axes):
        return None
    if len(axes) == 1:
        return axes[0] if dims[0] in array.indexes else None
    places = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    levels = [
        axis.get_level_values(level)[place]
        for axis, place in zip(axes, places, strict=True)
        for level in range(axis.nlevels)
    ]
    return pd.MultiIndex.from_arrays(levels)
