"""The ways in which a table holds draws: a list a row, a column a row, or a line a value."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array, Indices
from pdt.errors import InputError
from pdt.forecasts.draws import Draws, as_draws
from pdt.forecasts.labels import index_of, is_automatic_name, is_positional

_DRAW_COLUMNS = ("draw", ".draw", "iteration", ".iteration")
_CHAIN_COLUMNS = ("chain", ".chain")
_ELEMENT = re.compile(r"(.+)\[(.+)\]")
_UNNAMED_INDEX = "__index_level_0__"


def draws_from_tables(
    tables: Sequence[pa.Table], variable: str | None, draw_axis: int | None
) -> Draws:
    """Return the draws in the parts of one table, whose layout is told from its columns."""
    table = pa.concat_tables(map(_with_index_column, tables), promote_options="permissive")
    if table.num_rows == 0:
        raise InputError("the table is empty")
    if lists := [field.name for field in table.schema if _is_list(field.type)]:
        return _from_lists(table, choose_variable(variable, lists))
    if elements := _element_columns(table.column_names):
        return _from_wide(table, elements[choose_variable(variable, list(elements))])
    frame = table.to_pandas()
    if any(column in frame for column in _DRAW_COLUMNS):
        return _from_long(frame, variable)
    if draw_axis is None:
        raise InputError(
            "expected a list column, columns such as y[1], or a draw column, but the columns "
            f"start with {table.column_names[:8]}; for a plain matrix, give draw_axis"
        )
    return as_draws(_matrix_frame(frame, tables[0]), draw_axis)


def choose_variable(variable: str | None, candidates: Sequence[str]) -> str:
    """Return ``variable`` if it is among the candidates, or else the only candidate."""
    if variable is None and len(candidates) == 1:
        return candidates[0]
    if variable is None or variable not in candidates:
        problem = "name the variable" if variable is None else f"there is no variable {variable!r}"
        raise InputError(f"{problem}; the choices are: {', '.join(candidates) or 'none'}")
    return variable


def _index_columns(table: pa.Table) -> list[object]:
    return list((table.schema.pandas_metadata or {}).get("index_columns", []))


def _with_index_column(table: pa.Table) -> pa.Table:
    """Restore evenly spaced ids, which pandas stores as a range in the metadata alone."""
    for index in _index_columns(table):
        if isinstance(index, dict) and index["name"] not in [None, *table.column_names]:
            ids = np.arange(index["start"], index["stop"], index["step"])
            if len(ids) == table.num_rows:
                table = table.append_column(index["name"], pa.array(ids))
    return table.replace_schema_metadata(None)


def _matrix_frame(frame: pd.DataFrame, source: pa.Table) -> pd.DataFrame:
    names = [
        index["name"] if isinstance(index, dict) else index for index in _index_columns(source)
    ]
    if stored := [name for name in names if name in frame]:
        frame = frame.set_index(stored)
        if stored == [_UNNAMED_INDEX]:
            frame.index.name = None
    # Arrow turns default column numbers into text.
    if list(frame.columns) == [str(place) for place in range(frame.shape[1])]:
        frame.columns = pd.RangeIndex(frame.shape[1])
    return frame


def _labels(columns: pd.DataFrame) -> pd.Index | None:
    if list(columns.columns) == [_UNNAMED_INDEX]:
        labels = index_of(columns).rename(None)
    else:
        columns = columns.drop(columns=_UNNAMED_INDEX, errors="ignore")
        if columns.shape[1] == 0:
            return None
        labels = index_of(columns)
    return None if is_positional(labels) else labels


def _numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    """Return the values, with NaN for nulls, and without a copy if there are none."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise InputError(f"draws must be numbers, but their type is {column.type}")
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _from_lists(table: pa.Table, variable: str) -> Draws:
    column = table[variable]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    width = int(lengths.max())
    # Unlike .values, flatten honours slices and skips null lists.
    parts = [_numbers(chunk.flatten()) for chunk in column.chunks]
    flat = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if (lengths == width).all():
        values = flat.reshape(len(lengths), width)
    else:
        values = _missing((len(lengths), width), flat.dtype)
        values[np.arange(width) < lengths[:, None]] = flat
    others = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    return Draws(values, _labels(table.select(others).to_pandas()))


def _missing(shape: tuple[int, int], dtype: np.dtype[np.generic]) -> Array:
    return np.full(shape, np.nan, dtype=np.result_type(dtype, np.float32))


def _element_columns(columns: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Map each variable to its columns, such as y[1,2], and those to their subscripts."""
    elements: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for column in columns:
        if match := _ELEMENT.fullmatch(column):
            elements[match[1]][column] = [part.strip() for part in match[2].split(",")]
    return dict(elements)


def _from_wide(table: pa.Table, elements: dict[str, list[str]]) -> Draws:
    subscripts = pd.DataFrame(list(elements.values()), index=list(elements))
    row_shape: tuple[int, ...] = ()
    if all(part.isdecimal() for parts in elements.values() for part in parts):
        subscripts = subscripts.astype(int).sort_values(list(subscripts.columns))
        first = int(subscripts.to_numpy().min())
        sizes = tuple(int(last) + 1 - first for last in subscripts.max())
        if first <= 1 and math.prod(sizes) == len(subscripts):
            row_shape = sizes
    values = np.stack([_numbers(table[column]) for column in subscripts.index])
    if row_shape:  # The subscripts fill an array, so they are positions.
        return Draws(values, row_shape=row_shape)
    return Draws(values, index_of(subscripts).set_names([None] * subscripts.shape[1]))


def _from_long(frame: pd.DataFrame, variable: str | None) -> Draws:
    if {".variable", ".value"} <= set(frame.columns):  # tidybayes' gather_draws
        variable = choose_variable(variable, list(frame[".variable"].unique()))
        frame = frame[frame[".variable"] == variable].drop(columns=".variable")
        frame = frame.rename(columns={".value": variable})
    draw_columns = [column for column in (*_CHAIN_COLUMNS, *_DRAW_COLUMNS) if column in frame]
    draw = _number_groups(frame, draw_columns, sort=True)
    frame = frame.drop(columns=[*draw_columns, _UNNAMED_INDEX], errors="ignore")
    varying = [column for column in frame if _varies_by_draw(frame[column], draw)]
    if variable not in frame:
        variable = choose_variable(variable, [str(column) for column in varying])
    keys = frame.drop(columns=[*varying, variable])
    row, labels = _number_rows(keys)
    if pd.Index(row * (draw.max() + 1) + draw).has_duplicates:
        raise InputError(
            f"several values of {variable} share one of {draw_columns} and one of "
            f"{list(keys.columns)}; each row needs labels of its own, present in every draw"
        )
    flat = _numbers(pa.array(frame[variable]))
    values = _missing((row.max() + 1, draw.max() + 1), flat.dtype)
    values[row, draw] = flat
    return Draws(values, labels)


def _number_groups(frame: pd.DataFrame, columns: list[str], *, sort: bool) -> Indices:
    if not columns:
        return np.zeros(len(frame), dtype=np.intp)
    groups = frame.groupby(columns, sort=sort, dropna=False, observed=True)
    return np.asarray(groups.ngroup(), dtype=np.intp)


def _varies_by_draw(column: "pd.Series[float]", draw: Indices) -> bool:
    """Tell a sampled quantity from a label, whose set of values is the same in most draws."""
    if not pd.api.types.is_numeric_dtype(column):
        return False
    fingerprints = np.zeros(draw.max() + 1, dtype=np.uint64)
    np.add.at(fingerprints, draw, pd.util.hash_pandas_object(column, index=False).to_numpy())
    return bool(np.unique(fingerprints, return_counts=True)[1].max() <= len(fingerprints) / 2)


def _number_rows(keys: pd.DataFrame) -> tuple[Indices, pd.Index | None]:
    """Order rows by tidybayes' or xarray's own counter, or else as they first appear."""
    counters = [column for column in keys.columns if column == ".row" or is_automatic_name(column)]
    others = [column for column in keys.columns if column not in counters]
    row = _number_groups(keys, counters + others, sort=bool(counters))
    first = np.unique(row, return_index=True)[1]
    return row, _labels(keys.iloc[first].drop(columns=".row", errors="ignore"))
