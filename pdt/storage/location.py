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
from pdt.storage.access_keys import keys_for, keys_hidden, remember_keys, take_keys, with_keys

_AZURE = ("abfs", "abfss")
_SERVERS = ("hdfs", "viewfs", "fsspec+ftp", "fsspec+sftp", "fsspec+smb", "fsspec+webhdfs")


@dataclass(frozen=True)
class Location:
    """pyarrow's ``path`` within ``store``: a URI with no path, or nothing for the local disk."""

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
        if ":" in uri.netloc and uri.scheme in ("s3", "gs", "gcs"):
            raise InputError(
                f"a {uri.scheme}:// URI must start with its bucket; give the server as "
                "?endpoint_override=host:port"
            )
        store = f"{uri.scheme}://{uri.netloc}" + (f"?{uri.query}" if uri.query else "")
        return cls((_root(store) + unquote(uri.path).removeprefix("/")).rstrip("/"), store)

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.path}/{name}".rstrip("/"), self.store)

    def __str__(self) -> str:
        return self.store.partition("?")[0] + self._uri_path if self.store else self.path

    def __reduce__(self) -> tuple[Any, ...]:
        """A location that is sent to a worker takes along the keys that its URI had."""
        return _received, (self.path, self.store, keys_for(self.store))

    @property
    def _uri_path(self) -> str:
        return ("/" + f"{self.path}/".removeprefix(_root(self.store))).rstrip("/")

    @property
    def uri(self) -> str:
        """The text from which ``of`` gives this location again."""
        if self.is_local:
            return self.path
        server, mark, options = self.store.partition("?")
        return server + quote(self._uri_path) + mark + options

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
        return _file_system(with_keys(self.store, self._uri_path) if self.store else "")

    @keys_hidden()
    def exists(self) -> bool:
        return bool(self.system.get_file_info(self.path).type != fs.FileType.NotFound)

    @keys_hidden()
    def is_file(self) -> bool:
        return bool(self.system.get_file_info(self.path).is_file)

    @keys_hidden()
    def listing(self, *, recursive: bool = False) -> dict[str, Any]:
        """Return pyarrow's ``FileInfo`` of what lies inside, by relative path and in order."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        found = sorted(self.system.get_file_info(selector), key=lambda info: info.path)
        return {info.path[len(self.path) + 1 :]: info for info in found}

    @keys_hidden()
    def open(self) -> Any:
        return self.system.open_input_file(self.path)

    @keys_hidden()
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

    @keys_hidden()
    def copy_to(self, target: Location) -> None:
        if target.is_local:
            Path(target.path).parent.mkdir(parents=True, exist_ok=True)
        if self.system is target.system:
            self.system.copy_file(self.path, target.path)
            return
        fs.copy_files(
            self.path,
            target.path,
            source_filesystem=self.system,
            destination_filesystem=target.system,
        )

    @keys_hidden()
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


def _received(path: str, store: str, keys: dict[str, str]) -> Location:
    if keys:
        remember_keys(store, keys)
    return Location(path, store)


def _root(store: str) -> str:
    """Return what pyarrow puts before a URI's path. To ask pyarrow would be to connect."""
    uri = urlsplit(store)
    user, _, host = uri.netloc.rpartition("@")
    if uri.scheme in _SERVERS:
        return "/"
    if uri.scheme in _AZURE and ("." in host or ":" in host):  # an account, not a container
        return f"{user}/" if user and host.endswith(".dfs.core.windows.net") else ""
    return f"{host}/"


@cache
@keys_hidden()
def _file_system(uri: str) -> Any:
    if not uri:
        return fs.LocalFileSystem()
    try:
        return fs.FileSystem.from_uri(uri)[0]
    except (pa.ArrowException, OSError, ImportError) as error:
        raise InputError(f"{uri} cannot be opened: {error}") from None
