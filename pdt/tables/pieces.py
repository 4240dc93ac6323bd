"""Stream a stretch of a Parquet, Arrow IPC or CSV file in chunks."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.tables import ipc
from pdt.tables.cells import with_decimal_points
from pdt.tables.csv_files import read_csv
from pdt.tables.files import (
    CSV_SUFFIXES,
    IPC_SUFFIXES,
    PARQUET_SUFFIXES,
    range_index,
    with_plain_types,
)
from pdt.tables.headers import match_headers

# A model samples rows in chunks counted from the start of their file, and files are cut only
# between chunks. So neither the shards nor the workers change a decision.
CHUNK_ROWS = 32_768
CHUNK_ROWS_WITH_DRAWS = 4096
NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "")
# Mapping is faster than reading, but kills the process if the file is cut short meanwhile.
MAPPED_FROM_BYTES = 100_000_000


@dataclass(frozen=True)
class Piece:
    """The rows of ``file`` from ``start`` to ``stop``, or to its end.

    ``partition`` is the file's hive folders, such as ``store=007/day=3``. A large CSV file or IPC
    stream is read from a Parquet ``copy``, because it cannot be entered in the middle.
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
    def source(self) -> Location:
        return self.copy or self.file

    @property
    def can_be_cut(self) -> bool:
        if not self.source.name.lower().endswith(IPC_SUFFIXES):
            return not self.source.name.lower().endswith(CSV_SUFFIXES)
        with _naming(self), self.source.open() as file:
            return not ipc.is_stream(file)

    @property
    def needs_copy(self) -> bool:
        return self.n_rows > 4 * CHUNK_ROWS and not self.can_be_cut

    @property
    def partition_values(self) -> dict[str, str | None]:
        pairs = (folder.split("=", 1) for folder in self.partition.split("/") if folder)
        return {unquote(k): None if v in NULL_PARTITIONS else unquote(v) for k, v in pairs}

    def folders(self, without: Collection[str]) -> str:
        """Return the partition's folders in an output. A null is empty, which all readers open."""
        pairs = (folder.split("=", 1) for folder in self.partition.split("/") if folder)
        kept = [
            (k, "" if v in NULL_PARTITIONS else v) for k, v in pairs if unquote(k) not in without
        ]
        return "/".join(map("=".join, kept))


def copy_csv(piece: Piece, target: Location, names: Collection[str]) -> None:
    """Write a CSV file, or another that cannot be cut, as Parquet."""
    with target.writing() as copy:
        chunks = _chunks(replace(piece, partition=""), (), names, everything=True)
        first = next(chunks)
        with parquet.ParquetWriter(copy, first.schema, compression="lz4") as writer:
            for chunk in chain([first], chunks):
                writer.write_table(chunk)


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
    with _naming(piece), _opened(piece, names) as (headers, index, read):
        chosen, at = choose([*headers, *index]), piece.start
        stored = [header for header in headers if header in chosen]
        for chunk in _in_chunks(read(stored or headers[:1])):  # with no column, no rows are counted
            columns = {}
            for header, name in chosen.items():
                if header in headers:
                    columns[name] = _compact(chunk[header])
                elif header in index:
                    ids = index[header][at : at + len(chunk)]
                    columns[name] = pa.array(np.arange(ids.start, ids.stop, ids.step))
                else:
                    columns[name] = pa.repeat(pa.scalar(partition[header], pa.string()), len(chunk))
            at += len(chunk)
            yield with_plain_types(pa.table(columns))


def _compact(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decode a categorical id, or each chunk would carry the ids of the whole file."""
    if not pa.types.is_dictionary(column.type):
        return column
    if all(len(part.dictionary) <= CHUNK_ROWS for part in column.chunks):
        return column
    return pa.chunked_array([_decoded(part) for part in column.chunks])


def _decoded(values: pa.DictionaryArray) -> pa.Array:
    words = values.dictionary
    if not pa.types.is_string_view(words.type):
        return values.dictionary_decode()
    # pyarrow cannot take from Polars' string views. Each is 16 bytes that point into the text.
    valid, views, *text = words.buffers()
    plain = pa.Array.from_buffers(pa.binary(16), len(words), [valid, views], offset=words.offset)
    taken = plain.take(values.indices)
    return pa.Array.from_buffers(words.type, len(taken), [*taken.buffers(), *text])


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
    with _naming(piece), piece.source.open() as file:
        if piece.source.name.lower().endswith(PARQUET_SUFFIXES):
            return _row_group_sizes(parquet.read_metadata(file))
        return ipc.batch_sizes(file)


Reader = Callable[[list[str]], Iterator[pa.Table]]


@contextmanager
def _opened(
    piece: Piece, names: Collection[str]
) -> Iterator[tuple[list[str], dict[str, range], Reader]]:
    """Give the file's column names, its range index, and a function that streams some columns."""
    source = piece.source
    if source.name.lower().endswith(CSV_SUFFIXES):
        with source.as_local() as path:
            batches = read_csv(path, names)
            empty = next(batches)
            rows = () if piece.stop == 0 else batches
            yield empty.column_names, {}, lambda _: chain([empty], rows)
    elif source.name.lower().endswith(PARQUET_SUFFIXES):
        with source.open() as file:
            reader = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            index = range_index(schema := reader.schema_arrow, reader.metadata.num_rows)
            yield schema.names, index, partial(_parquet_batches, reader, piece)
    else:
        is_mapped = source.is_local and Path(source.path).stat().st_size > MAPPED_FROM_BYTES
        with pa.memory_map(source.path) if is_mapped else source.open() as file:
            sizes = ipc.batch_sizes(file)
            schema, batch = ipc.open_batches(file)
            index = range_index(schema, sum(sizes))
            yield schema.names, index, partial(_ipc_batches, schema, sizes, batch, piece)


def _parquet_batches(reader: Any, piece: Piece, columns: list[str]) -> Iterator[pa.Table]:
    empty = reader.schema_arrow.empty_table().select(columns)

    def read(group: int) -> Any:
        return reader.iter_batches(chunk_rows(empty), [group], columns, use_threads=False)

    yield empty
    yield from _between(piece, _row_group_sizes(reader.metadata), read)


def _row_group_sizes(metadata: Any) -> list[int]:
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


def _ipc_batches(
    schema: pa.Schema,
    sizes: list[int],
    batch: Callable[[int], Any],
    piece: Piece,
    columns: list[str],
) -> Iterator[pa.Table]:
    yield pa.Table.from_batches([], schema).select(columns)
    yield from _between(piece, sizes, lambda i: [batch(i).select(columns)])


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
