"""Publishing, all or nothing: write a new version in full, then point to it.

On a local disk the pointer is a symbolic link, and the names that users open are links through it.
In an object store it is a small file that holds the version's name.
"""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pdt.errors import InputError, PdtError
from pdt.storage.location import Location
from pdt.storage.work import Work, prune

HOME = ".pdt"
DATE_KEY = "run_date"
UNDATED = "undated"
DECISIONS, MANIFEST, MODEL = "decisions", "manifest.json", "model"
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
        slots = [name for name in (self.root / HOME / "current").listing() if name[0] != "."]
        days = [None if slot == UNDATED else date.fromisoformat(slot[-10:]) for slot in slots]
        return [Output(self.root, day) for day in days]

    def current(self) -> Location | None:
        """Return the folder of the published version, if there is one."""
        pointer = self._pointer
        if not pointer.exists():
            return None
        if pointer.is_local:
            return Location(os.path.realpath(pointer.path))
        return self._versions / pointer.read_bytes().decode()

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
            place = Path(self.public(name).path)
            ours = place.is_symlink() and HOME in place.readlink().parts
            if os.path.lexists(place) and not ours and not self._is_flattened_copy(name):
                raise InputError(
                    f"{place} was not written by PDT and will not be replaced; "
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
        previous, version = self.current(), self._versions / uuid.uuid4().hex[:12]
        names = sorted({path.partition("/")[0] for path in files if path[0] != "."})
        self.check(names)

        def place(path: str) -> None:
            content = files[path]
            if isinstance(content, bytes):
                (version / path).write_bytes(content)
            else:
                content.copy_to(version / path)

        try:
            with ThreadPoolExecutor(8) as threads:
                list(threads.map(place, files))
        except BaseException:
            version.remove()
            raise
        if self.root.is_local:
            self._link(version, names)
        else:
            self._pointer.write_bytes(version.name.encode())
        # The version before stays, for readers that are in the middle of it.
        prune(self._versions, keep=[version.name, previous.name if previous else ""])

    def withdraw(self) -> int:
        """Unpublish the result and delete its versions. Return the bytes freed."""
        names = self._public_names() if self.root.is_local else []
        self._pointer.remove()
        self._unlink(names)
        freed = prune(self._versions, older_than=0)
        self._versions.remove()
        return freed

    def drop_old_versions(self, older_than: float) -> int:
        """Under the root, delete each version that is not published. Return the bytes freed."""
        versions = self.root / HOME / "versions"
        current = {each.slot: found.name for each in self.published() if (found := each.current())}
        return sum(
            prune(versions / slot, [current.get(slot, "")], older_than)
            for slot in versions.listing()
        )

    @property
    def _pointer(self) -> Location:
        return self.root / HOME / "current" / self.slot

    @property
    def _versions(self) -> Location:
        return self.root / HOME / "versions" / self.slot

    def _public_names(self) -> list[str]:
        return [name for name in self._pointer.listing() if name[0] != "."]

    def _is_flattened_copy(self, name: str) -> bool:
        """Tell a result of ours that was copied by a tool that follows links."""
        return not Path(self._pointer.path).is_symlink() and (self._pointer / name).exists()

    def _link(self, version: Location, names: list[str]) -> None:
        before = self._public_names()
        for name in before:
            if self._is_flattened_copy(name):
                self.public(name).remove()
        if not Path(self._pointer.path).is_symlink():
            self._pointer.remove()
        # Names that are new dangle until the pointer moves, so they all appear in that one step.
        for name in names:
            _point(self.public(name), self._pointer / name)
        _point(self._pointer, version)
        self._unlink(set(before) - set(names))

    def _unlink(self, names: Iterable[str]) -> None:
        for name in names:
            if Path(self.public(name).path).is_symlink():
                self.public(name).remove()


@contextmanager
def exclusive(lock: Location, refusal: str | None = None) -> Iterator[None]:
    """Hold a lock that ends with the process. With no ``refusal`` to raise, wait for it.

    An object store has no locks.
    """
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock.path, blocking=not refusal).acquire() if lock.is_local else None
    except Timeout:
        raise PdtError(refusal) from None
    with held or nullcontext():
        yield


def _point(link: Location, target: Location) -> None:
    """Links are relative, so the output folder can be moved."""
    with link.writing() as partial:
        partial.symlink_to(os.path.relpath(target.path, link.parent.path))
