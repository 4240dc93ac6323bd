"""Find ids that occur twice, by their hashes, in memory that does not grow with the rows."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

HELD_HASHES = 1 << 20
MOST_SUSPECTS = 100  # ten billion distinct ids share about three hashes by chance
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


def hash_rows(ids: pa.Table) -> Hashes:
    """Hash each row alike on any machine, however its values are encoded. A null is a value."""
    hashes = np.zeros(len(ids), np.uint64)
    for column in ids.columns if len(ids) else ():
        words = np.concatenate([_words(part) for part in column.chunks if len(part)])
        if column.null_count:
            words[column.is_null().to_numpy()] = _ODD
        hashes = _mix(hashes ^ words)
    return hashes


def find_repeats(parts: Iterable[Hashes], n_rows: int) -> tuple[int, Hashes]:
    """Return how many of the ``n_rows`` hashes repeat an earlier one, and some that do.

    They are dealt by value into temporary files, each of which is then sorted alone.
    """
    n_buckets = -(-n_rows // HELD_HASHES) or 1
    edges = np.arange(1, n_buckets, dtype=np.uint64) * np.uint64((2**64 - 1) // n_buckets)
    n_repeats, suspects = 0, np.empty(0, np.uint64)

    def distinct(hashes: Hashes) -> Hashes:
        nonlocal n_repeats, suspects
        hashes.sort()
        repeats = np.flatnonzero(hashes[1:] == hashes[:-1])
        n_repeats += len(repeats)
        suspects = np.union1d(suspects, hashes[repeats])[:MOST_SUSPECTS]
        return np.delete(hashes, repeats)

    with tempfile.TemporaryDirectory(prefix="pdt-") as folder:
        buckets = [Path(folder, str(i)) for i in range(n_buckets)]
        for hashes in map(distinct, _joined(parts)):
            for bucket, share in zip(
                buckets, np.split(hashes, hashes.searchsorted(edges)), strict=True
            ):
                with bucket.open("ab") as file:
                    file.write(share.data)
        for bucket in buckets:
            distinct(np.fromfile(bucket, np.uint64))
    return n_repeats, suspects


def _joined(parts: Iterable[Hashes]) -> Iterator[Hashes]:
    held, n_held = [np.empty(0, np.uint64)], 0
    for part in parts:
        if n_held >= HELD_HASHES:
            yield np.concatenate(held)
            held, n_held = [], 0
        held.append(part)
        n_held += len(part)
    yield np.concatenate(held)


def _words(values: pa.Array) -> Hashes:
    """Return 64 bits for each value: its own if it is a whole number or a time, or else a hash."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _words(values.dictionary_decode())
    if pa.types.is_temporal(kind) and kind.bit_width <= 64:
        return _words(values.view(pa.int64() if kind.bit_width == 64 else pa.int32()))
    if pa.types.is_integer(kind):
        return np.asarray(pc.fill_null(values, 0)).astype(np.uint64)
    if pa.types.is_floating(kind):
        numbers = np.asarray(values.to_numpy(zero_copy_only=False), np.float64)
        return (numbers + 0.0).view(np.uint64)  # adding turns -0 into 0
    if isinstance(values, pa.ExtensionArray):
        return _words(values.storage)
    if pa.types.is_nested(kind):
        values = pa.array(map(repr, values.to_pylist()))
    elif pa.types.is_decimal(kind) or kind in (pa.bool_(), pa.null()):
        values = values.cast(pa.string())
    return _hash_bytes(values.cast(pa.large_binary()))


def _hash_bytes(values: pa.Array) -> Hashes:
    """Mix in eight bytes at a time. Making Python strings to hash is far slower."""
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, 8 * values.offset)
    padded = data[offsets[0] : offsets[-1]].to_pybytes() + bytes(8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # one from every byte on
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    hashes = lengths.astype(np.uint64) * _ODD
    for at in range(0, lengths.max(), 8):
        rows = slice(None) if lengths.min() > at else np.flatnonzero(lengths > at)
        word = words[starts[rows] + at] & _LOW_BYTES[np.minimum(lengths[rows] - at, 8)]
        hashes[rows] = _mix(hashes[rows] ^ word)
    return hashes


def _mix(words: Hashes) -> Hashes:
    """Scramble one to one, so that neighbouring ids spread evenly over all 64 bits."""
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * _ODD
    return words ^ (words >> np.uint64(32))
