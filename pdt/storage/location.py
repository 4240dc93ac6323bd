"""A file or folder on a local disk or in an object store."""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from pdt.errors import InputError
from pdt.storage import durable
from pdt.storage.access_keys import keys_for, remember_keys, take_keys


@dataclass(frozen=True)
class Location:
    """``path`` within ``store``, which is a bucket's URI, or empty for the local disk."""

    path: str
    store: str = ""

    @classmethod
    def of(cls, place: Location | str | os.PathLike[str], base: Path | None = None) -> Location:
        """Read a URI, or a path that is absolute or relative to ``base``."""
        if isinstance(place, Location):
            return place
        text = take_keys(os.fspath(place))
        if "://" not in text:
            return cls(os.path.abspath((base or Path()) / Path(text).expanduser()))  # noqa: PTH100
        uri = urlsplit(text)
        if uri.scheme == "file":
            return cls.of(unquote(uri.path))
        if ":" in uri.netloc:
            raise InputError(
                f"a {uri.scheme}:// URI must start with its bucket; give the server as "
                "?endpoint_override=host:port, and credentials through the environment"
            )
        store = f"{uri.scheme}://{uri.netloc}" + (f"?{uri.query}" if uri.query else "")
        return cls((uri.netloc + unquote(uri.path)).rstrip("/"), store)

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.path}/{name}".rstrip("/"), self.store)

    def __str__(self) -> str:
        return f"{urlsplit(self.store).scheme}://{self.path}" if self.store else self.path

    def __reduce__(self) -> tuple[Any, ...]:
        """A location that is sent to a worker takes along the keys that its URI had."""
        return _received, (self.path, self.store, keys_for(self._bucket))

    @property
    def _bucket(self) -> str:
        return self.path.partition("/")[0] if self.store.startswith("s3:") else ""

    @property
    def uri(self) -> str:
        """The text from which ``of`` gives this location again."""
        if self.is_local:
            return self.path
        store = urlsplit(self.store)
        return f"{store.scheme}://{quote(self.path)}" + (f"?{store.query}" if store.query else "")

    @property
    def is_local(self) -> bool:
        return not self.store

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.path.rpartition("/")[0], self.store)

    @property
    def system(self) -> Any:
        return _file_system(self.store, keys_for(self._bucket) if self.store else "")

    def exists(self) -> bool:
        return bool(self.system.get_file_info(self.path).type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self.system.get_file_info(self.path).is_file)

    def listing(self, *, recursive: bool = False) -> dict[str, Any]:
        """Return pyarrow's ``FileInfo`` of what lies inside, by relative path and in order."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        found = sorted(self.system.get_file_info(selector), key=lambda info: info.path)
        return {info.path[len(self.path) + 1 :]: info for info in found}

    def open(self) -> Any:
        return self.system.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as partial:
            partial.write_bytes(content)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give a local file to write. It appears here whole if all goes well, and else not at all.

        An object store's own stream cannot be abandoned: closing it publishes what it has.
        """
        folder = Path(self.parent.path if self.is_local else tempfile.gettempdir())
        durable.make_folder(folder)
        partial = folder / f".partial-{uuid.uuid4().hex}"
        try:
            yield partial
            if self.is_local:
                durable.replace(partial, Path(self.path))
            else:
                Location(str(partial)).copy_to(self)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def as_local(self) -> Iterator[Path]:
        """Give a local path to this file, for libraries that take nothing else."""
        if self.is_local:
            yield Path(self.path)
            return
        if not self.is_file():
            raise InputError(f"{self} does not exist, or is not a file")
        with tempfile.TemporaryDirectory(prefix="pdt-") as folder:
            self.copy_to(Location(folder) / self.name)
            yield Path(folder, self.name)

    def copy_to(self, target: Location) -> None:
        if target.is_local:
            Path(target.path).parent.mkdir(parents=True, exist_ok=True)
        if self.store == target.store:
            self.system.copy_file(self.path, target.path)
            return
        fs.copy_files(
            self.path,
            target.path,
            source_filesystem=self.system,
            destination_filesystem=target.system,
        )

    def remove(self) -> None:
        """Delete this file or folder, if it is there. Of a link, only the link goes."""
        local = Path(self.path)
        if self.is_local and (local.is_symlink() or not local.is_dir()):
            local.unlink(missing_ok=True)
        elif self.is_local:
            shutil.rmtree(local)
        elif self.is_file():
            self.system.delete_file(self.path)
        elif self.exists():
            self.system.delete_dir(self.path)


def _received(path: str, store: str, keys: str) -> Location:
    place = Location(path, store)
    if keys:
        remember_keys(place._bucket, keys)
    return place


@cache
def _file_system(store: str, keys: str) -> Any:
    if not store:
        return fs.LocalFileSystem()
    try:
        return fs.FileSystem.from_uri(store.replace("://", f"://{keys}@", 1) if keys else store)[0]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{store} cannot be opened: {take_keys(str(error))}") from None
