"""Stream a stretch of a file in chunks."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.tables.cells import with_decimal_points
from pdt.tables.files import range_index, with_plain_types
from pdt.tables.formats import format_of
from pdt.tables.formats.base import Request, TableFormat
from pdt.tables.headers import match_headers

# A model samples rows in chunks counted from the start of their file, and files are cut only
# between chunks. So neither the shards nor the workers change a decision.
CHUNK_ROWS = 32_768
CHUNK_ROWS_WITH_DRAWS = 4096
NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "")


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
        return format_of(self.file).is_text

    @property
    def source(self) -> Location:
        return self.copy or self.file

    @property
    def format(self) -> TableFormat:
        return format_of(self.source)

    @property
    def can_be_cut(self) -> bool:
        with _naming(self):
            return self.format.can_be_cut(self.source)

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
    with _naming(piece), piece.format.open(piece.source, names) as table:
        headers, index = table.schema.names, range_index(table.schema, table.n_rows or 0)
        chosen, at = choose([*headers, *index]), piece.start
        # With no column, no rows are counted.
        stored = [header for header in headers if header in chosen] or headers[:1]
        empty = pa.Table.from_batches([], table.schema).select(stored)
        batches = table.batches(Request(stored, piece.start, piece.stop, chunk_rows(empty)))
        for chunk in _in_chunks(chain([empty], batches)):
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
    with _naming(piece):
        return piece.format.group_sizes(piece.source)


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
