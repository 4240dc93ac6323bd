"""What a job's shards must show together, before their decisions are published."""

from collections.abc import Iterator, Sequence

import numpy as np

from pdt.errors import InputError
from pdt.pipeline.score import Scored, load_scorer
from pdt.pipeline.shard import (
    Scorer,
    copied_columns,
    has_declared_ids,
    id_columns,
    name_row,
    read_chunks,
)
from pdt.storage.location import Location
from pdt.tables.repeats import find_repeats, hash_rows
from pdt.tables.shards import Shard


def check_rows(rows: Location, shards: Sequence[Shard], scored: Sequence[Scored]) -> None:
    """Refuse no rows, an id twice, and files whose decisions would not make one dataset."""
    pairs = list(zip(shards, scored, strict=True))
    n_rows = sum(each.receipt.n_rows for each in scored)
    if not n_rows:
        raise InputError(f"{rows} holds no rows, so nothing was published")
    _refuse_repeats(load_scorer(scored[0].model), pairs, n_rows)
    types = {each.receipt.types: shard.name for shard, each in pairs if each.receipt.types}
    if len(types) > 1:
        found = " and ".join(f"{name} gives ({kinds})" for kinds, name in types.items())
        raise InputError(f"the input files differ in their types: {found}")


def _refuse_repeats(scorer: Scorer, pairs: list[tuple[Shard, Scored]], n_rows: int) -> None:
    n_repeats, suspects = find_repeats((each.id_hashes() for _, each in pairs), n_rows)
    remedy = "give each row once"
    if not has_declared_ids(scorer):
        remedy += ", or add a column that tells them apart"
    for suspect in suspects:  # which two different ids may share
        seen: dict[str, str] = {}
        for ids, place in _rows_with(suspect, scorer, pairs):
            if ids in seen:
                raise InputError(
                    f"duplicate id: {seen[ids]} and {place} both have {ids}. Rows that repeat an "
                    f"id: {n_repeats:,} of {n_rows:,}. Nothing was published; {remedy}"
                )
            seen[ids] = place


def _rows_with(
    suspect: np.uint64, scorer: Scorer, pairs: list[tuple[Shard, Scored]]
) -> Iterator[tuple[str, str]]:
    """Yield the ids of each row that has this hash, and where the row is."""
    holders = (shard for shard, each in pairs if suspect in each.id_hashes())
    for piece, layout in ((piece, shard.layout) for shard in holders for piece in shard.pieces):
        at = piece.start
        for chunk in read_chunks(scorer, piece):
            ids = id_columns(scorer, copied_columns(scorer, chunk, layout))
            for row in np.flatnonzero(hash_rows(ids) == suspect):
                [values] = ids.slice(row, 1).to_pylist()
                yield name_row(values), f"row {at + row + 1:,} of {piece.file}"
            at += len(chunk)
