"""Match inputs by the column names and row labels that they carry."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import pandas as pd

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.tables.frames import as_frame, is_frame

Names: TypeAlias = tuple[str, ...] | None


def labelled(values: Any, name: str) -> Any:
    """Return any library's frame, a dict of columns or a list of named rows as a pandas frame."""
    if is_frame(values):
        return as_frame(values, name)
    first = values[0] if isinstance(values, list | tuple) and values else None
    if isinstance(values, Mapping) or isinstance(first, Mapping | pd.Series):
        try:
            return pd.DataFrame(values)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be a table of real numbers: {error}") from None
    return values


def column_names(values: Any) -> Names:
    if not isinstance(values, pd.DataFrame) or _is_default(values.columns):
        return None
    names = tuple(map(str, values.columns))
    return names if len(set(names)) == len(names) else None


def select_columns(values: Any, names: Names, name: str) -> Any:
    """Return the columns ``names`` of a frame. Anything else is left to match by position."""
    values = labelled(values, name)
    if names is None or not isinstance(values, pd.DataFrame):
        return values
    frame = values.rename(columns=str)
    if absent := [column for column in names if column not in frame]:
        raise InputError(f"{name} has no column {absent[0]!r}; it needs {', '.join(names)}")
    return frame[list(names)]


def reorder_columns(matrix: Array, given: Names, wanted: Names, name: str) -> Array:
    """Put the columns ``given`` in the order ``wanted``. Unrelated names match by position."""
    if given is None or wanted is None or set(given).isdisjoint(wanted):
        return matrix
    if set(given) != set(wanted):
        raise InputError(f"{name} has columns {list(given)}, but should have {list(wanted)}")
    return matrix[:, [given.index(column) for column in wanted]]


def align_rows(values: Any, x: Any, name: str) -> Any:
    """Return ``values`` in the order of the rows of ``x``, if both carry row labels."""
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (values, x)):
        return values
    if len(values) != len(x) or values.index.equals(x.index):
        return values
    same_labels = values.index.is_unique and x.index.is_unique and x.index.isin(values.index).all()
    # Row numbers may be labels or mere positions, so they are safe only where the two agree.
    numbered = _is_default(values.index) or _is_default(x.index)
    if same_labels and not numbered:
        return values.reindex(x.index)
    if numbered and not same_labels:
        return values
    raise InputError(
        f"{name} and x have different row labels, so it is unclear which rows go together; give "
        f"them the same index, or pass {name}.to_numpy() to match by position"
    )


def _is_default(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))
