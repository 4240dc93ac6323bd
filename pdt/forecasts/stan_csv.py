"""Read one CmdStan output file."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.tables.csv_files import open_bytes

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)\s*(\(Default\))?\s*")
_SUBSCRIPT = re.compile(r"\.(\d+|real|imag)(?=[.:]|$)")
_COMPLEX_PARTS = {"real": "1", "imag": "2"}


@dataclass(frozen=True)
class _Header:
    settings: dict[str, str]
    columns: list[str]


def read_stan_csv(
    path: Path, variables: Collection[str] | None = None, *, fits: Collection[Path] = ()
) -> dict[str, Array]:
    """Return each variable's draws, shape (n_draws, *its Stan dimensions), as float64.

    The sampler's columns, such as ``divergent__``, count as variables. A tuple's members are
    named ``pair:1``, ``pair:2``, and a complex number has a last axis of two parts. Saved warm-up
    and ADVI's mean are dropped, also from generated quantities that were made from them. Their
    fit must lie beside them, or be among ``fits``.
    """
    with _open(path) as file:
        lines = _Lines(file, path)
        header = _read_header(lines)
        columns = _select(_group_columns(header.columns), variables, path)
        table = _read_numbers(lines, header, [i for group in columns.values() for i in group])
    table = table[_count_leading_rows(header, len(table), path, fits) :]
    blocks = np.split(table, np.cumsum([len(group) for group in columns.values()]), axis=1)
    return {
        name: _reshape(block, [header.columns[i] for i in group], path)
        for (name, group), block in zip(columns.items(), blocks, strict=False)
    }


def stan_csv_variables(path: Path) -> list[str]:
    """Return the names of the variables in a file, reading only its header."""
    return list(_group_columns(_header_of(path).columns))


def stan_csv_settings(path: Path) -> dict[str, str]:
    """Return the first value of each setting in a file's header."""
    return _header_of(path).settings


class _Lines:
    """A file's lines, counted so that an error can name the one being read."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.path = path
        self._file = file
        self._number = 0

    def __iter__(self) -> Iterator[str]:
        for line in self._file:
            self._number += 1
            # CmdStan ends every line, so this also sees a cut inside the last number.
            if not line.endswith(b"\n"):
                raise self.error("the file is cut off mid-line; copy it again or rerun Stan")
            if not line.isspace():
                yield line.decode(errors="replace")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self._number}: {problem}")


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    try:
        with open_bytes(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _header_of(path: Path) -> _Header:
    with _open(path) as file:
        return _read_header(_Lines(file, path))


def _read_header(lines: _Lines) -> _Header:
    settings: dict[str, str] = {}
    for line in lines:
        if not line.startswith("#"):
            return _Header(settings, [column.strip() for column in line.split(",")])
        if setting := _SETTING.fullmatch(line):
            settings.setdefault(setting[1], setting[2])
    raise InputError(f"{lines.path} holds no draws: it ends before the column names")


def _group_columns(columns: list[str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for position, column in enumerate(columns):
        groups[_SUBSCRIPT.sub("", column)].append(position)
    return dict(groups)


def _select(
    groups: dict[str, list[int]], variables: Collection[str] | None, path: Path
) -> dict[str, list[int]]:
    if variables is None:
        return groups
    if unknown := [name for name in variables if name not in groups]:
        raise InputError(f"{path} has no variable {unknown[0]!r}; it has {', '.join(groups)}")
    return {name: groups[name] for name in variables}


def _data_lines(lines: _Lines, n_columns: int) -> Iterator[str]:
    for line in lines:
        if line.startswith("#"):
            continue
        if (n_values := line.count(",") + 1) != n_columns:
            raise lines.error(f"{n_values} values for {n_columns} columns; the file is damaged")
        yield line


def _read_numbers(lines: _Lines, header: _Header, positions: list[int]) -> Array:
    rows = _data_lines(lines, len(header.columns))
    first = next(rows, None)
    if first is None:
        raise InputError(f"{lines.path} holds no draws; Stan stopped before it wrote any")
    try:
        # Arrow pays for each column: on 20,000 of them this is five times as fast as its reader.
        return np.loadtxt(
            chain([first], rows), delimiter=",", comments=None, usecols=positions, ndmin=2
        )
    except InputError:
        raise
    except ValueError as error:
        raise lines.error(str(error).partition(" at row ")[0]) from error


def _reshape(block: Array, columns: list[str], path: Path) -> Array:
    """Place each column by its subscripts: Stan's order is column-major, except in tuples."""
    subscripts = [
        [int(_COMPLEX_PARTS.get(part, part)) - 1 for part in _SUBSCRIPT.findall(column)]
        for column in columns
    ]
    shape = tuple(last + 1 for last in max(subscripts))
    order = sorted(range(len(columns)), key=subscripts.__getitem__)
    if math.prod(shape) != len(columns):
        raise InputError(f"{path}: the columns {columns[0]} to {columns[-1]} do not fill an array")
    in_order = block if order == list(range(len(order))) else block[:, order]
    return in_order.reshape(len(block), *shape)


def _count_leading_rows(header: _Header, n_rows: int, path: Path, fits: Collection[Path]) -> int:
    """Return how many rows precede the draws, and refuse a file that lacks some of its draws."""
    settings = header.settings
    if settings.get("method") == "generate_quantities":
        settings = _settings_of_fit(settings, path, fits)
    try:
        n_leading, n_draws = _promised_rows(settings)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: the header's settings are damaged ({error})") from error
    if n_rows < n_leading + n_draws:
        raise InputError(
            f"{path} holds {max(n_rows - n_leading, 0)} of the {n_draws} draws that its header "
            "promises; Stan was interrupted, or the copy is incomplete"
        )
    return n_leading


def _settings_of_fit(
    settings: dict[str, str], path: Path, fits: Collection[Path]
) -> dict[str, str]:
    """Generated quantities have a row for each row of their fit, and only its header says which."""
    recorded = Path(settings.get("fitted_params", "").split(",")[0])
    given = [fit for fit in fits if fit.name.startswith(recorded.name)]
    for fit in (path.parent / recorded, path.parent / recorded.name, *given):
        if fit.is_file():
            return _header_of(fit).settings
    raise InputError(
        f"{path} was generated from {recorded.name}, which is not beside it, and only that tells "
        "its draws from saved warm-up or ADVI's mean. Put it there or, if every line is a draw, "
        "delete the lines that start with #"
    )


def _promised_rows(settings: dict[str, str]) -> tuple[int, int]:
    """Return the numbers of leading rows and of draws that a run with these settings writes."""

    def is_on(flag: str, default: str) -> bool:
        return settings.get(flag, default) in {"1", "true"}

    match settings.get("method"):
        case "sample":
            thin = int(settings.get("thin", 1))
            has_warmup = is_on("save_warmup", "0") and settings.get("algorithm") != "fixed_param"
            n_warmup = int(settings["num_warmup"]) if has_warmup else 0
            return math.ceil(n_warmup / thin), math.ceil(int(settings["num_samples"]) / thin)
        case "variational":
            return 1, int(settings.get("output_samples", 0))
        case "laplace":
            return 0, int(settings["draws"])
        case "pathfinder":
            resampled = is_on("psis_resample", "1") and is_on("calculate_lp", "1")
            if resampled and int(settings["num_paths"]) > 1:
                return 0, int(settings["num_psis_draws"])
            return 0, int(settings["num_draws"])  # of one path: the others may have failed
        case _:
            return 0, 0
