"""A user's frame, from pandas, Polars, pyarrow or any library that streams Arrow, as pandas."""

from typing import Any

import pandas as pd
import pyarrow as pa

from pdt.errors import InputError
from pdt.tables.files import to_frame


def is_frame(values: object) -> bool:
    return hasattr(values, "__arrow_c_stream__") and hasattr(values, "columns")


def as_frame(table: Any, name: str) -> pd.DataFrame:
    """``name`` says in an error what the table is."""
    if isinstance(table, pd.DataFrame):
        return table
    if not is_frame(table):
        raise InputError(f"{name} must be a data frame, not {type(table).__name__}")
    return to_frame(pa.table(table))
