"""The ways in which a table holds draws: a list a row, a column a row, or a column a draw.

Every file format and frame library comes here as a pandas frame, so a layout reads alike in all.
"""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.forecasts.labels import index_of, is_nameless, is_positional, joined, levels_of
from pdt.forecasts.layout import (
    EXPECTED_SHAPE,
    Layout,
    arrow_numbers,
    checked_axis,
    choose_variable,
    contradiction,
    frame_numbers,
    missing,
    not_draws,
)
from pdt.forecasts.long_tables import draw_counters, from_long, means_draw, plain_name

MANY = 10  # numbered columns: fewer, such as lag_1 and lag_2, are labels beside these
_ELEMENT = re.compile(r"(.+)\[(.+)\]")
_STAN_ELEMENT = re.compile(r"([A-Za-z]\w*)\.(\d+(?:\.\d+)*)")  # y.1.2
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LEVEL_NAME = re.compile(r"(quantile|percentile)s?(level)?")
_QUANTILE_STEM = re.compile(
    r"(?i)(.*[^a-z])?(q|p|pc|pct|perc|quant|quantile|percentile|decile|lo|hi|lower|upper)[\W_]*|.*%"
)


def from_table(frame: pd.DataFrame, variable: str | None, draw_axis: int | None) -> Layout:
    """Return the draws in ``frame``, whose layout is told from its columns."""
    axis = None if draw_axis is None else checked_axis(draw_axis, frame.shape)
    if lists := {str(name): name for name in _list_columns(frame)}:
        if axis == 0:
            raise contradiction(draw_axis, "each list holds one row's draws")
        chosen = lists[choose_variable(variable, list(lists))]
        return _labelled(_from_lists(frame[chosen]), frame.drop(columns=list(lists.values())))
    if (axis is None or frame.shape[1] == 1) and draw_counters(frame.index.names):
        frame = frame.reset_index()
    counters = draw_counters(frame.columns)
    if elements := _element_columns(frame, variable, axis):
        if axis == 1:
            raise contradiction(draw_axis, "columns such as y[1] each hold one row's draws")
        return _from_wide(frame, elements[choose_variable(variable, list(elements))])
    families = _numbered_columns(frame.columns)
    largest = max(families.values(), key=len, default=[])
    is_long = counters and (axis is None or frame.duplicated(counters).any())
    if is_long and (axis is None or len(largest) < MANY):
        if axis == 0:
            raise contradiction(draw_axis, f"{counters[-1]!r} numbers the draws")
        return from_long(frame.rename(columns=str), variable)
    if not largest:
        _refuse_levels(frame.columns)
    if axis == 0:
        if variable is not None:
            raise InputError(f"a matrix has no variable {variable!r}; leave that out")
        return _from_columns(frame.drop(columns=counters))
    if largest:
        _refuse_quantiles(frame, largest)
    if axis is None:
        raise InputError(
            "expected a list column, columns such as y[1], or a draw column, but the columns "
            f"start with {list(frame.columns[:8])}; for a matrix, give draw_axis: {EXPECTED_SHAPE}"
        )
    return _from_lines(frame, families, variable)


def _labelled(values: Array, others: pd.DataFrame) -> Layout:
    """Label rows by the index and the other columns, beside which row numbers are no label."""
    index, columns = others.index, [pd.Index(others[name]) for name in others]
    if columns and is_nameless(index) and pd.api.types.is_integer_dtype(index):
        return Layout(values, joined(columns), other_labels=(index,) * (not is_positional(index)))
    labels = joined([*levels_of(index), *columns]) if columns else index
    return Layout(values, numbered=True) if is_positional(labels) else Layout(values, labels)


def _list_columns(frame: pd.DataFrame) -> list[Hashable]:
    def holds_lists(column: "pd.Series[Any]") -> bool:
        if isinstance(column.dtype, pd.ArrowDtype):
            return hasattr(column.dtype.pyarrow_dtype, "value_field")
        return any(isinstance(cell, list | tuple | np.ndarray) for cell in column.dropna()[:1])

    return [
        name for name, kind in frame.dtypes.items() if kind.kind == "O" and holds_lists(frame[name])
    ]


def _from_lists(cells: "pd.Series[Any]") -> Array:
    _refuse_levels([cells.name])
    try:
        column = pa.chunked_array(pa.array(cells))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"column {cells.name!r} must hold lists of numbers: {error}") from None
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    width = int(lengths.max(initial=0))
    # Unlike .values, flatten honours slices and skips null lists.
    parts = [arrow_numbers(chunk.flatten()) for chunk in column.chunks]
    flat = parts[0] if len(parts) == 1 else np.concatenate([*parts, np.empty(0, np.float32)])
    if (lengths == width).all():
        return flat.reshape(len(lengths), width)
    values = missing((len(lengths), width), flat.dtype)
    values[np.arange(width) < lengths[:, None]] = flat
    return values


def _element_columns(
    frame: pd.DataFrame, variable: str | None, axis: int | None
) -> dict[str, dict[str, list[str]]]:
    """Map each variable to its columns, such as y[1,2], and those to their subscripts.

    There are none if the lines are rows, as an id column or a name such as draw[1] shows.
    """
    names = [name for name in frame.columns if isinstance(name, str)]
    found = [match for match in map(_ELEMENT.fullmatch, names) if match]
    if not found and (axis is None or (axis == 0 and (variable or "lp__" in names))):
        found = [match for match in map(_STAN_ELEMENT.fullmatch, names) if match]
    elements: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for match in found:
        parts = match[2].split("," if match.re is _ELEMENT else ".")
        elements[match[1]][match[0]] = [part.strip() for part in parts]
    if not elements or (axis != 0 and any(map(means_draw, elements))):
        return {}
    others = {name for name in names if not name.endswith("__")}
    others -= {*(match[0] for match in found), *draw_counters(names)}
    if axis is not None and variable is None and len(others) > len(found):
        return {}  # a few of a matrix's labels happen to have brackets
    if not (ids := [name for name in sorted(others) if _is_id(frame[name])]):
        return dict(elements)
    if axis != 1:
        raise InputError(
            f"columns such as {found[0][0]} call for a line a draw, but {ids[0]!r} tells the "
            "lines apart. If they are rows, give draw_axis=1; if they are draws, drop that column"
        )
    return {}


def _is_id(column: "pd.Series[Any]") -> bool:
    is_named = re.search(r"(?i)(^|[\W_])id$", str(column.name))
    return bool(is_named or column.dtype.kind not in "biuf") and column.nunique() > 1


def _from_wide(frame: pd.DataFrame, elements: dict[str, list[str]]) -> Layout:
    subscripts = pd.DataFrame(list(elements.values()), index=list(elements))
    row_shape: tuple[int, ...] = ()
    if all(part.isdecimal() for parts in elements.values() for part in parts):
        subscripts = subscripts.astype(int).sort_values(list(subscripts.columns))
        first = int(subscripts.to_numpy().min())
        sizes = tuple(int(last) + 1 - first for last in subscripts.max())
        if first <= 1 and math.prod(sizes) == len(subscripts):
            row_shape = sizes
    values = frame_numbers(frame[subscripts.index]).T
    if row_shape:  # The subscripts fill an array, so they are positions.
        return Layout(values, row_shape=row_shape)
    return Layout(values, index_of(subscripts).set_names([None] * subscripts.shape[1]))


def _numbered_columns(columns: pd.Index) -> dict[str, list[Hashable]]:
    """Group the columns whose names differ only in their numbers, as iter_1 and iter_2 do."""
    families = defaultdict(list)
    for name in columns:
        if (stem := _NUMBER.sub("", str(name))) != str(name):
            families[stem.rstrip(" ._-[]")].append(name)
    return {stem: names for stem, names in families.items() if len(names) > 1}


def _from_lines(
    frame: pd.DataFrame, families: dict[str, list[Hashable]], variable: str | None
) -> Layout:
    """Read a matrix with a line for each row. Its numbered columns are the draws."""
    if not families:
        raise InputError(
            f"expected draws of shape (n_rows, n_draws) in numbered columns, such as draw_1 and "
            f"draw_2, but any of {list(frame.columns[:8])} could be a label; number them"
        )
    large = {stem: names for stem, names in families.items() if len(names) >= MANY} or families
    chosen = large[choose_variable(variable, list(large))]
    is_drawn = frame.columns.isin(chosen)
    is_label = ~frame.columns.isin([name for names in large.values() for name in names])
    values = frame_numbers(frame if is_drawn.all() else frame.loc[:, is_drawn])
    return _labelled(values, frame.loc[:, is_label])


def _from_columns(frame: pd.DataFrame) -> Layout:
    """Read a matrix with a line for each draw."""
    if not is_positional(frame.index) and len(families := _numbered_columns(frame.index)) == 1:
        _refuse_quantiles(frame.T, *families.values())
    values = frame_numbers(frame).T
    counts = (np.diff(values[:, :MANY].astype(float)) == 1).all(axis=1)
    for name in frame.columns[counts] if len(frame) >= MANY and not counts.all() else ():
        if isinstance(name, str) and (frame[name].diff()[1:] == 1).all():
            raise InputError(f"column {name!r} counts the lines, so it holds no draws; drop it")
    return _labelled(values, pd.DataFrame(index=frame.columns))


def _refuse_levels(names: Iterable[Hashable]) -> None:
    if levels := [name for name in names if _LEVEL_NAME.fullmatch(plain_name(name))]:
        raise not_draws(f"column {levels[0]!r} says that these are quantiles")


def _refuse_quantiles(frame: pd.DataFrame, names: Sequence[Hashable]) -> None:
    """Know quantiles by two of three signs: their names, gaps in their numbers, and their order."""
    numbers = np.array([float(_NUMBER.findall(str(name))[-1]) for name in names])
    is_named = _QUANTILE_STEM.fullmatch(_NUMBER.sub("", str(names[0]))) or (
        numbers.max() <= 1 and (numbers % 1).any()
    )
    has_gaps = numbers.max() < 1000 and (np.diff(np.unique(numbers)) != 1).any()
    if not (is_named or has_gaps):
        return
    steps = np.diff(frame_numbers(frame[:1000][list(names)])[:, np.argsort(numbers)].astype(float))
    if (is_named and has_gaps) or ((steps > 0).any() and not (steps < 0).any()):
        raise not_draws(f"{', '.join(map(str, names[:3]))} and the like are quantiles")
