"""Read predictive draws from the files that other tools write."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.forecasts.draw_tables import choose_variable, draws_from_tables
from pdt.forecasts.draws import Draws, as_draws
from pdt.forecasts.stan_csv import read_stan_csv, stan_csv_variables

Location: TypeAlias = str | os.PathLike[str]

_FORMATS = {
    ".nc": "netCDF",
    ".nc4": "netCDF",
    ".netcdf": "netCDF",
    ".csv": "CmdStan CSV",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".arrow": "Arrow IPC",
    ".feather": "Arrow IPC",
    ".ipc": "Arrow IPC",
    ".npy": "NumPy",
}
# In order of preference. The root is where xarray saves a plain Dataset or DataArray.
_PREDICTIVE_GROUPS = ("/predictions", "/posterior_predictive", "/posterior", "/")


def read_draws(
    path: Location | Sequence[Location],
    variable: str | None = None,
    *,
    draw_axis: int | None = None,
    group: str | None = None,
) -> Draws | Array:
    """Read ArviZ netCDF, CmdStan CSV, Parquet, Arrow IPC or .npy, chosen by the suffix.

    ``path`` is a file, a folder, a glob pattern or a list of them. ``variable`` may be left out if
    there is only one candidate. ``group`` names a netCDF group, such as ``"log_likelihood"``.

    ``draw_axis`` is for files that do not say where their draws lie. Without it a .npy file comes
    back as a bare memory map, to which the ``draw_axis`` of ``pdt.fit`` applies. Every other
    result is a ``Draws``.
    """
    files = draw_files(path)
    file_format = _format_of(files)
    if group is not None and file_format != "netCDF":
        raise InputError(f"group={group!r} is for netCDF files; name a variable of {files[0]}")
    if file_format == "CmdStan CSV":
        return _read_chains(files, variable)
    if file_format in {"Parquet", "Arrow IPC"}:
        tables = [_read_table(file, file_format) for file in files]
        with _naming(files[0]):
            return draws_from_tables(tables, variable, draw_axis)
    if len(files) > 1:
        raise InputError(f"{file_format} draws come from one file, but got {_names(files)}")
    with _naming(files[0]):
        if file_format == "netCDF":
            return _read_netcdf(files[0], variable, draw_axis, group)
        array = np.lib.format.open_memmap(files[0], mode="r")
        return array if draw_axis is None else as_draws(array, draw_axis)


def draw_files(path: Location | Sequence[Location]) -> list[Path]:
    """Return the files that ``read_draws`` would open for ``path``."""
    locations = [path] if isinstance(path, str | os.PathLike) else path
    files = [file for location in locations for file in _expand(Path(location).expanduser())]
    if not files:
        raise InputError("no draw files were given")
    return list(dict.fromkeys(files))


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    # Path.glob takes no absolute pattern.
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    files = [file for file in found if file.suffix.lower() in _FORMATS and file.name[0] not in "._"]
    if not files:
        raise InputError(f"found no draw files ({', '.join(_FORMATS)}) at {path}")
    # Shorter names first, so that part-10 follows part-9.
    return sorted(files, key=lambda file: (len(str(file)), file))


def _format_of(files: list[Path]) -> str:
    for file in files:
        if file.suffix.lower() not in _FORMATS:
            raise InputError(f"{file} must have one of the suffixes {', '.join(_FORMATS)}")
    formats = {_FORMATS[file.suffix.lower()] for file in files}
    if len(formats) > 1:
        raise InputError(f"draw files must share one format, but got {_names(files)}")
    return formats.pop()


def _names(files: list[Path]) -> str:
    return ", ".join(str(file) for file in files)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"cannot read draws from {file}: {error}") from error


def _read_table(file: Path, file_format: str) -> pa.Table:
    with _naming(file):
        if file_format == "Parquet":
            return pq.read_table(file, partitioning=None)
        return pa.ipc.open_file(pa.memory_map(str(file))).read_all()


def _read_chains(files: list[Path], variable: str | None) -> Draws:
    contents = {file: stan_csv_variables(file) for file in files}
    names = [name for held in contents.values() for name in held if not name.endswith("__")]
    with _naming(files[0]):
        variable = choose_variable(variable, list(dict.fromkeys(names)))
    # Generated quantities often share a folder with the fit that they were made from.
    files = [file for file in files if variable in contents[file]]
    chains = [read_stan_csv(file, [variable])[variable] for file in files]
    row_shape = chains[0].shape[1:]
    for file, chain in zip(files, chains, strict=True):
        if chain.shape[1:] != row_shape:
            raise InputError(
                f"{variable} has shape {row_shape} in {files[0]} but {chain.shape[1:]} in {file}"
            )
    values = chains[0] if len(chains) == 1 else np.concatenate(chains)
    with _naming(files[0]):
        return Draws(values.reshape(len(values), -1).T, row_shape=row_shape)


def _read_netcdf(
    file: Path, variable: str | None, draw_axis: int | None, group: str | None
) -> Draws:
    import xarray as xr

    # As a tree, since a group's labels may be stored only in the groups above it.
    with xr.open_datatree(file, engine="h5netcdf") as tree:
        contents = {node.path: [str(held) for held in node.data_vars] for node in tree.subtree}
        group = _choose_group(contents, variable, group)
        return as_draws(tree[group][choose_variable(variable, contents[group])].load(), draw_axis)


def _choose_group(contents: dict[str, list[str]], variable: str | None, group: str | None) -> str:
    wanted = _PREDICTIVE_GROUPS if group is None else ("/" + group.strip("/"),)
    for name in wanted:
        if contents.get(name) and (variable is None or variable in contents[name]):
            return name
    listing = "; ".join(f"{name}: {', '.join(held)}" for name, held in contents.items() if held)
    raise InputError(
        f"found no variable {'' if variable is None else f'{variable!r} '}in {', '.join(wanted)}. "
        f"The file holds {listing or 'nothing'}. Choose with variable= and group="
    )
