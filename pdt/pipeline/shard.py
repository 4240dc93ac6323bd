"""Decide one shard of rows: read, sample, reduce and decide, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from pdt.errors import InputError
from pdt.pipeline.run import Run
from pdt.storage.work import content_key
from pdt.tables.cells import refuse_totals, with_numbers
from pdt.tables.columns import Columns
from pdt.tables.files import to_frame
from pdt.tables.pieces import Piece, chunk_rows, group_sizes, read_piece
from pdt.tables.repeats import hash_rows
from pdt.tables.shards import DatasetShape, Shard

Format = Literal["parquet", "arrow"]
Ids = dict[str, int | str | None]

ID_HASHES = "id-hashes"
FOLDER_VERSION = 2  # a shard's folder with other contents is not reused
MOST_NAMED = 5  # drifted rows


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
    drifted_ids: tuple[Ids, ...] = ()  # of the first few

    @property
    def n_rows(self) -> int:
        return sum(self.statuses.values())


def shard_key(scorer: Scorer, shard: Shard, *context: object) -> str:
    """Name a shard's result by the content of its rows."""
    chunks = [
        (piece.partition, piece.is_csv, content_key(content))
        for piece in shard.pieces
        # A file that was too small to count is hashed in less time than it is parsed.
        for content in (
            [piece.file.read_bytes()] if piece.stop is None else read_chunks(scorer, piece)
        )
    ]
    return content_key(FOLDER_VERSION, chunks, shard.layout, *context)


def score_shard(
    scorer: Scorer, shard: Shard, file_format: Format
) -> tuple[Receipt, dict[str, bytes]]:
    """Return the files to keep: one for each partition, and the hashes of the rows' ids."""
    parts, files, hashes, drifted_ids = dict[str, str](), {}, [], list[Ids]()
    statuses, n_drifted, types = Counter[str](), 0, ""
    layout = shard.layout
    for _, group in groupby(shard.pieces, key=lambda piece: piece.partition):
        pieces, tables = list(group), []
        for chunk in _merged(scorer, pieces):
            decided = scorer.decide_chunk(_as_rows(scorer, chunk))
            copied = copied_columns(scorer, chunk, layout)
            in_file = _for_file(copied, pieces[0], layout, len(chunk))
            tables.append(_with_decisions(in_file, decided))
            drifted = np.flatnonzero(decided["drifted"])
            n_drifted += len(drifted)
            if (ids := id_columns(scorer, copied)).num_columns:
                hashes.append(hash_rows(ids).tobytes())
                drifted_ids += _as_ids(ids.take(drifted[: MOST_NAMED - len(drifted_ids)]))
        name, table = f"{len(parts)}.{file_format}", _concatenate(tables, pieces)
        parts[name], files[name] = pieces[0].folders(layout.as_columns), _encode(table, file_format)
        statuses += dict(each.values() for each in pc.value_counts(table["status"]).to_pylist())
        if len(table):
            types = ", ".join(f"{field.name}: {field.type}" for field in table.schema)
    receipt = Receipt(parts, dict(statuses), n_drifted, types, tuple(drifted_ids))
    return receipt, {**files, ID_HASHES: b"".join(hashes)}


def copied_columns(scorer: Scorer, chunk: pa.Table, layout: DatasetShape) -> pa.Table:
    """Return what goes from the input to the output, in types that all the files share."""

    def shared(column: pa.ChunkedArray) -> pa.ChunkedArray:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_text = layout.as_text and (pa.types.is_integer(kind) or pa.types.is_date(kind))
        return column.cast(pa.string() if is_text or pa.types.is_large_string(kind) else kind)

    return pa.table({name: shared(chunk[name]) for name in scorer.columns.copied})


def has_declared_ids(scorer: Scorer) -> bool:
    """A saved maker has none: it copies whatever lies beside the draws."""
    return not isinstance(scorer, Run) or bool(scorer.columns.outcome)


def id_columns(scorer: Scorer, copied: pa.Table) -> pa.Table:
    """Return the columns that name a row, if any. Costs, fractions and lists alone name none."""
    ids = copied.select(scorer.columns.ids)
    if has_declared_ids(scorer):
        return ids
    named = [name for name in ids.column_names if not name.startswith("__index_level_")]
    kinds = [ids[name].type for name in named if name not in scorer.required]
    are_amounts = all(pa.types.is_floating(kind) or pa.types.is_nested(kind) for kind in kinds)
    return ids.select([] if are_amounts else named)


def name_row(ids: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {'(empty)' if v is None else v}" for name, v in ids.items())


def first_rows(scorer: Scorer, piece: Piece, count: int) -> pd.DataFrame:
    return _as_rows(scorer, next(read_chunks(scorer, piece)).slice(0, count))


def column_names(scorer: Scorer) -> tuple[str, ...]:
    """Return the columns that a file of rows may be known by."""
    return (*scorer.columns.copied, *scorer.required, *scorer.columns.numeric)


def read_chunks(scorer: Scorer, piece: Piece) -> Iterator[pa.Table]:
    required = dict.fromkeys([*scorer.columns.copied, *scorer.required])
    numeric = scorer.columns.numeric
    read = partial(read_piece, required=required, numeric=numeric, everything=scorer.reads_any)
    for chunk in read(piece):
        yield chunk
    if piece.is_csv and (piece.stop is None or piece.stop == sum(group_sizes(piece))):
        whole = partial(read, replace(piece, start=0, stop=None))
        refuse_totals(chunk, set(numeric) - set(scorer.columns.ids), piece.file, whole)


def _as_rows(scorer: Scorer, chunk: pa.Table) -> pd.DataFrame:
    # A model of the user's own expects numbers wherever the training table had them.
    untyped = [name for name in chunk.column_names if name not in scorer.columns.numeric]
    return to_frame(with_numbers(chunk, untyped) if scorer.reads_any else chunk)


def _merged(scorer: Scorer, pieces: list[Piece]) -> Iterator[pa.Table]:
    """Join the chunks of tiny files, so that they cost no more than one file of their rows."""
    waiting: list[pa.Table] = []
    n_waiting = 0
    for chunk in (chunk for piece in pieces for chunk in read_chunks(scorer, piece)):
        if waiting and (
            n_waiting + len(chunk) > chunk_rows(chunk) or chunk.schema != waiting[0].schema
        ):
            yield pa.concat_tables(waiting)
            waiting, n_waiting = [], 0
        waiting.append(chunk)
        n_waiting += len(chunk)
    yield pa.concat_tables(waiting)


def _for_file(copied: pa.Table, piece: Piece, layout: DatasetShape, n_rows: int) -> dict[str, Any]:
    """Leave out the columns that the file's folders hold."""
    partition = piece.partition_values
    columns = {name: copied[name] for name in copied.column_names if name not in partition}
    return columns | {
        key: pa.repeat(pa.scalar(partition.get(key), pa.string()), n_rows)
        for key in layout.as_columns
        if key not in columns
    }


def _as_ids(rows: pa.Table) -> list[Ids]:
    """Return the rows with values that JSON can hold."""
    return [
        {
            name: value if isinstance(value, int | None) else str(value)
            for name, value in row.items()
        }
        for row in rows.to_pylist()
    ]


def _with_decisions(copied: dict[str, Any], decided: pd.DataFrame) -> pa.Table:
    columns = dict(copied)
    for name in decided.columns.drop(["status", "drifted"]):
        values = pa.array(decided[name], from_pandas=True)
        columns[name] = values.cast(pa.string()) if values.type == pa.large_string() else values
    columns["status"] = pa.array(np.asarray(decided["status"], dtype=object), pa.string())
    columns["drifted"] = pa.array(decided["drifted"], pa.bool_())
    return pa.table(columns)


def _concatenate(tables: list[pa.Table], pieces: list[Piece]) -> pa.Table:
    try:
        return pa.concat_tables([table for table in tables if len(table)] or tables[:1])
    except pa.ArrowInvalid as error:
        raise InputError(
            f"the files from {pieces[0].file} to {pieces[-1].file} differ in their types: {error}"
        ) from None


def _encode(table: pa.Table, file_format: Format) -> bytes:
    sink = pa.BufferOutputStream()
    if file_format == "parquet":
        parquet.write_table(table, sink, use_dictionary=["status"])
    else:
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
    return bytes(sink.getvalue())
