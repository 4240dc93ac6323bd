"""The examples that ``pdt init`` writes."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd

from pdt.errors import InputError
from pdt.reproduction.published import corn_table, lastfm_table
from pdt.storage.location import Location

EXAMPLES = {
    "radon": "Radon in houses: a multilevel Stan model whose fit is cut short",
    "demand": "A restaurant's orders for tomorrow: counts, costs, packs and time backtests",
    "lastfm": "Plays of artists: matrix factorization written in Python (downloads 2 MB)",
    "corn": "Starch from spectra: a horseshoe regression on which ADVI fails (downloads 1 MB)",
    "sir": "An epidemic simulator with no likelihood, for `pdt amortize`",
}
_DOWNLOADED: dict[str, Callable[[Path | None], pd.DataFrame]] = {
    "lastfm": lastfm_table,
    "corn": corn_table,
}

# A wheel carries configs/ and data/ inside the package; a checkout has them at its root.
_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def write_example(name: str, folder: Path, data: Path | None) -> Path:
    """Write an example and its table into ``folder``, and return the path of its config.

    ``data`` is a folder that already holds the files that would be downloaded.
    """
    if name not in EXAMPLES:
        raise InputError(f"there is no example called {name!r}; choose from {', '.join(EXAMPLES)}")
    files = example_files(name)
    if name in _DOWNLOADED:
        files[f"{name}.parquet"] = _DOWNLOADED[name](data).to_parquet(index=False)
    try:
        _write_all(_missing(files, folder))
    except OSError as error:
        raise InputError(f"cannot write the example into {folder}: {error}") from error
    return folder / "config.yaml"


def example_files(name: str) -> dict[str, bytes]:
    """Return, by name, the files of an example that come with the package."""
    paths = [*(_ROOT / "configs" / name).iterdir(), *(_ROOT / "data").glob(f"{name}.csv")]
    return {path.name: path.read_bytes() for path in sorted(paths) if path.is_file()}


def _missing(files: Mapping[str, bytes], folder: Path) -> dict[Path, bytes]:
    """Return the files that ``folder`` lacks. Those that it has must be the same."""
    wanted = {folder / name: content for name, content in files.items()}
    present = [path for path in wanted if path.exists()]
    if differing := [path.name for path in present if path.read_bytes() != wanted[path]]:
        raise InputError(
            f"{folder} already holds a different {', '.join(differing)}; nothing was written. "
            "Name another folder"
        )
    return {path: content for path, content in wanted.items() if path not in present}


def _write_all(files: Mapping[Path, bytes]) -> None:
    """Write every file, or leave no trace."""
    new_folders = {folder for path in files for folder in path.parents if not folder.exists()}
    with ExitStack() as undo:
        for folder in sorted(new_folders):
            folder.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, folder)
        for path, content in files.items():
            Location.of(path).write_bytes(content)
            undo.callback(path.unlink)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
