"""Publishing, all or nothing: write a new version in full, then point to it.

On a local disk the names that users open are links through the pointer.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pyarrow import fs

from pdt.errors import InputError, PdtError
from pdt.storage import durable
from pdt.storage.location import Location
from pdt.storage.versions import DECISIONS as DECISIONS
from pdt.storage.versions import MANIFEST as MANIFEST
from pdt.storage.versions import Versions, is_link, link, link_text
from pdt.storage.work import Work

HOME = ".pdt"
DATE_KEY = "run_date"
UNDATED = "undated"
MODEL = "model"
TERMS = ".terms"  # what judging the decisions needs; a name with a dot gets no public link
SCORE_NAMES = [DECISIONS, MANIFEST]
RUN_NAMES = [*SCORE_NAMES, MODEL, "report.json", "report.html"]


@dataclass(frozen=True)
class Output:
    """The result under ``root``, or with a ``day``, that day's partition of it."""

    root: Location
    day: date | None = None

    @property
    def work(self) -> Work:
        return Work(self.root / HOME / "work")

    @property
    def slot(self) -> str:
        return UNDATED if self.day is None else f"{DATE_KEY}={self.day}"

    def published(self) -> list["Output"]:
        """Return every result under the root, in order of date."""
        pointed = (self.root / HOME / "current").listing()
        begun = results_named(self.root, {*pointed, *(self.root / HOME / "versions").listing()})
        return [each for each in begun if each.slot in pointed or each.current()]

    def current(self) -> Location | None:
        """Return the folder of the published version, if there is one."""
        return self._versions.current()

    def public(self, name: str) -> Location:
        """Return where users find ``name`` on a local disk. A day has its own partition."""
        if self.day is None:
            return self.root / name
        stem, dot, suffix = name.partition(".")
        return self.root / (stem + "s" if dot else stem) / f"{self.slot}{dot}{suffix}"

    def check(self, names: list[str]) -> None:
        """Refuse to publish ``names`` over anything that is not an earlier result of ours."""
        if self.root.is_file():
            raise InputError(f"{self.root} is a file, and the output must be a folder")
        if any((other.day is None) != (self.day is None) for other in self.published()):
            kind = "dated" if self.day is None else "undated"
            raise InputError(f"{self.root} holds {kind} results; use another output folder")
        for name in names if self.root.is_local else []:
            if self._is_taken(name):
                raise InputError(
                    f"{self.public(name)} was not written by PDT and will not be replaced; "
                    "move it, or use another output folder"
                )

    def claimed(self, names: list[str]) -> AbstractContextManager[object]:
        """Hold the output for one run. In an object store, the last run to finish wins."""
        self.check(names)
        return self.locked()

    def locked(self) -> AbstractContextManager[object]:
        refusal = f"another run is writing to {self.root}; wait for it to end"
        return exclusive(self.root / HOME / "lock", refusal)

    def publish(self, files: Mapping[str, Location | bytes]) -> None:
        """Replace the result by ``files``, which are named by their path within it."""
        previous, version = self.current(), self._versions.new()
        self.check(sorted({path.partition("/")[0] for path in files if path[0] != "."}))
        try:
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(_place, files.values(), [version / path for path in files]))
        except BaseException:
            version.remove()
            raise
        if self.root.is_local:
            # In a copy that lost its links, other readers would otherwise find this date alone.
            for result in self.published():
                result._restore_links()
            self._link(version)
        else:
            self._versions.point_to(version)
        # The version before stays, for readers that are in the middle of it.
        self._versions.drop_superseded(keep=previous)

    def withdraw(self) -> int:
        """Unpublish the result and delete its versions. Return the bytes freed."""
        shown = self._shown() if self.root.is_local else []
        freed = self._versions.withdraw()
        for name in shown:
            self.public(name).remove()
        return freed

    def drop_old_versions(self, older_than: float) -> int:
        """Under the root, delete the versions that are superseded. Return the bytes freed."""
        return sum(each._versions.drop_superseded(older_than) for each in self.published())

    @property
    def _versions(self) -> Versions:
        return Versions(self.root / HOME, self.slot)

    def _shown(self) -> list[str]:
        """Return the public names of the published version, less those that a user has taken."""
        return [name for name in _names(self.current()) if not self._is_taken(name)]

    def _is_taken(self, name: str) -> bool:
        """Tell a user's own file from a link of ours, and from what copying has made of one."""
        place = self.public(name)
        if is_link(place):
            return HOME not in Path(link_text(place)).parts
        if not place.exists() or link_text(place).endswith(f"{HOME}/current/{self.slot}/{name}"):
            return False
        if (current := self.current()) is None:
            return True
        return not _sizes(place) <= _sizes(current / name) | _sizes(self._versions.pointer / name)

    def _restore_links(self) -> None:
        if is_link(self._versions.pointer) or (current := self.current()) is None:
            return
        is_kept = current != self._versions.pointer and current.exists()
        if is_kept and self._shown() == _names(current):
            self._link(current)

    def _link(self, version: Location) -> None:
        before, names = self._shown(), _names(version)
        # Names that are new dangle until the pointer moves, so they all appear in that one step.
        for name in names:
            link(self.public(name), self._versions.pointer / name)
        self._versions.point_to(version)
        for name in set(before) - set(names):
            self.public(name).remove()


def results_named(root: Location, names: Iterable[str]) -> list[Output]:
    """Return, in order of date, the results whose slots are among ``names``."""
    found = (re.fullmatch(rf"{UNDATED}|{DATE_KEY}=(\d{{4}}-\d\d-\d\d)", n) for n in sorted(names))
    return [Output(root, date.fromisoformat(m[1]) if m[1] else None) for m in found if m]


@contextmanager
def exclusive(lock: Location, refusal: str | None = None) -> Iterator[None]:
    """Hold a lock that ends with the process. With no ``refusal`` to raise, wait for it.

    An object store has no locks.
    """
    from filelock import FileLock, Timeout

    if lock.is_local:
        durable.make_folder(Path(lock.parent.path))
    try:
        held = FileLock(lock.path, blocking=not refusal).acquire() if lock.is_local else None
    except Timeout:
        raise PdtError(refusal) from None
    with held or nullcontext():
        yield


def _place(content: Location | bytes, target: Location) -> None:
    if isinstance(content, bytes):
        target.write_bytes(content)
    elif target.is_local:
        with target.writing() as partial:  # which forces it to the disk
            content.copy_to(Location(str(partial)))
    else:
        content.copy_to(target)


def _names(version: Location | None) -> list[str]:
    return [name for name in version.listing() if name[0] != "."] if version else []


def _sizes(place: Location) -> set[tuple[str, int]]:
    """Return the name and size of each visible file at or under ``place``."""
    info = place.system.get_file_info(place.path)
    files = place.listing(recursive=True) if info.type == fs.FileType.Directory else {"": info}
    return {(name, f.size) for name, f in files.items() if f.is_file and f.base_name[0] != "."}
