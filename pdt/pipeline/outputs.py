"""Read published decisions, from a local disk or an object store."""

import os
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.storage.publishing import DATE_KEY, DECISIONS, Output
from pdt.tables.files import to_frame
from pdt.tables.folders import chunks_in, stack_tables


def read_decisions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the decisions that ``pdt run``, ``score`` or ``serve`` published under ``path``.

    Partition columns come back as text, so ``007`` stays ``007``. Dated results have a column
    ``run_date``. Each date is read from one whole version, even while a run replaces it.
    """
    return to_frame(decision_table(find_results(Location.of(path))))


def find_results(root: Location) -> list[Output]:
    """Return the results under ``root``, which may also be their ``decisions`` folder."""
    outputs = Output(root).published()
    if not outputs and root.name == DECISIONS:
        outputs = Output(root.parent).published()
    if not outputs:
        raise InputError(f"{root} holds no published decisions")
    return outputs


def decision_table(outputs: Iterable[Output]) -> pa.Table:
    return stack_tables(chunk for output in outputs for chunk in _chunks(output))


def _chunks(output: Output) -> Iterator[pa.Table]:
    for chunk in chunks_in((output.current() or output.root) / DECISIONS):
        day = None if output.day is None else pa.repeat(str(output.day), len(chunk))
        yield chunk if day is None else chunk.append_column(DATE_KEY, day)
