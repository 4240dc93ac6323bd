"""Stream a stretch of a Parquet, Arrow IPC or CSV file in chunks."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.tables.cells import with_decimal_points
from pdt.tables.csv_files import read_csv
from pdt.tables.files import CSV_SUFFIXES, PARQUET_SUFFIXES
from pdt.tables.headers import match_headers

# A model samples rows in chunks counted from the start of their file, and files are cut only
# between chunks. So neither the shards nor the workers change a decision.
CHUNK_ROWS = 32_768
CHUNK_ROWS_WITH_DRAWS = 4096
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Piece:
    """The rows of ``file`` from ``start`` to ``stop``, or to its end.

    ``partition`` is the file's hive folders, such as ``store=007/day=3``. A large CSV file is read
    from a Parquet ``copy`` of its text, because it cannot be entered in the middle.
    """

    file: Location
    partition: str
    n_rows: int  # an estimate, for a small file
    start: int = 0
    stop: int | None = None
    copy: Location | None = None

    @property
    def is_csv(self) -> bool:
        return self.file.name.lower().endswith(CSV_SUFFIXES)

    @property
    def needs_copy(self) -> bool:
        return self.is_csv and self.n_rows > 4 * CHUNK_ROWS and self.copy is None

    @property
    def partition_values(self) -> dict[str, str | None]:
        return partition_values(self.partition)


def partition_values(folders: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders.split("/") if "=" in folder)
    return {unquote(k): None if value == NULL_PARTITION else unquote(value) for k, value in pairs}


def copy_csv(piece: Piece, target: Location, names: Collection[str]) -> None:
    with piece.file.as_local() as path, target.writing() as copy:
        batches = read_csv(path, names)
        with parquet.ParquetWriter(copy, next(batches).schema, compression="lz4") as writer:
            for batch in batches:
                writer.write_table(batch)


def read_piece(
    piece: Piece,
    required: Collection[str] = (),
    numeric: Collection[str] = (),
    *,
    everything: bool,
) -> Iterator[pa.Table]:
    """Yield chunks with the ``required`` columns, or with ``everything``; at least one, if empty.

    Partition values become columns. They are text, as are all the columns of a CSV file, whose
    ``numeric`` columns, if it has them, get decimal points.
    """
    for chunk in _chunks(piece, required, numeric, everything):
        whole = _chunks(replace(piece, start=0, stop=None), required, numeric, everything)
        yield with_decimal_points(chunk, numeric, piece.file, whole) if piece.is_csv else chunk


def _chunks(
    piece: Piece, required: Collection[str], optional: Collection[str], everything: bool
) -> Iterator[pa.Table]:
    partition = piece.partition_values

    def choose(headers: list[str]) -> dict[str, str]:
        headers = headers + [key for key in partition if key not in headers]
        names = match_headers(headers, piece.file, required=required, optional=optional)
        pairs = zip(headers, names, strict=True)
        return {header: name for header, name in pairs if everything or name in required}

    names = {*required, *optional} - partition.keys()
    with _naming(piece), _opened(piece, names) as (headers, read):
        chosen = choose(headers)
        for chunk in _in_chunks(read([header for header in headers if header in chosen])):
            columns = {
                name: chunk[header]
                if header in headers
                else pa.repeat(pa.scalar(partition[header], pa.string()), len(chunk))
                for header, name in chosen.items()
            }
            yield pa.table(columns)


def chunk_rows(table: pa.Table) -> int:
    has_lists = any(pa.types.is_nested(kind) for kind in table.schema.types)
    return CHUNK_ROWS_WITH_DRAWS if has_lists else CHUNK_ROWS


def schema_of(piece: Piece, names: Collection[str] = ()) -> pa.Schema:
    """Return the piece's columns. Some of their ``names`` tell a CSV file's header from a title."""
    return next(_chunks(replace(piece, stop=0), (), names, everything=True)).schema


@contextmanager
def _naming(piece: Piece) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{piece.file} cannot be read: {error}") from None


def group_sizes(piece: Piece) -> list[int]:
    """Return the number of rows in each of the file's row groups, or record batches."""
    source = piece.copy or piece.file
    with _naming(piece), source.open() as file:
        if source.name.lower().endswith(PARQUET_SUFFIXES):
            return _row_group_sizes(parquet.read_metadata(file))
        return _batch_sizes(file)


Reader = Callable[[list[str]], Iterator[pa.Table]]


@contextmanager
def _opened(piece: Piece, names: Collection[str]) -> Iterator[tuple[list[str], Reader]]:
    """Give the file's column names, and a function that streams some of those columns."""
    source = piece.copy or piece.file
    if source.name.lower().endswith(CSV_SUFFIXES):
        with source.as_local() as path:
            batches = read_csv(path, names)
            empty = next(batches)
            yield empty.column_names, lambda _: chain([empty], () if piece.stop == 0 else batches)
    elif source.name.lower().endswith(PARQUET_SUFFIXES):
        with source.open() as file:
            reader = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            yield reader.schema_arrow.names, partial(_parquet_batches, reader, piece)
    else:
        with pa.memory_map(source.path) if source.is_local else source.open() as file:
            yield pa.ipc.open_file(file).schema.names, partial(_ipc_batches, file, piece)


def _parquet_batches(reader: Any, piece: Piece, columns: list[str]) -> Iterator[pa.Table]:
    empty = reader.schema_arrow.empty_table().select(columns)

    def read(group: int) -> Any:
        return reader.iter_batches(chunk_rows(empty), [group], columns, use_threads=False)

    yield empty
    yield from _between(piece, _row_group_sizes(reader.metadata), read)


def _row_group_sizes(metadata: Any) -> list[int]:
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


def _ipc_batches(file: Any, piece: Piece, columns: list[str]) -> Iterator[pa.Table]:
    reader = pa.ipc.open_file(file)
    yield reader.schema.empty_table().select(columns)
    yield from _between(piece, _batch_sizes(file), lambda i: [reader.get_batch(i).select(columns)])


def _batch_sizes(file: Any) -> list[int]:
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
    return [reader.get_batch(i).num_rows for i in range(reader.num_record_batches)]


def _between(piece: Piece, sizes: list[int], read: Callable[[int], Any]) -> Iterator[pa.Table]:
    """Yield the piece's rows from a file whose groups of rows have these ``sizes``."""
    stop = sum(sizes) if piece.stop is None else piece.stop
    for group, end in enumerate(accumulate(sizes)):
        at = end - sizes[group]
        for batch in read(group) if at < stop and end > piece.start else ():
            skip = max(piece.start - at, 0)
            if skip < len(batch):
                yield pa.Table.from_batches([batch.slice(skip, stop - at - skip)])
            at += len(batch)
            if at >= stop:
                return


def _in_chunks(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    rest, is_first = next(batches), True
    size = chunk_rows(rest)
    for batch in batches:
        rest = pa.concat_tables([rest, batch]) if len(rest) else batch
        while len(rest) >= size:
            yield rest.slice(0, size)
            rest, is_first = rest.slice(size), False
    if len(rest) or is_first:
        yield rest
