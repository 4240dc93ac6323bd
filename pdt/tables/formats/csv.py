"""CSV and its kin, compressed or not."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from pdt.storage.location import Location
from pdt.tables.csv_files import COMPRESSIONS, read_csv
from pdt.tables.formats.base import OpenTable, TableFormat


class Csv(TableFormat):
    name = "CSV"
    suffixes = tuple(
        text + packed for packed in ("", *COMPRESSIONS) for text in (".csv", ".tsv", ".txt")
    )
    is_text = True

    def read(self, path: Path, names: Collection[str] = (), *, mapped: bool = False) -> pa.Table:
        return pa.concat_tables(read_csv(path, names))

    @contextmanager
    def open(self, source: Location, names: Collection[str]) -> Iterator[OpenTable]:
        with source.as_local() as path:
            rows = read_csv(path, names)
            yield OpenTable(next(rows).schema, None, lambda asked: () if asked.stop == 0 else rows)
