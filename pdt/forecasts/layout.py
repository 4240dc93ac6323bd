"""What the layouts of a table of draws share: their result, and how they take numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.arrays import Array
from pdt.errors import InputError

EXPECTED_SHAPE = "(n_rows, n_draws) with draw_axis=1, or (n_draws, n_rows) with draw_axis=0"


class Layout(NamedTuple):
    """The first fields of ``Draws``."""

    values: Array
    labels: pd.Index | None = None
    row_shape: tuple[int, ...] = ()
    numbered: bool = False
    other_labels: tuple[pd.Index, ...] = ()


def choose_variable(variable: str | None, candidates: Sequence[str]) -> str:
    """Return ``variable`` if it is among the candidates, or else the only candidate."""
    if variable is None and len(candidates) == 1:
        return candidates[0]
    if variable is None or variable not in candidates:
        problem = f"there is no variable {variable!r}"
        if variable is None:
            problem = "name the variable, in pdt.read_draws or model.variable"
        raise InputError(f"{problem}; the choices are: {', '.join(candidates) or 'none'}")
    return variable


def checked_axis(draw_axis: int | None, shape: tuple[int, ...]) -> int:
    if draw_axis is None:
        raise InputError(f"draws of shape {shape} need a draw_axis: {EXPECTED_SHAPE}")
    if not isinstance(draw_axis, int | np.integer) or not -len(shape) <= draw_axis < len(shape):
        raise InputError(f"draw_axis={draw_axis!r} is not an axis of draws of shape {shape}")
    return int(draw_axis) % len(shape)


def contradiction(draw_axis: int | None, fact: str) -> InputError:
    return InputError(f"draw_axis={draw_axis} cannot be right, as {fact}; leave it out")


def not_draws(what: str) -> InputError:
    return InputError(f"{what}, not draws; give a sample of each row's possible outcomes")


def objects_as_floats(values: Array) -> Array:
    """Turn decimals, and numbers mixed with None, into floats; text stays, to be refused."""
    kinds = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
    if values.dtype == object and pd.api.types.infer_dtype(values.reshape(-1)) in kinds:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    return values


def arrow_numbers(column: Any) -> Array:
    """Return the values, with NaN for nulls, and without a copy if there are none."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    elif pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise InputError(f"draws must be numbers, but their type is {column.type}")
    return np.asarray(column.to_numpy(zero_copy_only=False))


def frame_numbers(frame: pd.DataFrame) -> Array:
    """Return the values, with NaN for nulls, and without a copy where pandas allows."""
    dtypes = set(frame.dtypes)
    for name, column in frame.items() if any(d.kind not in "biuf" for d in dtypes) else ():
        if objects_as_floats(column.to_numpy()).dtype.kind not in "biuf":
            text = column[pd.to_numeric(column.astype("string"), errors="coerce").isna()].dropna()
            raise InputError(
                f"expected draws to be numbers of shape (n_rows, n_draws), but column {name!r} "
                f"holds {(text if len(text) else column).iloc[0]!r}"
            )
    if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in dtypes):
        values = frame.to_numpy()
        return values.astype(float) if values.dtype == object else values  # flags beside numbers
    return frame.astype("Float64").to_numpy(dtype=float, na_value=np.nan)


def missing(shape: tuple[int, int], dtype: np.dtype[np.generic]) -> Array:
    return np.full(shape, np.nan, dtype=np.result_type(dtype, np.float32))
