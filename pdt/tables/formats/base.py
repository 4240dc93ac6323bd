"""What a file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from pdt.storage.location import Location


class Request(NamedTuple):
    """The rows from ``start`` to ``stop``, or to the end, best in batches of ``batch_rows``."""

    columns: list[str]
    start: int
    stop: int | None
    batch_rows: int


@dataclass(frozen=True)
class OpenTable:
    """``n_rows`` counts the whole file, if that is known before it is read."""

    schema: pa.Schema
    n_rows: int | None
    batches: Callable[[Request], Iterable[pa.Table]]


class TableFormat(ABC):
    """A format needs only ``read``. The other methods let a large file be streamed and cut.

    ``names`` are columns that the caller expects, which tell a header from a title.
    """

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    is_text: ClassVar[bool] = False  # its cells have no types
    decodes_whole_groups: ClassVar[bool] = False  # to reach any row of a group

    @abstractmethod
    def read(self, path: Path, names: Collection[str] = (), *, mapped: bool = False) -> pa.Table:
        """Read the whole file. A ``mapped`` one need not be copied into memory."""

    @contextmanager
    def open(self, source: Location, names: Collection[str]) -> Iterator[OpenTable]:
        with source.as_local() as path:
            table = self.read(path, names)
        yield OpenTable(table.schema, len(table), lambda asked: [table[asked.start : asked.stop]])

    def can_be_cut(self, source: Location) -> bool:
        """Tell whether reading may start in the middle, which needs ``group_sizes``."""
        return False

    def group_sizes(self, source: Location) -> list[int]:
        """Return the number of rows in each of the file's row groups, or record batches."""
        raise NotImplementedError


def from_groups(asked: Request, sizes: list[int], read: Callable[[int], Any]) -> Iterator[pa.Table]:
    """Yield the rows asked for, from a file whose groups of rows have these ``sizes``."""
    stop = sum(sizes) if asked.stop is None else asked.stop
    for group, end in enumerate(accumulate(sizes)):
        at = end - sizes[group]
        for batch in read(group) if at < stop and end > asked.start else ():
            skip = max(asked.start - at, 0)
            if skip < len(batch):
                yield pa.Table.from_batches([batch.slice(skip, stop - at - skip)])
            at += len(batch)
            if at >= stop:
                return
