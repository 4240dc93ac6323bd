"""The files that CmdStan reads, and the console output that it leaves."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pdt.models.protocol import Posterior

# CmdStan's default of 8 loses outcomes with a large offset, and a simplex's sum.
SIGNIFICANT_FIGURES = 15


def write_data(path: Path, data: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({name: np.asarray(value).tolist() for name, value in data.items()}))


def write_parameters(path: Path, parameters: Posterior, *, omit_last: bool = False) -> None:
    """Write draws as a Stan CSV file, in which the first index runs fastest."""
    columns = {}
    for name, draws in parameters.items():
        for backwards in np.ndindex(*draws.shape[:0:-1]):
            index = backwards[::-1]
            columns[".".join([name, *(str(i + 1) for i in index)])] = draws[:, *index]
    table = pa.table(columns)
    table = table.add_column(0, "lp__", pa.repeat(0, table.num_rows))
    if omit_last:
        table = table.remove_column(table.num_columns - 1)
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def stan_message(console: str) -> str:
    """Return the end of what Stan said after echoing its arguments, with no repeated lines."""
    said = console.rpartition("num_threads = ")[2].splitlines()[1:] or console.splitlines()
    lines = dict.fromkeys(line.strip() for line in reversed(said) if line.strip())
    return "\n".join(line[:500] for line in reversed(list(lines)[:8]))
