"""Frames and columns from Polars, pyarrow or any library that streams Arrow, as pandas."""

from typing import Any

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.tables.files import to_frame, with_range_index


def is_frame(values: object) -> bool:
    """Tell a table of any library, even a lazy one, without reading it."""
    kind = type(values)
    if hasattr(kind, "__arrow_c_stream__"):
        return not (hasattr(kind, "dtype") or isinstance(values, pa.ChunkedArray))  # one column
    return _lazy_frame(values) is not None


def as_frame(table: Any, name: str) -> pd.DataFrame:
    """``name`` says in an error what the table is."""
    if not is_frame(table) or not isinstance(frame := as_pandas(table), pd.DataFrame):
        raise InputError(f"{name} must be a data frame, not {type(table).__name__}")
    return frame


def as_pandas(values: Any) -> Any:
    """Return another library's frame or column as pandas', and anything else as it is."""
    if isinstance(values, pd.DataFrame | pd.Series) or (arrow := as_arrow(values)) is None:
        return values
    if isinstance(arrow, pa.Table):
        return to_frame(with_range_index(arrow))
    return to_frame(pa.table({"": arrow}))[""].rename(None)


def as_arrow(values: Any) -> pa.Table | pa.ChunkedArray | None:
    """Return None for what is neither a frame nor a column."""
    if isinstance(values, pa.Table | pa.RecordBatch):
        return pa.table(values)  # which keeps pandas' metadata
    if hasattr(type(values), "__arrow_c_stream__"):
        column = pa.chunked_array(values)  # a table streams as one column of structs
        return pa.Table.from_struct_array(column) if pa.types.is_struct(column.type) else column
    if hasattr(type(values), "__arrow_c_array__"):
        return pa.chunked_array([pa.array(values)])
    lazy = _lazy_frame(values)
    return None if lazy is None else lazy.collect().to_arrow()


def _lazy_frame(values: Any) -> Any:
    if not hasattr(type(values), "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(values, pass_through=True)
    return frame if isinstance(frame, narwhals.LazyFrame) else None
