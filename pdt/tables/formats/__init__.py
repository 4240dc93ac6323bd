"""The formats of users' tables. A file's suffix says which it is."""

from pathlib import Path

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.tables.formats import csv, ipc, parquet
from pdt.tables.formats.base import TableFormat

FORMATS: tuple[TableFormat, ...] = (csv.Csv(), parquet.Parquet(), ipc.Ipc())


def format_of(file: Path | Location) -> TableFormat:
    for each in FORMATS:
        if file.name.lower().endswith(each.suffixes):
            return each
    suffixes = ", ".join(suffix for each in FORMATS for suffix in each.suffixes)
    raise InputError(
        f"the format of {file} is unknown, so it is not a table: its name must end in {suffixes}. "
        "If it lies in a folder and holds no rows, move it, or start its name with _"
    )
