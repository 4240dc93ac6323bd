"""Finished pieces of work, named by what went into them, so that none is done twice."""

import hashlib
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from pdt.release import RELEASE
from pdt.storage import saved
from pdt.storage.location import Location

DAY = 24 * 3600
UNUSED_WORK_SECONDS = 14 * DAY


def content_key(*inputs: object) -> str:
    """Hash tables, bytes and whatever ``saved`` can store. Another release gives other keys."""
    from xxhash import xxh3_128_digest  # as fast as memory, where SHA-256 is slower than sorting

    digest = hashlib.sha256(RELEASE.encode())
    for item in inputs:
        if isinstance(item, pa.Table):
            item = _table_bytes(item)
        piece = item if isinstance(item, bytes | pa.Buffer) else saved.fingerprint(item)
        digest.update(xxh3_128_digest(piece))
    return digest.hexdigest()[:24]


@dataclass(frozen=True)
class Work:
    """A folder of results by kind and key. Each is whole or absent."""

    root: Location
    prefix: str = ""

    def at(self, kind: str, key: str) -> Location:
        return self.root / kind / (self.prefix + key)

    def given(self, files: Sequence[Location]) -> "Work":
        """Return work that counts as done only while ``files`` hold what they hold now."""
        digests = [content_key(file.read_bytes()) for file in files]
        return Work(self.root, content_key(digests)[:8]) if files else self

    def expire(self, used: Collection[Location]) -> None:
        """Delete old work, except what the job that has just ended ``used``."""
        self.clear(UNUSED_WORK_SECONDS, keep={place.name for place in used})

    def clear(self, older_than: float, keep: Collection[str] = ()) -> int:
        """Delete the work of every kind that is so many seconds old. Return the bytes freed."""
        kinds = [name for name, info in self.root.listing().items() if not info.is_file]
        return sum(prune(self.root / kind, keep, older_than) for kind in kinds)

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


def grace_seconds(place: Location) -> float:
    """An object store has no lock, so anything younger may belong to a run that is still going."""
    return 0 if place.is_local else DAY


def is_recent(folder: Location) -> bool:
    """Tell whether any file in ``folder`` is still within its grace."""
    since = (time.time() - grace_seconds(folder)) * 1e9
    files = {} if folder.is_local else folder.listing(recursive=True)
    return any((info.mtime_ns or 0) > since for info in files.values())


def prune(folder: Location, keep: Collection[str] = (), older_than: float | None = None) -> int:
    """Delete the entries of ``folder`` that are not in ``keep``, and return the bytes freed.

    ``older_than`` is in seconds. By default it spares only what another run may still be using.
    """
    older_than = grace_seconds(folder) if older_than is None else older_than
    entries: dict[str, list[Any]] = {}
    for name, info in folder.listing(recursive=True).items():
        entries.setdefault(name.partition("/")[0], []).append(info)
    freed = 0
    for entry, infos in entries.items():
        age = time.time() - max(info.mtime_ns or 0 for info in infos) / 1e9
        if entry not in keep and (not older_than or age >= older_than):
            (folder / entry).remove()
            freed += sum(info.size or 0 for info in infos)
    return freed


def _table_bytes(table: pa.Table) -> pa.Buffer:
    table = table.replace_schema_metadata().combine_chunks()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
