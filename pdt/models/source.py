"""Snapshots of the user's code, so that a saved run outlives the files that it came from."""

import ast
import hashlib
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self, TypeAlias

from pdt.errors import InputError
from pdt.models.cache import cache_folder
from pdt.storage.location import Location

Reads: TypeAlias = tuple[tuple[str, str], ...]  # each file's URI, and a hash of its content

_modules: dict[tuple[str, str], ModuleType] = {}  # the version last used of each root and name
_sibling_names: set[str] = set()
_import_lock = threading.RLock()


@dataclass(frozen=True)
class Source:
    """The file ``name`` and all that it needs, as text by path within the folder ``root``.

    ``reads`` are the data files that it opens. With other content in those, it is other code.
    """

    root: str
    name: str
    files: dict[str, str] = field(repr=False)
    reads: Reads = ()

    @classmethod
    def read(
        cls, path: Path, needs: Callable[[str, Path], Iterable[Path]], reads: Reads = ()
    ) -> Self:
        """``needs(text, folder)`` gives the files that a text asks for from ``path``'s folder."""
        path = path.resolve()
        texts: dict[Path, str] = {}
        pending = [path]
        while pending:
            file = Path(os.path.normpath(pending.pop()))
            if file not in texts:
                texts[file] = _read_text(file)
                pending.extend(needs(texts[file], path.parent))
        root = os.path.commonpath([file.parent for file in texts])
        files = {file.relative_to(root).as_posix(): text for file, text in sorted(texts.items())}
        return cls(root, path.relative_to(root).as_posix(), files, reads)

    @property
    def path(self) -> Path:
        """Where the file was when it was read."""
        return Path(self.root, self.name)

    @property
    def text(self) -> str:
        return self.files[self.name]

    @cached_property
    def digest(self) -> str:
        """A hash of the content, the same wherever the files lie."""
        hashes = [content for _, content in self.reads]
        content = json.dumps([self.name, self.files, *hashes], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:24]

    def locate(self) -> Path:
        """Return a path that holds this content: the original one if it still does."""
        if self._is_in(Path(self.root)):
            return self.path
        copy = cache_folder("sources") / self.digest
        if not self._is_in(copy):
            for name, text in self.files.items():
                Location.of(copy / name).write_bytes(text.encode())
        for file in (Location.of(uri) for uri, _ in self.reads):
            # The code may look for these beside itself.
            if file.is_local and file.is_file() and Path(file.path).is_relative_to(self.root):
                name = Path(file.path).relative_to(self.root).as_posix()
                Location.of(copy / name).write_bytes(file.read_bytes())
        return copy / self.name

    def _is_in(self, root: Path) -> bool:
        try:
            return all(_read_text(root / name) == text for name, text in self.files.items())
        except InputError:
            return False


@dataclass(frozen=True)
class UserObject:
    """The object called ``name`` in one of the user's Python files."""

    source: Source
    name: str

    @classmethod
    def read(cls, reference: str, base: Path, reads: Reads = ()) -> Self:
        """Snapshot ``file.py:name``, whose file is absolute or relative to ``base``."""
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py") or not name.isidentifier():
            raise InputError(f"{reference!r} must have the form file.py:name")
        return cls(Source.read(base / Path(file).expanduser(), _imported_siblings, reads), name)

    def load(self) -> Any:
        """Return the object. Its file runs again only after another version of it has."""
        key = (self.source.root, self.source.name)
        with _import_lock:
            module = _modules.get(key)
            if module is None or module.__name__ != _module_name(self.source):
                if module is not None:
                    sys.modules.pop(_modules.pop(key).__name__, None)
                with self.running():
                    module = _modules[key] = _execute(self.source)
        if not hasattr(module, self.name):
            raise InputError(f"{self.source.path} defines nothing called {self.name!r}")
        return getattr(module, self.name)

    def call(self, *arguments: Any) -> Any:
        function = self.load()
        with self.running():
            return function(*arguments)

    @contextmanager
    def running(self, function: object = None) -> Iterator[None]:
        """Turn an exception in the user's code into an InputError with their file and line.

        A call that never enters that code is blamed on ``function``, by default this object.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            place = self._place_of_error(error) or self._place_of(function)
            raise InputError(f"{place}: {type(error).__name__}: {error}") from error

    def error(self, message: str, function: object = None) -> InputError:
        """Return an error that points at the definition of ``function``, by default this object."""
        return InputError(f"{self._place_of(function)}: {message}")

    def _place_of_error(self, error: BaseException) -> str | None:
        frames = [(at.filename, at.lineno) for at in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            frames.append((error.filename, error.lineno))
        return next(filter(None, (self._place(*frame) for frame in reversed(frames))), None)

    def _place_of(self, function: Any) -> str:
        module = _modules.get((self.source.root, self.source.name))
        function = function or getattr(module, self.name, None)
        code = getattr(inspect.unwrap(function), "__code__", None)
        place = code and self._place(code.co_filename, code.co_firstlineno)
        return place or str(self.source.path)

    def _place(self, filename: str, line: int | None) -> str | None:
        """Name a line of the snapshot by its original path, even if a copy is what runs."""
        for name in self.source.files:
            original = Path(self.source.root, name)
            if Path(filename) == original or Path(filename).match(f"{self.source.digest}/{name}"):
                return f"{original}, line {line}"
        return None


@dataclass(frozen=True)
class UserFunction:
    """One of the user's functions, in a form that can be saved and sent to workers."""

    definition: UserObject

    def __call__(self, *arguments: Any) -> Any:
        return self.definition.call(*arguments)


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def _imported_siblings(text: str, folder: Path) -> Iterator[Path]:
    for module in _imported_modules(text):
        top = folder / module.partition(".")[0]
        if (top / "__init__.py").is_file():
            yield from top.rglob("*.py")
        for file in (f"{top.name}.py", f"{module.replace('.', '/')}.py"):
            if (folder / file).is_file():
                yield folder / file


def _imported_modules(text: str) -> Iterator[str]:
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return  # loading reports it, with the file and line
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _module_name(source: Source) -> str:
    return f"pdt_user_{source.digest}"


def _execute(source: Source) -> ModuleType:
    path = source.locate()
    _expose_siblings(source, path.parent)
    module = ModuleType(_module_name(source))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up
    exec(compile(source.text, path, "exec"), module.__dict__)
    return module


def _expose_siblings(source: Source, folder: Path) -> None:
    """Let the file import its siblings as a script would, and not another snapshot's namesakes."""
    names = {Path(Path(name).parts[0]).stem for name in source.files if name != source.name}
    if not names:
        return
    for loaded in list(sys.modules):
        if loaded.partition(".")[0] in names & _sibling_names:
            del sys.modules[loaded]
    _sibling_names.update(names - sys.modules.keys())
    sys.path[:] = dict.fromkeys([str(folder), *sys.path])
    importlib.invalidate_caches()
