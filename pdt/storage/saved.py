"""Frozen values as a folder of JSON and NumPy arrays. Nothing in it is a pickle.

Only the classes in ``names.CLASSES`` are ever built from a file.
"""

import dataclasses
import hashlib
import io
import json
import pkgutil
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.storage.migrations import RETIRED, VERSION, migrate
from pdt.storage.names import CLASSES, STORED_NAMES

T = TypeVar("T")

FORMAT = "pdt"
INDEX = "saved.json"
CODE = "Source"  # the stored class that holds the text of programs
ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.npz")


def save(value: object, path: Location | Path) -> None:
    """Write ``value``. An earlier value in the folder stays whole until this one is."""
    folder = Location.of(path)
    if folder.is_file():
        raise InputError(f"cannot save to {folder}: it is a file, and a folder is needed")
    files = pack(value)
    stale = [name for name in folder.listing() if ARRAYS.fullmatch(name) and name not in files]
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name in stale:
        (folder / name).remove()


def pack(value: object) -> dict[str, bytes]:
    """Return the files that hold ``value``, with the index last."""
    arrays: dict[str, Any] = {}
    tree = _encode(value, arrays)
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    name = f"arrays-{hashlib.sha256(packed.getbuffer()).hexdigest()[:16]}.npz"
    index = {"format": FORMAT, "version": VERSION, "arrays": name, "value": tree}
    return {name: packed.getvalue(), INDEX: json.dumps(index, indent=1).encode()}


def fingerprint(value: object) -> bytes:
    """Return bytes that differ whenever the stored form of ``value`` does."""
    return pack(value)[INDEX]


def exists(folder: Location) -> bool:
    return (folder / INDEX).exists()


def load(path: Location | Path, function: Callable[..., Any] | None = None) -> Any:
    """Read a value that may hold the user's code, which using it will run."""
    return _load(Location.of(path), function, with_code=function is None)


def read(path: Location | Path, kind: type[T]) -> T:
    """Load a value that must be of this ``kind``."""
    if not isinstance(value := load(path), kind):
        raise InputError(f"{path} holds a {type(value).__name__}, not a {kind.__name__}")
    return value


def load_without_code(path: Location | Path, function: Callable[..., Any] | None = None) -> Any:
    """Read a value, and run nothing of it. ``function`` stands in for the one that it lacks."""
    return _load(Location.of(path), function, with_code=False)


def code_files(value: object) -> list[str]:
    """Return the names of the Python and Stan files that ``value`` keeps."""
    return sorted(set(_files_in(_encode(value, {}))))


def _load(folder: Location, function: Callable[..., Any] | None, *, with_code: bool) -> Any:
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["version"] > VERSION:
            raise InputError(
                f"{folder} has format version {index['version']}, and this PDT reads up to "
                f"{VERSION}; upgrade PDT"
            )
        if not with_code and (files := sorted(set(_files_in(index["value"])))):
            raise InputError(
                f"{folder} holds code ({', '.join(files)}), so it is no saved maker or policy. If "
                "it is a run that you trust, open it with pdt.load_run, which runs that code"
            )
        with np.load(io.BytesIO((folder / index["arrays"]).read_bytes())) as arrays:
            return _Decoder(dict(arrays), function, with_code, index["version"]).decode(
                index["value"]
            )
    except InputError:
        raise
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder} does not hold a whole saved object of PDT: {error}") from error


def _files_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and CODE in node:
        yield from (name for name, _ in node[CODE]["files"]["dict"])
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _files_in(item)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    kind = type(value)
    if stored := STORED_NAMES.get(f"{kind.__module__}:{kind.__name__}"):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {stored: {name: _encode(getattr(value, name), arrays) for name in names}}
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            arrays[key := str(len(arrays))] = value
            return {"array": key}
        case tuple():
            return [_encode(item, arrays) for item in value]
        case list():
            return {"list": [_encode(item, arrays) for item in value]}
        case dict():
            return {"dict": [_encode(pair, arrays) for pair in value.items()]}
        case Callable():
            return {"function": None}
    raise TypeError(f"a {kind.__name__} cannot be saved")


@dataclasses.dataclass(frozen=True)
class _Decoder:
    arrays: dict[str, Array]
    function: Callable[..., Any] | None
    with_code: bool
    version: int

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "array":
                return self.arrays[content]
            case "list":
                return list(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "function" if self.function is None:
                raise InputError(
                    "functions are not stored: pass your custom loss, or the simulator's cost, to "
                    "load again, as in pdt.load(path, loss=pdt.CustomLoss(function))"
                )
            case "function":
                return self.function
        if kind == CODE and not self.with_code:
            raise ValueError("it holds code")
        fields = {name: self.decode(item) for name, item in content.items()}
        if kind in RETIRED:
            return fields
        return pkgutil.resolve_name(CLASSES[kind])(**migrate(kind, fields, self.version))
