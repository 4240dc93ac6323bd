"""Parquet, which is entered at the start of a row group."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from pdt.storage.location import Location
from pdt.tables.formats.base import OpenTable, Request, TableFormat, from_groups

# Parquet compresses inside the file, though writers often name the codec last.
CODECS = ("gzip", "gz", "snappy", "zstd", "zst")


class Parquet(TableFormat):
    name = "Parquet"
    suffixes = (".parquet", ".pq", ".parq", ".pqt", *(f".parquet.{codec}" for codec in CODECS))
    decodes_whole_groups = True

    def read(self, path: Path, names: Collection[str] = (), *, mapped: bool = False) -> pa.Table:
        with parquet.ParquetFile(path) as file:
            return file.read()

    @contextmanager
    def open(self, source: Location, names: Collection[str]) -> Iterator[OpenTable]:
        with source.open() as file:
            reader = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            yield OpenTable(
                reader.schema_arrow, reader.metadata.num_rows, partial(_batches, reader)
            )

    def can_be_cut(self, source: Location) -> bool:
        return True

    def group_sizes(self, source: Location) -> list[int]:
        with source.open() as file:
            return _sizes(parquet.read_metadata(file))


def _batches(reader: Any, asked: Request) -> Iterator[pa.Table]:
    def read(group: int) -> Any:
        return reader.iter_batches(asked.batch_rows, [group], asked.columns, use_threads=False)

    return from_groups(asked, _sizes(reader.metadata), read)


def _sizes(metadata: Any) -> list[int]:
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
