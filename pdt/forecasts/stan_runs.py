"""Pool the chains of one CmdStan run."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pdt.errors import InputError, under
from pdt.forecasts.draws import Draws
from pdt.forecasts.layout import checked_axis, choose_variable, contradiction
from pdt.forecasts.stan_csv import read_stan_csv, stan_csv_settings, stan_csv_variables
from pdt.tables.csv_files import open_bytes
from pdt.tables.formats.csv import Csv

# The program, its data, and what CmdStan and its interfaces write beside the draws.
_BY_PRODUCT = re.compile(r".*\.(txt|log|json|stan|hpp)|(.*[-_])?(profile|diagnostic)[-\w]*\.csv")
_OF_A_RUN = ("model", "method", "file")


def is_stan_csv(path: Path) -> bool:
    if not path.name.lower().endswith(Csv.suffixes):
        return False
    try:
        with open_bytes(path) as file:
            start = file.read(1000)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return (start.startswith(b"#") and b"stan_version" in start) or bool(
        re.match(rb"lp__,[^\[]*$", start)
    )


def is_by_product(path: Path) -> bool:
    if not _BY_PRODUCT.fullmatch(path.name):
        return False
    return (
        not is_stan_csv(path)
        or path.name == Path(stan_csv_settings(path).get("diagnostic_file", "")).name
    )


def read_chains(
    files: Sequence[Path], variable: str | None, draw_axis: int | None, *, are_listed: bool
) -> Draws:
    """``are_listed`` says that the user named each file, and so means them all to be pooled."""
    contents = {file: stan_csv_variables(file) for file in files}
    names = [name for held in contents.values() for name in held if not name.endswith("__")]
    with under(f"cannot read draws from {files[0]}"):
        variable = choose_variable(variable, list(dict.fromkeys(names)))
        if draw_axis is not None and checked_axis(draw_axis, (0, 0)) != 0:
            raise contradiction(draw_axis, "each line of CmdStan's output is one draw")
    settings = {file: stan_csv_settings(file) for file in files}
    # Generated quantities often share a folder with the fit that they were made from.
    generated = [f for f in files if "fitted_params" in settings[f] and variable in contents[f]]
    others = [f for f in files if "fitted_params" in settings[f] or (generated and settings[f])]
    pooled = [file for file in files if file in generated or file not in others]
    if not are_listed:
        _refuse_other_runs({file: settings[file] for file in pooled})
    chains = [read_stan_csv(file, [variable], fits=files)[variable] for file in pooled]
    row_shape = chains[0].shape[1:]
    for file, chain in zip(pooled, chains, strict=True):
        if chain.shape[1:] != row_shape:
            raise InputError(
                f"{variable} has shape {row_shape} in {pooled[0]} but {chain.shape[1:]} in {file}"
            )
    values = chains[0] if len(chains) == 1 else np.concatenate(chains)
    with under(f"cannot read draws from {pooled[0]}"):
        return Draws(values.reshape(len(values), -1).T, row_shape=row_shape)


def _refuse_other_runs(settings: dict[Path, dict[str, str]]) -> None:
    (first, ours), *others = settings.items()
    ids = [theirs.get("id") for theirs in settings.values()]
    for place, (file, theirs) in enumerate(others, start=1):
        # Chains that were started by hand may all keep the default id.
        is_rerun = len(set(ids)) > 1 and ids[place] in ids[:place]
        if is_rerun or any(ours.get(key) != theirs.get(key) for key in _OF_A_RUN):
            raise InputError(
                f"{first} and {file} are not chains of one run; choose one run's files with a "
                "pattern, or list the files to pool"
            )
