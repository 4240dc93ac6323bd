"""Read published decisions, from a local disk or an object store."""

import os
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.storage.pieces import read_piece
from pdt.storage.publishing import DATE_KEY, DECISIONS, Output
from pdt.storage.shards import find_files
from pdt.storage.tables import to_frame


def read_decisions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the decisions that ``pdt run``, ``score`` or ``serve`` published under ``path``.

    Partition columns come back as text, so ``007`` stays ``007``. Dated results have a column
    ``run_date``. Each date is read from one whole version, even while a run replaces it.
    """
    return to_frame(pa.concat_tables(decision_chunks(Location.of(path)), promote_options="default"))


def decision_chunks(root: Location) -> Iterator[pa.Table]:
    outputs = Output(root).published()
    if not outputs and root.name == DECISIONS:
        outputs = Output(root.parent).published()
    if not outputs:
        raise InputError(f"{root} holds no published decisions")
    for output in outputs:
        for piece in find_files((output.current() or output.root) / DECISIONS):
            for chunk in read_piece(piece, everything=True):
                day = None if output.day is None else pa.repeat(str(output.day), len(chunk))
                yield chunk if day is None else chunk.append_column(DATE_KEY, day)
