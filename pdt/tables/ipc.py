"""Arrow IPC comes as a file, with an index of its batches, or as a stream, with none."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

STREAM_START, STREAM_END = b"\xff" * 4, b"\xff" * 4 + b"\x00" * 4


def is_stream(file: pa.NativeFile) -> bool:
    return bool(file.read_at(len(STREAM_START), 0) == STREAM_START)


def open_stream(file: pa.NativeFile) -> Any:
    """pyarrow takes a stream that is cut off between two batches for a whole one."""
    if file.read_at(len(STREAM_END), max(file.size() - len(STREAM_END), 0)) != STREAM_END:
        raise pa.ArrowInvalid("the stream is cut off: it has no end marker")
    file.seek(0)
    return pa.ipc.open_stream(file)


def batch_sizes(file: pa.NativeFile) -> list[int]:
    if is_stream(file):
        return [len(batch) for batch in open_stream(file)]
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
    return [reader.get_batch(i).num_rows for i in range(reader.num_record_batches)]


def open_batches(file: pa.NativeFile) -> tuple[pa.Schema, Callable[[int], Any]]:
    """Return the schema, and a function that reads a batch by its number, in rising order."""
    if not is_stream(file):
        reader = pa.ipc.open_file(file)
        return reader.schema, reader.get_batch
    stream = open_stream(file)
    batches = enumerate(stream)
    return stream.schema, lambda wanted: next(batch for i, batch in batches if i == wanted)
