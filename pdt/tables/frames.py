"""Frames and columns from Polars, pyarrow or any library that streams Arrow, as pandas."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.tables.files import to_frame, with_range_index

UNNAMED_INDEX = "__index_level_0__"


def is_frame(values: object) -> bool:
    """Tell a table of any library, even a lazy one, without reading it."""
    if _streams_arrow(values):
        return not is_column(values)
    return _lazy_frame(values) is not None


def is_column(values: object) -> bool:
    if isinstance(values, pd.Series | pa.Array | pa.ChunkedArray):
        return True
    return _streams_arrow(values) and hasattr(type(values), "dtype")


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


def indexed_frame(source: Any) -> pd.DataFrame:
    """Return a frame or a column with the index that pandas stored in it, and lists uncopied."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return pd.DataFrame(source, copy=False)
    table = as_arrow(source)
    table = with_range_index(table if isinstance(table, pa.Table) else pa.table({"": table}))
    nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
    frame = to_frame(table.drop_columns(nested)).reindex(pd.RangeIndex(len(table)))
    for field in table.schema:
        notes = field.metadata or {}
        if hasattr(field.type, "value_field"):
            frame[field.name] = pd.arrays.ArrowExtensionArray(table[field.name])
        elif notes.get(b"ARROW:extension:name") == b"pandas.period":  # if pandas has not told Arrow
            step = json.loads(notes[b"ARROW:extension:metadata"])["freq"]
            frame[field.name] = pd.PeriodIndex.from_ordinals(frame[field.name], freq=step)
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [UNNAMED_INDEX])
    names = [index["name"] if isinstance(index, dict) else index for index in stored]
    if names := [name for name in names if name in frame]:
        frame = frame.set_index(names)
        frame.index.names = [None if name.startswith("__index_level_") else name for name in names]
    # Files turn default column numbers into text, and Polars into column_0 and so on.
    if all(name.removeprefix("column_") == str(place) for place, name in enumerate(frame.columns)):
        frame.columns = pd.RangeIndex(frame.shape[1])
    return frame


def as_arrow(values: Any) -> pa.Table | pa.ChunkedArray | None:
    """Return None for what is neither a frame nor a column."""
    if isinstance(values, pa.Table | pa.RecordBatch):
        return pa.table(values)  # which keeps pandas' metadata
    if _streams_arrow(values):
        column = pa.chunked_array(values)  # a table streams as one column of structs
        return pa.Table.from_struct_array(column) if pa.types.is_struct(column.type) else column
    if isinstance(values, pa.Array):
        return pa.chunked_array([values])
    lazy = _lazy_frame(values)
    return None if lazy is None else lazy.collect().to_arrow()


def _streams_arrow(values: object) -> bool:
    """xarray does too, but as a long table, which loses the shape."""
    return hasattr(type(values), "__arrow_c_stream__") and not hasattr(type(values), "dims")


def _lazy_frame(values: Any) -> Any:
    if not hasattr(type(values), "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(values, pass_through=True)
    return frame if isinstance(frame, narwhals.LazyFrame) else None
