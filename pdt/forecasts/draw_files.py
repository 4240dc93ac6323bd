"""Read predictive draws from the files that other tools write."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.forecasts.draw_tables import from_table
from pdt.forecasts.draw_trees import read_tree
from pdt.forecasts.draws import Draws, as_draws
from pdt.forecasts.stan_runs import is_by_product, is_stan_csv, read_chains
from pdt.storage.location import Location
from pdt.tables.cells import with_decimal_points, with_numbers
from pdt.tables.files import read_arrow, with_plain_types
from pdt.tables.formats import FORMATS
from pdt.tables.frames import UNNAMED_INDEX, indexed_frame, is_frame
from pdt.tables.headers import match_headers
from pdt.tables.listing import table_files
from pdt.tables.pieces import Piece

_ARRAY_FORMATS = {
    "netCDF": (".nc", ".nc4", ".netcdf"),
    "zarr": (".zarr",),
    "NumPy": (".npy",),
}
_ONLY_AN_ID = r"^(0\d+|\d{19,})$"  # digits that a number would lose


def read_draws(
    path: Any,
    variable: str | None = None,
    *,
    draw_axis: int | None = None,
    group: str | None = None,
) -> Draws | Array:
    """Read ArviZ netCDF or zarr, CmdStan CSV, .npy, or a table in CSV, Parquet or Arrow IPC.

    ``path`` is a file, a folder, a glob pattern, a list of them, or a data frame. ``variable`` may
    be left out if there is only one candidate. ``group`` names an ArviZ group, such as
    ``"log_likelihood"``.

    ``draw_axis`` is for files that do not say where their draws lie. Without it a .npy file comes
    back as a bare memory map, to which the ``draw_axis`` of ``pdt.fit`` applies. Every other
    result is a ``Draws``.
    """
    if is_frame(path):
        _refuse_group(group, "the frame")
        return Draws(*from_table(indexed_frame(path), variable, draw_axis))
    given = [path] if isinstance(path, str | os.PathLike) else path
    places = [Path(place).expanduser() for place in given]
    files = _files_at(places)
    file_format = _format_of(files)
    if file_format not in {"netCDF", "zarr"}:
        _refuse_group(group, files[0])
    if file_format == "CSV" and any(map(is_stan_csv, files)):
        return read_chains(files, variable, draw_axis, are_listed=set(files) <= set(places))
    if file_format not in _ARRAY_FORMATS:
        for place in (files[0], *filter(Path.is_dir, places)):
            table_files(Location.of(place))  # refuses Delta and its kin, whose files may be stale
        is_text = any(each.is_text for each in FORMATS if each.name == file_format)
        parts = [_read_text(file) if is_text else read_arrow(file, mapped=True) for file in files]
        with _naming(files[0]):
            table = _joined(parts, files, is_text=is_text)
            return Draws(*from_table(table, variable, draw_axis))
    if len(files) > 1:
        raise InputError(f"{file_format} draws come from one file, but got {_names(files)}")
    with _naming(files[0]):
        if file_format != "NumPy":
            return read_tree(files[0], variable, draw_axis, group)
        array = np.lib.format.open_memmap(files[0], mode="r")
        if variable is not None:
            raise InputError(f"it holds one array, and no variable {variable!r}; leave that out")
        return array if draw_axis is None else as_draws(array, draw_axis)


def _refuse_group(group: str | None, source: object) -> None:
    if group is not None:
        raise InputError(f"group={group!r} is for netCDF and zarr; name a variable of {source}")


def _files_at(places: Sequence[Path]) -> list[Path]:
    files = []
    for place in places:
        # Path.glob takes no absolute pattern.
        matches = [place] if place.exists() else map(Path, glob.glob(str(place), recursive=True))  # noqa: PTH207
        found = [file for m in matches if m == place or m.name[0] != "_" for file in _inside(m)]
        if not found:
            raise InputError(f"found no draw files at {place}")
        # Shorter names first, so that part-10 follows part-9.
        files += sorted(found, key=lambda file: (len(str(file)), file))
    if not files:
        raise InputError("no draw files were given")
    if any(map(is_stan_csv, files)):
        files = [file for file in files if not is_by_product(file)]
    return list(dict.fromkeys(files))


def _inside(place: Path) -> list[Path]:
    """Names that start with . or _ are not data."""
    if not place.is_dir() or _is_zarr(place):
        return [place]
    return [file for item in place.iterdir() if item.name[0] not in "._" for file in _inside(item)]


def _is_zarr(place: Path) -> bool:
    return any((place / name).is_file() for name in ("zarr.json", ".zgroup"))


def _format_of(files: list[Path]) -> str:
    formats, examples = {each.name: each.suffixes for each in FORMATS} | _ARRAY_FORMATS, {}
    for file in files:
        name = ".zarr" if file.is_dir() else file.name.lower()
        if not (fitting := [form for form, ends in formats.items() if name.endswith(ends)]):
            raise InputError(
                f"{file} is no file of draws ({', '.join(ends[0] for ends in formats.values())}); "
                "move it, or choose the files with a pattern"
            )
        examples[fitting[0]] = file
    if len(examples) > 1:
        raise InputError(
            f"draw files must share one format, but got {_names([*examples.values()])}"
        )
    return next(iter(examples))


def _names(files: list[Path]) -> str:
    return ", ".join(str(file) for file in files)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise InputError(f"cannot read draws from {file}: {error}") from error


def _read_text(file: Path) -> pa.Table:
    table = read_arrow(file)
    names = table.column_names
    if all(re.fullmatch(r"[-+\d.,]+(e[-+]?\d+)?", name) for name in names):
        numbers = [float(name.replace(",", ".")) for name in names]
        if numbers != sorted(set(numbers)) or numbers[0] < 0 or "e" in names[0]:
            raise InputError(f"{file} starts with numbers where its header belongs; add a header")
    match_headers(names, file, required=())
    empty = [name for name in names if table[name].null_count == len(table) > 0]
    table = table.drop_columns([name for name in empty if name == f"column{names.index(name)}"])
    names = table.column_names
    if names[0] in ("column0", "Unnamed: 0"):  # pandas and R give their row names no header
        table = table.rename_columns([UNNAMED_INDEX, *names[1:]])
    return table


def _joined(parts: list[pa.Table], files: list[Path], *, is_text: bool) -> pd.DataFrame:
    """Stack the parts of one table. Folders such as ``store=007`` give it columns of text."""
    root, tables = os.path.commonpath([file.absolute().parent for file in files]), []
    for part, file in zip(parts, files, strict=True):
        part = with_plain_types(part)
        folders = "/".join(f for f in file.absolute().parent.relative_to(root).parts if "=" in f)
        for name, value in Piece(Location.of(file), folders, len(part)).partition_values.items():
            if name not in part.column_names:
                part = part.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(part)))
        tables.append(part)
    table = pa.concat_tables(tables, promote_options="permissive")
    if table.num_rows == 0:
        raise InputError("the table is empty")
    if is_text:
        ids = [
            name
            for name in table.column_names
            if pc.any(pc.match_substring_regex(table[name], _ONLY_AN_ID)).as_py()
        ]
        numeric = set(table.column_names) - set(ids)
        table = with_numbers(with_decimal_points(table, numeric, files[0]), ids)
    return indexed_frame(table)
