"""Read a whole table from CSV, Parquet or Arrow IPC."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.tables.cells import refuse_totals, with_decimal_points, with_numbers
from pdt.tables.csv_files import read_csv
from pdt.tables.headers import match_headers

CSV_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
IPC_SUFFIXES = (".arrow", ".feather", ".ipc")
SUFFIXES = CSV_SUFFIXES + PARQUET_SUFFIXES + IPC_SUFFIXES


def read_table(
    path: Path, *, text_columns: Collection[str] = (), columns: Collection[str] = ()
) -> pd.DataFrame:
    """Read the file at ``path``, whose suffix gives its format.

    ``columns`` must exist, up to letter case and spacing. In a CSV file,
    ``text_columns`` stay as typed, and any other column becomes numbers if all its values are.
    """
    name = path.name.lower()
    if not name.endswith(SUFFIXES):
        raise InputError(f"{path} is not a table: its name must end in {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    is_csv = name.endswith(CSV_SUFFIXES)
    named = [*columns, *text_columns]
    table = pa.concat_tables(read_csv(path, named)) if is_csv else _read_typed(path)
    names = match_headers(table.column_names, path, required=columns, optional=text_columns)
    table = table.rename_columns(names)
    if is_csv:
        numeric = set(columns) - set(text_columns)
        table = with_numbers(with_decimal_points(table, numeric, path), text_columns)
        refuse_totals(table, numeric, path)
    return to_frame(table)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert ``table`` so that each column can be written back in the type that it has now."""
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        becomes_float = column.null_count and (pa.types.is_integer(kind) or kind == pa.bool_())
        if becomes_float or pa.types.is_date(kind) or pa.types.is_decimal(kind):
            frame[name] = pd.arrays.ArrowExtensionArray(column)
    return frame


def _read_typed(path: Path) -> pa.Table:
    from pyarrow import feather, parquet

    try:
        if path.name.lower().endswith(PARQUET_SUFFIXES):
            with parquet.ParquetFile(path) as file:
                return file.read()
        return feather.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
