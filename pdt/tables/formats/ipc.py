"""Arrow IPC comes as a file, with an index of its batches, or as a stream, with none."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import feather

from pdt.storage.location import Location
from pdt.tables.formats.base import OpenTable, Request, TableFormat, from_groups

STREAM_START, STREAM_END = b"\xff" * 4, b"\xff" * 4 + b"\x00" * 4
# Mapping is faster than reading, but kills the process if the file is cut short meanwhile.
MAPPED_FROM_BYTES = 100_000_000


class Ipc(TableFormat):
    name = "Arrow IPC"
    suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    def read(self, path: Path, names: Collection[str] = (), *, mapped: bool = False) -> pa.Table:
        with pa.OSFile(str(path)) as file:
            if _is_stream(file):
                return _open_stream(file).read_all()
        return feather.read_table(path, memory_map=mapped)

    @contextmanager
    def open(self, source: Location, names: Collection[str]) -> Iterator[OpenTable]:
        def batches(asked: Request) -> Iterator[pa.Table]:
            return from_groups(asked, sizes, lambda i: [batch(i).select(asked.columns)])

        is_mapped = source.is_local and Path(source.path).stat().st_size > MAPPED_FROM_BYTES
        with pa.memory_map(source.path) if is_mapped else source.open() as file:
            sizes = _batch_sizes(file)
            schema, batch = _open_batches(file)
            yield OpenTable(schema, sum(sizes), batches)

    def can_be_cut(self, source: Location) -> bool:
        with source.open() as file:
            return not _is_stream(file)

    def group_sizes(self, source: Location) -> list[int]:
        with source.open() as file:
            return _batch_sizes(file)


def _is_stream(file: pa.NativeFile) -> bool:
    return bool(file.read_at(len(STREAM_START), 0) == STREAM_START)


def _open_stream(file: pa.NativeFile) -> Any:
    """pyarrow takes a stream that is cut off between two batches for a whole one."""
    if file.read_at(len(STREAM_END), max(file.size() - len(STREAM_END), 0)) != STREAM_END:
        raise pa.ArrowInvalid("the stream is cut off: it has no end marker")
    file.seek(0)
    return pa.ipc.open_stream(file)


def _batch_sizes(file: pa.NativeFile) -> list[int]:
    if _is_stream(file):
        return [len(batch) for batch in _open_stream(file)]
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
    return [reader.get_batch(i).num_rows for i in range(reader.num_record_batches)]


def _open_batches(file: pa.NativeFile) -> tuple[pa.Schema, Callable[[int], Any]]:
    """Return the schema, and a function that reads a batch by its number, in rising order."""
    if not _is_stream(file):
        reader = pa.ipc.open_file(file)
        return reader.schema, reader.get_batch
    stream = _open_stream(file)
    batches = enumerate(stream)
    return stream.schema, lambda wanted: next(batch for i, batch in batches if i == wanted)
