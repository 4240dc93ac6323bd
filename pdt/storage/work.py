"""Finished pieces of work, named by what went into them, so that none is done twice."""

import hashlib
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.metadata import version

import pyarrow as pa
from pyarrow import parquet

from pdt.storage import saved
from pdt.storage.location import Location

# An object store has no lock, so anything younger may belong to a run that is still going.
REMOTE_GRACE_SECONDS = 24 * 3600
RELEASE = version("predictive-decisions")


def content_key(*inputs: object) -> str:
    """Hash tables, bytes and whatever ``saved`` can store. Another release gives other keys."""
    digest = hashlib.sha256(RELEASE.encode())
    for item in inputs:
        if isinstance(item, pa.Table):
            item = _table_bytes(item)
        piece = item if isinstance(item, bytes | pa.Buffer) else saved.fingerprint(item)
        digest.update(hashlib.sha256(piece).digest())
    return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Work:
    """A folder of results by kind and key. Each is whole or absent."""

    root: Location

    def at(self, kind: str, key: str) -> Location:
        return self.root / kind / key

    def once(self, kind: str, key: str, compute: Callable[[], object]) -> Location:
        """Return where ``compute()`` is saved, calling it only if that is not yet so."""
        place = self.at(kind, key)
        if not saved.exists(place):
            saved.save(compute(), place)
        return place

    def put(self, kind: str, value: object) -> Location:
        return self.once(kind, content_key(value), lambda: value)

    def put_table(self, table: pa.Table) -> Location:
        place = self.at("tables", f"{content_key(table)}.parquet")
        if not place.exists():
            with place.writing() as partial:
                parquet.write_table(table, partial, row_group_size=65_536)
        return place


def prune(folder: Location, keep: Collection[str] = (), older_than: float = 0) -> None:
    """Delete the entries of ``folder`` that are not in ``keep``, and are at least so old."""
    if not folder.is_local:
        older_than = max(older_than, REMOTE_GRACE_SECONDS)
    touched: dict[str, float] = {}
    for name, info in folder.listing(recursive=True).items():
        entry = name.partition("/")[0]
        touched[entry] = max(touched.get(entry, 0), (info.mtime_ns or 0) / 1e9)
    for entry, when in touched.items():
        if entry not in keep and (not older_than or time.time() - when >= older_than):
            (folder / entry).remove()


def _table_bytes(table: pa.Table) -> pa.Buffer:
    table = table.replace_schema_metadata().combine_chunks()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
