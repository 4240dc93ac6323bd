"""Read published decisions, from a local disk or an object store."""

import json
import os
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.storage.location import Location
from pdt.storage.publishing import DATE_KEY, DECISIONS, MANIFEST, Output, results_named
from pdt.tables.files import to_frame
from pdt.tables.folders import chunks_in, stack_tables


def read_decisions(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the decisions that ``pdt run``, ``score`` or ``serve`` published under ``path``.

    Partition columns come back as text, so ``007`` stays ``007``. Dated results have a column
    ``run_date``. Each date is read from one whole version, even while a run replaces it.
    """
    return to_frame(decision_table(find_results(Location.of(path))))


def find_results(path: Location) -> list[Output]:
    """Return the results under ``path``, which may also be their ``decisions`` folder."""
    for root in (path, path.parent) if path.name == DECISIONS else (path,):
        if outputs := Output(root).published() or _visible_results(root):
            return outputs
    raise InputError(f"{path} holds no published decisions")


def decision_table(outputs: Iterable[Output]) -> pa.Table:
    return stack_tables(chunk for output in outputs for chunk in _chunks(output))


def _visible_results(root: Location) -> list[Output]:
    """Return the results in a copy that followed the links and left out hidden names."""
    folder = root / DECISIONS
    names = {} if folder.is_file() else folder.listing()
    outputs = (results_named(root, names) or [Output(root)]) if names else []
    return [output for output in outputs if output.public(MANIFEST).exists()]


def _chunks(output: Output) -> Iterator[pa.Table]:
    version, n_rows = output.current(), 0
    folder, manifest = (version / n if version else output.public(n) for n in (DECISIONS, MANIFEST))
    n_published = _rows_in(manifest)
    for chunk in chunks_in(folder):
        n_rows += len(chunk)
        day = None if output.day is None else pa.repeat(str(output.day), len(chunk))
        yield chunk if day is None else chunk.append_column(DATE_KEY, day)
    if n_rows < n_published:
        raise InputError(
            f"{folder} holds {n_rows:,} of the {n_published:,} rows that were published; "
            "copy the output again, as a whole"
        )


def _rows_in(manifest: Location) -> int:
    match json.loads(manifest.read_bytes()) if manifest.exists() else None:
        case {"rows": int(n_rows)}:
            return n_rows
    return 0
