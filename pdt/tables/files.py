"""Read a whole table from a file."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.tables.cells import refuse_totals, with_decimal_points, with_numbers
from pdt.tables.formats import format_of
from pdt.tables.headers import match_headers


def read_table(
    path: Path, *, text_columns: Collection[str] = (), columns: Collection[str] = ()
) -> pd.DataFrame:
    """Read the file at ``path``, whose suffix gives its format.

    ``columns`` must exist, up to letter case and spacing. In a CSV file,
    ``text_columns`` stay as typed, and any other column becomes numbers if all its values are.
    """
    is_text = format_of(path).is_text
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    table = read_arrow(path, [*columns, *text_columns])
    names = match_headers(table.column_names, path, required=columns, optional=text_columns)
    table = table.rename_columns(names)
    if is_text:
        numeric = set(columns) - set(text_columns)
        table = with_numbers(with_decimal_points(table, numeric, path), text_columns)
        refuse_totals(table, numeric, path, lambda: [table])
    return to_frame(table)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert ``table`` so that each column can be written back in the type that it has now."""
    table = with_plain_types(table)
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        becomes_float = column.null_count and (pa.types.is_integer(kind) or kind == pa.bool_())
        if becomes_float or pa.types.is_date(kind) or pa.types.is_decimal(kind):
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    return frame


def with_plain_types(table: pa.Table) -> pa.Table:
    """Replace Polars' string views and unsigned category codes, which few functions take."""
    for place, kind in enumerate(table.schema.types):
        if (plain := _plain_type(kind)) != kind:
            table = table.set_column(place, table.field(place).name, table[place].cast(plain))
    return table


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        codes = pa.int32() if pa.types.is_unsigned_integer(kind.index_type) else kind.index_type
        return pa.dictionary(codes, _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def range_index(schema: pa.Schema, n_rows: int) -> dict[str, range]:
    """Return the named index that pandas stored in the metadata alone, as it was evenly spaced.

    ``n_rows`` counts the whole file: the metadata outlives a filter, and is then of no use.
    """
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in [None, *schema.names]
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == n_rows}


def with_range_index(table: pa.Table) -> pa.Table:
    """Restore a whole table's ``range_index`` as a column."""
    for name, ids in range_index(table.schema, len(table)).items():
        table = table.append_column(name, pa.array(np.arange(ids.start, ids.stop, ids.step)))
    return table


def read_arrow(path: Path, names: Collection[str] = (), *, mapped: bool = False) -> pa.Table:
    try:
        return with_range_index(format_of(path).read(path, names, mapped=mapped))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
