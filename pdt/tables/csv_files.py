"""CSV files as Arrow batches of text. DuckDB finds the separator, and parses.

It sniffs the header alone. Given the whole file, it splits ``0,5;1,5`` at the commas, takes a title
that a spreadsheet padded for the header, and skips every row above a last line that is too wide.
"""

import csv
import io
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, chain, islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from pdt.errors import InputError
from pdt.tables.headers import check_width, header_key

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
BATCH_CELLS = 1_000_000
BLOCK_CHARACTERS = 65_536
MAX_TITLE_LINES = 50
FIRST_ROWS = 20  # which show whether every row ends in a separator
MAX_LINE_BYTES = 2_000_000  # DuckDB's own limit, but it drops a far longer last line in silence
_BLANK, _NULL, _NO_CELLS = pa.scalar(""), pa.scalar(None, pa.string()), pa.array([], pa.string())

_SNIFF = """
    SELECT Delimiter, len(Columns) FROM sniff_csv($path, header = false, all_varchar = true,
        skip = 0, comment = '', quote = '"', escape = '"', ignore_errors = true)
"""
# DuckDB overlooks surplus cells that are null, so it is given a null that no cell can spell.
_READ = """
    FROM read_csv($path, auto_detect = false, delim = $separator, columns = $columns, skip = $skip,
        header = false, quote = '"', escape = '"', strict_mode = true, hive_partitioning = false,
        nullstr = chr(1))
"""


@dataclass(frozen=True)
class _Line:
    """A line that may be the header. ``cells`` is empty if DuckDB can make nothing of it."""

    separator: str = ","
    cells: tuple[str, ...] = ()


def read_csv(path: Path, names: Collection[str] = ()) -> Iterator[pa.Table]:
    """Yield a table with the file's columns and no rows, and then the rows as text, in batches.

    The header is the first line that holds two of the column ``names``, or the only one.
    """
    with _naming(path), io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig") as file:
        lines = iter(lambda: _line(file, path), "")
        head = ["\n" if line.isspace() else line for line in islice(lines, MAX_TITLE_LINES + 1)]
        at, header = _find_header(head, names, path)
        columns = [cell or f"column{i}" for i, cell in enumerate(header.cells)]
        yield pa.table([_NO_CELLS] * len(columns), names=columns)
        body = "".join([*head[at:], *islice(lines, MAX_TITLE_LINES)])
        n_cells = len(columns) + _rows_end_in_separators(body, header)
        blocks = chain([body], iter(lambda: file.read(BLOCK_CHARACTERS) + _line(file, path), ""))
        # The title's lines stay, as empty ones, so that an error gives the right line number.
        with _copied(chain(["\n" * at], (_tidy(b, header.separator) for b in blocks))) as copy:
            for batch in _batches(copy, header.separator, n_cells, skip=at + 1):
                _refuse_surplus(batch, len(columns), path)
                batch = batch.select(range(len(columns)))
                yield batch.filter(pc.coalesce(*batch.columns).is_valid()).rename_columns(columns)


def open_bytes(path: Path) -> BinaryIO:
    """Open a file, which is unpacked if its suffix names a compression."""
    stream = pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower()))
    return io.BufferedReader(stream, 1 << 20)


def _line(file: TextIO, path: Path) -> str:
    if len(line := file.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
        raise InputError(f"{path} has a line over the limit of {MAX_LINE_BYTES:,} bytes")
    return line


def _tidy(text: str, separator: str) -> str:
    """DuckDB is strict about cells only if it is also strict about blank lines and spaces."""
    return _unpadded(re.sub(rf"\n[ \t{separator}]+(?=\n|\Z)", "\n", "\n" + text)[1:], separator)


def _unpadded(text: str, separators: str) -> str:
    """Remove the spaces before quoted cells, after which DuckDB takes a quote for a letter."""
    spaces = " " if "\t" in separators else " \t"
    if '"' not in text or not any(f'{space}"' in text for space in spaces):
        return text
    return re.sub(rf'(?<![^\n{separators}])[{spaces}]*("[^"]*(?:""[^"]*)*")', r"\1", text)


def _rows_end_in_separators(text: str, header: _Line) -> bool:
    """Tell whether the first rows all have one empty cell more than the header above them."""
    lines = io.StringIO(_tidy(text, header.separator))
    try:
        rows = [row for row in csv.reader(lines, delimiter=header.separator) if row][1:]
    except csv.Error:
        return False
    surplus = [[cell.strip() for cell in row[len(header.cells) :]] for row in rows[:FIRST_ROWS]]
    return len(rows) > 1 and all(cells == [""] for cells in surplus)


def _refuse_surplus(batch: pa.Table, n_columns: int, path: Path) -> None:
    if batch.num_columns > n_columns and len(rows := batch.filter(batch[n_columns].is_valid())):
        cells = [column[0].as_py() or "" for column in rows.columns]
        raise InputError(f"{path} has {n_columns} columns, but a line has more cells: {cells}")


def _find_header(head: list[str], names: Collection[str], path: Path) -> tuple[int, _Line]:
    wanted = set(map(header_key, names))
    seen: dict[int, _Line] = {}
    matches: dict[int, int] = {}
    for at, text in enumerate(head):
        if text != "\n":
            seen[at] = _sniff(_row_at(head[at:]))
            matches[at] = len(wanted.intersection(map(header_key, seen[at].cells)))
            if matches[at] >= min(len(wanted), 2):
                break
    if not seen:
        raise InputError(f"{path} is empty")
    best = max(matches, key=matches.__getitem__)
    header = seen[best]
    if not header.cells:
        raise InputError(f"{path} is not a well-formed CSV file: line {best + 1} is no header")
    for at, line in seen.items():
        is_alike = (line.separator, len(line.cells)) == (header.separator, len(header.cells))
        if at < best and is_alike and sum(map(bool, line.cells)) > max(len(line.cells) / 2, 1):
            raise InputError(
                f"{path} has its header on line {best + 1}, but line {at + 1} could be a row of "
                "data as well as a title; delete it, or move it below the header"
            )
    return best, header


def _row_at(lines: list[str]) -> str:
    """Return the first line, with those that a quoted name in it runs on to."""
    closed = (text for text in accumulate(lines) if text.count('"') % 2 == 0)
    return next(closed, lines[0])


@lru_cache(maxsize=64)
def _sniff(text: str) -> _Line:
    """Split one row. Files with the same header are sniffed once."""
    import duckdb

    try:
        with _copied([_unpadded(text, ",;|\t")]) as copy, _database(os.getpid()).cursor() as cursor:
            [(separator, n_columns)] = cursor.execute(_SNIFF, {"path": copy}).fetchall()
            check_width(n_columns, "the CSV file")
            separator = separator if n_columns > 1 else ";"  # a lone column's commas are decimal
            first = next(_batches(copy, separator, n_columns))
    except (duckdb.InvalidInputException, OSError):
        return _Line()
    return _Line(separator, tuple(column[0].as_py() or "" for column in first.columns))


def _batches(copy: str, separator: str, n_columns: int, skip: int = 0) -> Iterator[pa.Table]:
    columns = {f"c{i}": "VARCHAR" for i in range(n_columns)}
    params = {"path": copy, "separator": separator, "columns": columns, "skip": skip}
    with _database(os.getpid()).cursor() as cursor:
        rows = cursor.sql(_READ, params=params)
        for batch in rows.to_arrow_reader(min(BATCH_CELLS // n_columns, 65_536)):
            yield pa.table(list(map(_trimmed, batch.columns)), names=batch.column_names)


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(trimmed, _BLANK), _NULL, trimmed)


@cache
def _database(process: int) -> Any:
    """Connecting costs more than reading a small file. A forked process needs its own."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**offline, "threads": 1})


@contextmanager
def _copied(lines: Iterable[str]) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", -1, "utf-8", "\n", ".csv", "pdt-") as copy:
        copy.writelines(lines)
        copy.flush()
        yield copy.name


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read as CSV. {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Keep DuckDB's finding, and drop its advice on options that a config does not have."""
    lines = str(error).removeprefix("Invalid Input Error: ").splitlines()
    finding = takewhile(lambda line: not line.startswith(("Possible", "The se")), lines)
    return "; ".join(line[:200] for line in finding if line)
