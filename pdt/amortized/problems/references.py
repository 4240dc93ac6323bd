"""Ten observations of each problem, with what each action really costs there."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pdt.amortized.problems import PROBLEMS
from pdt.amortized.problems.problem import DecisionProblem
from pdt.arrays import Array
from pdt.errors import InputError
from pdt.models.cache import cache_folder
from pdt.storage.location import Location
from pdt.tables.files import read_table

SBIBM = (
    "https://raw.githubusercontent.com/sbi-benchmark/sbibm/"
    "f0bc44039e6b7e095c18d4e9e64819d75be76587/sbibm/tasks"
)
NUMBERS = range(1, 11)
TOY_OBSERVATIONS = np.array([40.0, 48, 54, 60, 75, 95, 120, 145, 165, 180])[:, None]
SOURCES = {"observations": "observation.csv", "posterior": "reference_posterior_samples.csv.bz2"}


@dataclass(frozen=True)
class Reference:
    """``curves`` holds each decision's expected cost on the fine grid, a row an observation."""

    x: Array
    curves: dict[str, Array]


def read_reference(name: str, folder: Path | None) -> Reference | None:
    """Return a problem's reference, if it has one. ``folder`` holds sbibm's tables, if given."""
    problem = PROBLEMS[name]
    if name == "bvep":
        return None
    if name == "toy":
        x = TOY_OBSERVATIONS
    else:
        x = _table(name, "observations", folder).filter(regex=r"^x_").to_numpy(np.float64)
    if name in ("toy", "gaussian_linear"):
        return Reference(x, problem.exact_curves(x))
    by_observation = _table(name, "posterior", folder).set_index("observation").groupby(level=0)
    draws = [table.to_numpy(np.float64) for _, table in by_observation]
    return Reference(x, {key: _curves(each, draws) for key, each in problem.decisions.items()})


def _curves(decision: DecisionProblem, draws: list[Array]) -> Array:
    return np.stack([decision.fine_costs(decision.target(theta)).mean(axis=0) for theta in draws])


def _table(name: str, kind: str, folder: Path | None) -> pd.DataFrame:
    path = (folder or cache_folder("downloads")) / f"{name}_{kind}.parquet"
    if folder is None and not path.exists():
        parts = [_download(name, number, SOURCES[kind]) for number in NUMBERS]
        table = pd.concat(parts).rename(columns=lambda column: column.replace("data_", "x_"))
        Location.of(path).write_bytes(table.to_parquet(index=False))
    return read_table(path, columns=["observation"])


def _download(name: str, number: int, file: str) -> pd.DataFrame:
    from urllib.request import urlopen

    url = f"{SBIBM}/{name}/files/num_observation_{number}/{file}"
    try:
        with urlopen(url, timeout=60) as response:
            content = io.BytesIO(response.read())
    except OSError as error:
        raise InputError(
            f"could not download {url}: {error}\nName a folder with --data that holds "
            f"{name}_observations.parquet and {name}_posterior.parquet; docs/simulators.md "
            "gives their columns"
        ) from error
    table = pd.read_csv(content, compression="bz2" if file.endswith(".bz2") else None)
    return table.assign(observation=number)
