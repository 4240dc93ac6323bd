"""Read all the rows of a file, or of a folder of files."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa

from pdt.storage.location import Location
from pdt.tables.headers import match_headers
from pdt.tables.listing import one_version
from pdt.tables.pieces import read_piece
from pdt.tables.shards import find_files


def read_rows(
    place: Location, required: Collection[str] = (), numeric: Collection[str] = ()
) -> pa.Table:
    """Read all of a file, or of a folder of files, whose headers may be spelled differently."""
    parts, seen = [], list[str]()
    for part in chunks_in(place, required, numeric):
        names = match_headers(part.column_names, place, required=(), optional=seen)
        seen = list(dict.fromkeys([*seen, *names]))
        parts.append(part.rename_columns(names))
    return stack_tables(parts)


def stack_tables(tables: Iterable[pa.Table]) -> pa.Table:
    """A column whose type differs between files, as when CSV gave way to Parquet, becomes text."""
    parts = list(tables)
    parts = [part for part in parts if len(part)] or parts[:1]
    fields = {(field.name, field.type) for part in parts for field in part.schema}
    n_types = Counter(name for name, kind in fields if kind != pa.null() and not kind.num_fields)

    def agreed(part: pa.Table) -> pa.Table:
        kinds = [f.with_type(pa.string()) if n_types[f.name] > 1 else f for f in part.schema]
        return part.cast(pa.schema(kinds))

    return pa.concat_tables(map(agreed, parts), promote_options="permissive")


def chunks_in(
    place: Location, required: Collection[str] = (), numeric: Collection[str] = ()
) -> Iterator[pa.Table]:
    with one_version(place):
        for piece in find_files(place):
            yield from read_piece(piece, required, numeric, everything=True)
