"""Cut the rows to be scored into shards of a few seconds' work."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from pdt.storage.location import Location
from pdt.tables.listing import partition_of, table_files
from pdt.tables.pieces import CHUNK_ROWS, Piece, group_sizes

MOST_CHUNKS = 8  # a shard
MOST_BYTES = 250_000_000
WANTED_SHARDS = 12
SMALL_FILE_BYTES = 256_000  # not worth opening just to count its rows
BYTES_A_ROW = 16
FILE_OVERHEAD_ROWS = 200  # what opening a file costs, in rows' worth of work


class DatasetShape(NamedTuple):
    """What all the shards of a job do alike, so that their files make one dataset."""

    as_columns: tuple[str, ...] = ()  # the partition keys that are not written as folders
    as_text: bool = False  # whole numbers and dates, since CSV files give theirs as text

    @classmethod
    def of(cls, files: Sequence[Piece], dated: bool) -> "DatasetShape":
        """pandas cannot read hive's folder for a null, so a key that has one becomes a column.

        A ``dated`` output keeps its folders, as all its dates must be laid out alike.
        """
        nulls = {key for piece in files for key, v in piece.partition_values.items() if v is None}
        return cls(() if dated else tuple(sorted(nulls)), len({f.is_csv for f in files}) > 1)


class Shard:
    """One task's rows. It is no dataclass, or Prefect would search each piece for futures."""

    def __init__(self, pieces: Sequence[Piece], layout: DatasetShape) -> None:
        self.pieces, self.layout = tuple(pieces), layout

    @property
    def name(self) -> str:
        first, *others = self.pieces
        name = f"{first.partition}/{first.file.name}".lstrip("/")
        if others:
            return f"{name} and {len(others)} more"
        return name if first.stop is None else f"{name} rows {first.start + 1} to {first.stop}"


def find_files(rows: Location) -> list[Piece]:
    """Return the tables at or under ``rows``."""
    sizes = table_files(rows)
    return [Piece(rows / name, partition_of(name), sizes[name] // BYTES_A_ROW) for name in sizes]


def plan_shards(
    files: Sequence[Piece], *, whole_groups: bool = False, dated: bool = False
) -> list[Shard]:
    """Split large files and batch small ones.

    Parquet is entered only at the start of a row group. Where reading is much of the work, as for
    stored draws, ``whole_groups`` spares each shard the rows before its own.
    """
    layout = DatasetShape.of(files, dated)
    counted = [_counted(piece) for piece in files]
    n_rows = sum(piece.n_rows for piece in counted)
    n_bytes = sum(piece.n_rows for piece in files) * BYTES_A_ROW
    chunks = n_rows // (max(WANTED_SHARDS, n_bytes // MOST_BYTES) * CHUNK_ROWS)
    # A power of two, so that a few more rows rarely move the cuts and spoil reuse.
    size = CHUNK_ROWS * min(1 << max(chunks, 1).bit_length() - 1, MOST_CHUNKS)
    shards, batch, load = [], list[Piece](), 0
    for piece in counted:
        if piece.stop is not None and piece.n_rows > size:
            for start, stop in pairwise([*_starts(piece, size, whole_groups), piece.n_rows]):
                part = Piece(piece.file, piece.partition, stop - start, start, stop, piece.copy)
                shards.append(Shard([part], layout))
            continue
        batch.append(piece)
        load += piece.n_rows + FILE_OVERHEAD_ROWS
        if load >= size:
            shards.append(Shard(batch, layout))
            batch, load = [], 0
    return [*shards, Shard(batch, layout)] if batch else shards


def _starts(piece: Piece, size: int, whole_groups: bool) -> Sequence[int]:
    if not (whole_groups and piece.format.decodes_whole_groups):
        return range(0, piece.n_rows, size)
    starts = [0]
    for end in accumulate(group_sizes(piece)):
        if starts[-1] + size <= end < piece.n_rows:
            starts.append(end)
    return starts


def _counted(piece: Piece) -> Piece:
    """Give a large file its exact number of rows, which lets it be cut."""
    if piece.n_rows * BYTES_A_ROW < SMALL_FILE_BYTES or not piece.can_be_cut:
        return piece
    n_rows = sum(group_sizes(piece))
    return replace(piece, n_rows=n_rows, stop=n_rows)
