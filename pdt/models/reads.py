"""The data files that the user's code opens by itself, and what they hold now."""

import dataclasses
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pdt.errors import InputError
from pdt.models.source import Reads, Source
from pdt.storage.location import Location

T = TypeVar("T")


def hash_files(names: Iterable[str], base: Path) -> Reads:
    """``names`` are URIs, or paths that are absolute or relative to ``base``."""
    files = [Location.of(name, base) for name in names]
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} does not exist, or is not a file")
    return tuple((file.uri, _hash(file)) for file in files)


def with_current_reads(value: T) -> T:
    """Return a stored run whose code is loaded again, and scores again, if a file has changed."""
    hashes: dict[str, str] = {}

    def current(uri: str) -> str:
        if uri not in hashes:
            try:
                hashes[uri] = _hash(Location.of(uri))
            except (OSError, InputError):
                hashes[uri] = "absent"  # no fault, if only the fit read it
        return hashes[uri]

    def visit(part: Any) -> Any:
        if isinstance(part, Source):
            reads = tuple((uri, current(uri)) for uri, _ in part.reads)
            return part if reads == part.reads else dataclasses.replace(part, reads=reads)
        if isinstance(part, dict):
            return part | changes if (changes := changed(part)) else part
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            fields = {f.name: getattr(part, f.name) for f in dataclasses.fields(part) if f.init}
            return dataclasses.replace(part, **changes) if (changes := changed(fields)) else part
        return part

    def changed(parts: dict[Any, Any]) -> dict[Any, Any]:
        return {key: new for key, old in parts.items() if (new := visit(old)) is not old}

    result: T = visit(value)
    return result


def _hash(file: Location) -> str:
    with file.open() as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:24]
