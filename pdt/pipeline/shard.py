"""Decide one shard of rows: read, sample, reduce, decide and write, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.storage.work import content_key
from pdt.tables.cells import with_numbers
from pdt.tables.columns import Columns
from pdt.tables.files import to_frame
from pdt.tables.pieces import Piece, chunk_rows, read_piece
from pdt.tables.shards import Shard

Format = Literal["parquet", "arrow"]


class Scorer(Protocol):
    """Whatever decides rows of a table: a trained run, or a simulator's policy."""

    @property
    def columns(self) -> Columns:
        """Which columns are copied, and which hold numbers though a CSV file has them as text."""

    @property
    def required(self) -> tuple[str, ...]:
        """The columns that deciding is known to read."""

    @property
    def reads_any(self) -> bool:
        """Whether deciding may read other columns too."""

    def decide_chunk(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return ``decision``, ``plug_in``, ``status`` and ``drifted`` for each row."""


@dataclass(frozen=True)
class Receipt:
    """What became of a shard. ``parts`` maps each file written to its partition's folders."""

    parts: dict[str, str]
    statuses: dict[str, int]
    n_drifted: int
    types: str  # of the columns written, which all shards must agree on


def shard_key(scorer: Scorer, shard: Shard, *context: object) -> str:
    """Name a shard's result by the content of its rows."""
    chunks = [
        (piece.partition, piece.is_csv, content_key(content))
        for piece in shard.pieces
        # A file that was too small to count is hashed in less time than it is parsed.
        for content in ([piece.file.read_bytes()] if piece.stop is None else _read(scorer, piece))
    ]
    return content_key(chunks, *context)


def score_shard(
    scorer: Scorer,
    shard: Shard,
    folder: Location,
    file_format: Format,
) -> Receipt:
    """Write one file into ``folder`` for each partition that the shard has rows of."""
    parts: dict[str, str] = {}
    statuses, n_drifted, types = Counter[str](), 0, ""
    for partition, group in groupby(shard.pieces, key=lambda piece: piece.partition):
        pieces = list(group)
        copied = [name for name in scorer.columns.copied if name not in pieces[0].partition_values]
        tables = []
        for chunk in _merged(scorer, pieces):
            decided = scorer.decide_chunk(_as_rows(scorer, chunk))
            table = _with_decisions(chunk.select(copied), decided)
            statuses += {
                each["values"]: each["counts"]
                for each in pc.value_counts(table["status"]).to_pylist()
            }
            n_drifted += int(decided["drifted"].sum())
            tables.append(table)
        name = f"{len(parts)}.{file_format}"
        table = _concatenate(tables, pieces)
        _write(table, folder / name, file_format)
        parts[name] = partition
        if len(table):
            types = ", ".join(f"{field.name}: {field.type}" for field in table.schema)
    return Receipt(parts, dict(statuses), n_drifted, types)


def first_rows(scorer: Scorer, piece: Piece, count: int) -> pd.DataFrame:
    return _as_rows(scorer, next(_read(scorer, piece)).slice(0, count))


def column_names(scorer: Scorer) -> tuple[str, ...]:
    """Return the columns that a file of rows may be known by."""
    return (*scorer.columns.copied, *scorer.required, *scorer.columns.numeric)


def _read(scorer: Scorer, piece: Piece) -> Iterator[pa.Table]:
    required = dict.fromkeys([*scorer.columns.copied, *scorer.required])
    return read_piece(piece, required, scorer.columns.numeric, everything=scorer.reads_any)


def _as_rows(scorer: Scorer, chunk: pa.Table) -> pd.DataFrame:
    # A model of the user's own expects numbers wherever the training table had them.
    untyped = [name for name in chunk.column_names if name not in scorer.columns.numeric]
    return to_frame(with_numbers(chunk, untyped) if scorer.reads_any else chunk)


def _merged(scorer: Scorer, pieces: list[Piece]) -> Iterator[pa.Table]:
    """Join the chunks of tiny files, so that they cost no more than one file of their rows."""
    waiting: list[pa.Table] = []
    n_waiting = 0
    for chunk in (chunk for piece in pieces for chunk in _read(scorer, piece)):
        if waiting and (
            n_waiting + len(chunk) > chunk_rows(chunk) or chunk.schema != waiting[0].schema
        ):
            yield pa.concat_tables(waiting)
            waiting, n_waiting = [], 0
        waiting.append(chunk)
        n_waiting += len(chunk)
    yield pa.concat_tables(waiting)


def _with_decisions(copied: pa.Table, decided: pd.DataFrame) -> pa.Table:
    columns = dict(zip(copied.column_names, copied.columns, strict=True))
    for name in decided.columns.drop(["status", "drifted"]):
        columns[name] = pa.array(decided[name], from_pandas=True)
    columns["status"] = pa.array(np.asarray(decided["status"], dtype=object), pa.string())
    # Writers differ in how they hold text, and the parts of one dataset must not.
    return pa.table({name: _plain(column) for name, column in columns.items()})


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_text = pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return column.cast(pa.string() if is_text else kind)


def _concatenate(tables: list[pa.Table], pieces: list[Piece]) -> pa.Table:
    try:
        return pa.concat_tables([table for table in tables if len(table)] or tables[:1])
    except pa.ArrowInvalid as error:
        raise InputError(
            f"the files from {pieces[0].file} to {pieces[-1].file} differ in their types: {error}"
        ) from None


def _write(table: pa.Table, target: Location, file_format: Format) -> None:
    with target.writing() as partial:
        if file_format == "parquet":
            parquet.write_table(table, partial, use_dictionary=["status"])
        else:
            with pa.ipc.new_file(partial, table.schema) as writer:
                writer.write_table(table)
