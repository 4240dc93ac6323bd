"""Read published decisions, from a local disk or an object store."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.storage.headers import match_headers
from pdt.storage.location import Location
from pdt.storage.pieces import read_piece
from pdt.storage.publishing import DATE_KEY, DECISIONS, Output
from pdt.storage.shards import find_files
from pdt.storage.tables import to_frame


def read_decisions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the decisions that ``pdt run``, ``score`` or ``serve`` published under ``path``.

    Partition columns come back as text, so ``007`` stays ``007``. Dated results have a column
    ``run_date``. Each date is read from one whole version, even while a run replaces it.
    """
    return to_frame(decision_table(find_results(Location.of(path))))


def find_results(root: Location) -> list[Output]:
    """Return the results under ``root``, which may also be their ``decisions`` folder."""
    outputs = Output(root).published()
    if not outputs and root.name == DECISIONS:
        outputs = Output(root.parent).published()
    if not outputs:
        raise InputError(f"{root} holds no published decisions")
    return outputs


def decision_table(outputs: Iterable[Output]) -> pa.Table:
    return _stack(chunk for output in outputs for chunk in _chunks(output))


def read_rows(
    place: Location, required: Collection[str] = (), numeric: Collection[str] = ()
) -> pa.Table:
    """Read all of a file, or of a folder of files, whose headers may be spelled differently."""
    parts, seen = [], list[str]()
    for part in _chunks_in(place, required, numeric):
        names = match_headers(part.column_names, place, required=(), optional=seen)
        seen = list(dict.fromkeys([*seen, *names]))
        parts.append(part.rename_columns(names))
    return _stack(parts)


def _stack(tables: Iterable[pa.Table]) -> pa.Table:
    """A column whose type differs between files, as when CSV gave way to Parquet, becomes text."""
    parts = list(tables)
    parts = [part for part in parts if len(part)] or parts[:1]
    fields = {(field.name, field.type) for part in parts for field in part.schema}
    n_types = Counter(name for name, kind in fields if kind != pa.null() and not kind.num_fields)

    def agreed(part: pa.Table) -> pa.Table:
        kinds = [f.with_type(pa.string()) if n_types[f.name] > 1 else f for f in part.schema]
        return part.cast(pa.schema(kinds))

    return pa.concat_tables(map(agreed, parts), promote_options="permissive")


def _chunks(output: Output) -> Iterator[pa.Table]:
    for chunk in _chunks_in((output.current() or output.root) / DECISIONS):
        day = None if output.day is None else pa.repeat(str(output.day), len(chunk))
        yield chunk if day is None else chunk.append_column(DATE_KEY, day)


def _chunks_in(
    place: Location, required: Collection[str] = (), numeric: Collection[str] = ()
) -> Iterator[pa.Table]:
    for piece in find_files(place):
        yield from read_piece(piece, required, numeric, everything=True)
