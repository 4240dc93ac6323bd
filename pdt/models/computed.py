"""Find out what a ``{python: file.py:function}`` input is, by trying it on parts of the table."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices, to_numpy
from pdt.errors import InputError
from pdt.models.source import UserObject
from pdt.models.spelling import as_spelled_in

_PROBE_ROWS = 1000


def compute(function: UserObject, rows: pd.DataFrame) -> Array:
    """Return ``function(rows)`` as numbers."""
    result = function.call(as_spelled_in(function.source, rows).reset_index(drop=True))
    if isinstance(result, pd.DataFrame) and result.dtypes.nunique() > 1:
        with function.running():
            result = result.astype(np.float64)  # NumPy would make objects of mixed columns
    with function.running():
        values = to_numpy(result)
    if values.dtype.kind not in "biuf":
        raise function.error(f"{function.name} must return numbers, but returned {result!r:.80}")
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)


def reads_hidden(function: UserObject, observed: pd.DataFrame, hidden: tuple[str, ...]) -> bool:
    """Tell whether ``function`` fails, or answers otherwise, without the ``hidden`` columns."""
    complete = compute(function, observed)
    try:
        blind = compute(function, observed.drop(columns=list(hidden), errors="ignore"))
    except InputError:
        return True
    # A function that is random differs too, and must be refused rather than left out.
    return not _same(complete, blind) and _same(complete, compute(function, observed))


def classify(function: UserObject, table: pd.DataFrame) -> Literal["constant", "count", "python"]:
    """Return "python" for one value a row; refuse a function whose values vary with the block."""
    whole = compute(function, table)
    parts = [(part, compute(function, table.iloc[part])) for part in _parts(len(table))]
    if whole.shape[:1] == (len(table),) and all(_same(got, whole[part]) for part, got in parts):
        return "python"
    if all(_same(got, whole) for _, got in parts):
        return "constant"
    if all(_same(got, np.asarray(len(part))) for part, got in parts):
        return "count"
    raise function.error(
        f"what {function.name} gives for a row depends on the other rows that it is given, as "
        "centring or a lag does, or on chance. It would differ between fitting and predicting: "
        "use fixed numbers in the function, or store its result as a column of the table"
    )


def _parts(n_rows: int) -> Iterator[Indices]:
    shuffled = np.random.default_rng(0).permutation(n_rows)
    yield shuffled[: min(_PROBE_ROWS, (n_rows + 1) // 2)]
    yield np.arange(min(_PROBE_ROWS, (n_rows + 1) // 2))
    yield from np.array_split(shuffled[-4:], min(4, n_rows))


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(
        first, second, rtol=1e-9, atol=1e-12, equal_nan=True
    )
