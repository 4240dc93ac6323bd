"""Which files hold a table's rows, and whether they stay the same while they are read."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pdt.errors import InputError
from pdt.storage.access_keys import keys_hidden
from pdt.storage.location import Location
from pdt.tables.formats import format_of

# In these formats a log says which files hold the current rows. Each is known by a name in it.
LOGS = {
    "Delta": r"_delta_log",
    "Hudi": r"\.hoodie",
    "Iceberg": r"metadata/(v\d+|\d+-[^/]+)(\.gz)?\.metadata\.json(\.gz)?",
    "Paimon": r"snapshot/snapshot-\d+",
    "Spark streaming": r"_spark_metadata",
    "transactional Hive": r"(delete_)?delta_\d{7}_\d{7}(_\d+)?",
    "DuckLake": r"ducklake-[0-9a-f-]{36}(-delete)?\.parquet",
}
LOG_FOLDERS = ("_delta_log", ".hoodie", "metadata", "snapshot", "_spark_metadata")
_LOG = re.compile(rf"/(?:{'|'.join(LOGS.values())})(?=/|$)")


class Stamp(NamedTuple):
    """What any change to a file changes. Two machines may see it differently."""

    size: int
    time: int
    identity: Any = None  # on a local disk, the real path and when its inode last changed


def table_files(rows: Location) -> dict[str, int]:
    """Return the size of each file at or under ``rows``, by its path within it.

    Names that start with . or _ are not data. Any other is returned or refused.
    """
    entries = _entries(rows)
    files = {name: stamp for name, stamp in entries.items() if not _is_hidden(name)}
    real = [stamp.identity[0] for stamp in files.values() if stamp and rows.is_local]
    _refuse_logs(rows, entries, map(Location, real))
    sizes, seen = {}, dict[object, Location]()
    for name, stamp in files.items():
        file = rows / name
        if stamp is None:
            raise InputError(f"{file} is no ordinary file or folder, or is a link to nothing")
        format_of(file)
        first = seen.setdefault((partition_of(name), stamp.identity or name), file)
        if first != file:
            raise InputError(f"{first} and {file} are one file, through a link; remove the link")
        sizes[name] = stamp.size
    if not sizes:
        state = "holds no Parquet, Arrow or CSV file" if rows.exists() else "does not exist"
        raise InputError(f"{rows} {state}")
    return sizes


def partition_of(name: str) -> str:
    """Return the hive folders in a file's path, such as ``store=007/day=3``."""
    return "/".join(folder for folder in name.split("/")[:-1] if "=" in folder)


@contextmanager
def one_version(rows: Location) -> Iterator[None]:
    """Fail if a file at or under ``rows`` is changed, added or removed meanwhile.

    That is also the cause to name for any other failure, such as of a file that was half written.
    """
    before = _snapshot(rows)
    try:
        yield
    except Exception:
        refuse_changes(before, _snapshot(rows))
        raise
    refuse_changes(before, _snapshot(rows))


def stamps(files: Iterable[Location]) -> dict[Location, object]:
    return {file: _local_stamp(file.path) if file.is_local else _tags(file) for file in files}


def refuse_changes(before: dict[Location, object], after: dict[Location, object]) -> None:
    for file in before | after:
        if before.get(file) != after.get(file):
            change = "changed" if after.get(file) else "removed"
            raise InputError(
                f"{file} was {change if before.get(file) else 'added'} while the rows were read; "
                "run the job again once they are written in full"
            )


def _snapshot(rows: Location) -> dict[Location, object]:
    found = {rows / name: s for name, s in _entries(rows).items() if s and not _is_hidden(name)}
    # An object store's times are whole seconds, so the latest files could change and keep theirs.
    latest = max((stamp.time for stamp in found.values()), default=0)
    unsure = [file for file, stamp in found.items() if stamp.time == latest and not file.is_local]
    with ThreadPoolExecutor(16) as threads:
        tags = dict(zip(unsure, threads.map(_tags, unsure), strict=True))
    return {file: (stamp, tags.get(file)) for file, stamp in found.items()}


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "_")) for part in name.split("/"))


@keys_hidden()
def _entries(rows: Location) -> dict[str, Stamp | None]:
    """Return all but the visible folders, by relative path. A lone file's path is empty."""
    if rows.is_local:
        return dict(_walk(Path(rows.path), "")) if os.path.lexists(rows.path) else {}
    info = rows.system.get_file_info(rows.path)
    infos = {"": info} if info.is_file else rows.listing(recursive=True)
    return {name: Stamp(f.size, f.mtime_ns or 0) for name, f in infos.items() if f.is_file}


def _walk(path: Path, name: str, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Follow links. pyarrow's listing would leave out one that leads nowhere."""
    if _is_hidden(name) or not path.is_dir():
        yield name, _local_stamp(str(path))
        return
    if (real := path.resolve()) in above:
        raise InputError(f"{path} is a link to a folder that holds it; remove the link")
    for entry in sorted(path.iterdir()):
        yield from _walk(entry, f"{name}/{entry.name}".lstrip("/"), (*above, real))


def _local_stamp(path: str) -> Stamp | None:
    with suppress(OSError):
        if Path(path).is_file():
            stat = Path(path).stat()
            return Stamp(stat.st_size, stat.st_mtime_ns, (os.path.realpath(path), stat.st_ctime_ns))
    return None


@keys_hidden()
def _tags(file: Location) -> object:
    """Return what an object store says of a file, which includes a hash of its content."""
    with suppress(FileNotFoundError), file.open() as opened:
        tags = opened.metadata()
        kept = {key: tags[key] for key in ("ETag", "etag", "generation") if key in tags}
        return opened.size(), kept or file.system.get_file_info(file.path).mtime_ns
    return None


def _refuse_logs(rows: Location, names: Iterable[str], linked: Iterable[Location]) -> None:
    """Look for a log inside ``rows``, and above it and wherever its links lead."""
    outside = [place for place in linked if not place.path.startswith(f"{rows.path}/")]
    folders = {folder for place in (rows, *outside) for folder in _parents(place)}
    with ThreadPoolExecutor(16) as threads:
        above = threads.map(_log_names, [folder / log for folder in folders for log in LOG_FOLDERS])
        paths = [(rows / name).path for name in names] + [path for each in above for path in each]
    for found in filter(None, map(_LOG.search, paths)):
        kind = next(kind for kind, log in LOGS.items() if re.fullmatch(f"/(?:{log})", found[0]))
        raise InputError(
            f"{Location(found.string[: found.start()], rows.store)} is a table with a log "
            f"({kind}), whose files may hold rows that were since replaced or deleted; export its "
            "current rows to plain Parquet files in another folder"
        )


def _parents(place: Location) -> Iterator[Location]:
    while (place := place.parent).path:
        yield place


def _log_names(folder: Location) -> list[str]:
    with suppress(OSError):  # we may be allowed to read the rows and nothing above them
        if folder.exists():
            return [folder.path, *((folder / name).path for name in folder.listing())]
    return []
