"""The versions of one result, and which of them is published.

On a local disk the pointer is a symbolic link, and in an object store a file that holds the
version's name. Tools that zip or sync a folder drop links, follow them, or turn them into text, so
a local link also has a plain record.
"""

import json
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from pdt.storage.access_keys import keys_hidden
from pdt.storage.location import Location
from pdt.storage.work import grace_seconds, is_recent, prune

DECISIONS, MANIFEST = "decisions", "manifest.json"
REPLACED = ".replaced"  # in a version that is superseded, whose age then counts from this file
UNRECORDED_NAME_LENGTH = 12  # of a version by release 0.1.0, which kept no record


@dataclass(frozen=True)
class Versions:
    home: Location
    slot: str

    @property
    def pointer(self) -> Location:
        return self.home / "current" / self.slot

    @property
    def folder(self) -> Location:
        return self.home / "versions" / self.slot

    @property
    def _record(self) -> Location:
        return self.home / "published" / self.slot

    def new(self) -> Location:
        return self.folder / uuid.uuid4().hex[:16]

    def current(self) -> Location | None:
        """Return the folder of the published version, if there is one."""
        name = _name_in(self.pointer) or _name_in(self._record)
        version = self.folder / name if name else self._latest_unrecorded()
        if version and version.exists():
            return version
        is_followed_link = not self.pointer.is_file() and self.pointer.listing()
        return self.pointer if is_followed_link else version

    def point_to(self, version: Location) -> None:
        previous = self.current()
        if previous and previous != version and previous.exists():
            (previous / REPLACED).write_bytes(b"")
        if self.home.is_local:
            link(self.pointer, version)
            self._record.write_bytes(version.name.encode())
            return
        if not self.pointer.is_file():
            self.pointer.remove()
        self.pointer.write_bytes(version.name.encode())

    def drop_superseded(self, older_than: float | None = None, keep: Location | None = None) -> int:
        """Delete what was superseded ``older_than`` seconds ago, and return the bytes freed.

        Without its pointer, a version has to show that by itself: it could be the only good copy.
        """
        current = self.current()
        if current is None or not current.exists():
            return 0
        older_than = grace_seconds(self.home) if older_than is None else older_than
        has_pointer, recorded = bool(_name_in(self.pointer)), _name_in(self._record)
        spared = {version.name for version in (current, keep) if version}
        for name in self.folder.listing().keys() - spared:
            mark = self.folder / name / REPLACED
            if mark.parent.is_file() or mark.exists():
                continue
            if not has_pointer or name == recorded:
                spared.add(name)
            elif older_than:
                mark.write_bytes(b"")
            elif is_recent(mark.parent):  # a job may be writing it
                spared.add(name)
        return prune(self.folder, spared, older_than)

    def withdraw(self) -> int:
        """Delete the pointer and every version, and return the bytes freed."""
        self._record.remove()
        self.pointer.remove()
        freed = prune(self.folder, older_than=0)
        self.folder.remove()
        return freed

    def _latest_unrecorded(self) -> Location | None:
        names = [name for name in self.folder.listing() if len(name) == UNRECORDED_NAME_LENGTH]
        times = {name: time for name in names if (time := _finished(self.folder / name))}
        return self.folder / max(times, key=times.__getitem__) if times else None


def is_link(place: Location) -> bool:
    return place.is_local and Path(place.path).is_symlink()


def link(place: Location, target: Location) -> None:
    """Links are relative, so the output folder can be moved."""
    if not is_link(place) and not place.is_file():
        place.remove()  # a rename cannot replace a folder
    with place.writing() as partial:
        partial.symlink_to(os.path.relpath(target.path, place.parent.path))


@keys_hidden()
def link_text(place: Location) -> str:
    """Return where a link leads, or the text of a file that is small enough to have been one."""
    if is_link(place):
        return str(Path(place.path).readlink())
    info = place.system.get_file_info(place.path)
    is_small = info.is_file and info.size <= 4096
    return place.read_bytes().decode(errors="ignore").strip() if is_small else ""


def _name_in(pointer: Location) -> str | None:
    found = re.search(r"[0-9a-f]{12,}$", link_text(pointer))
    return found[0] if found else None


def _finished(version: Location) -> tuple[str, int] | None:
    """Return when a version was written, unless it lacks the parts of some shard."""
    files = version.listing(recursive=True)
    shards = {found[1] for name in files if (found := re.match(rf"{DECISIONS}/.*part-(\d+)", name))}
    try:
        manifest = json.loads((version / MANIFEST).read_bytes())
        time = manifest["provenance"]["published"], files[MANIFEST].mtime_ns
        return time if len(shards) == manifest["shards"] else None
    except (OSError, ValueError, LookupError):
        return None
