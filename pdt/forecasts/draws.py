"""Predictive draws from any library as one matrix, and other values lined up with its rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from pdt.arrays import Array, Indices, is_on_gpu, to_numpy
from pdt.errors import InputError
from pdt.forecasts.draw_tables import from_table
from pdt.forecasts.labels import (
    grid_labels,
    index_of,
    is_positional,
    joined,
    levels_of,
    other_coordinates,
)
from pdt.forecasts.layout import EXPECTED_SHAPE, checked_axis, not_draws, objects_as_floats
from pdt.forecasts.matching import label_columns, locate, matching_order, namesakes
from pdt.tables.frames import as_pandas, indexed_frame, is_column, is_frame


class Observed(NamedTuple):
    """Outcomes that a model was fitted to, and their pointwise log-likelihood, as DataArrays."""

    outcomes: Any
    log_likelihood: Any


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of shape (n_rows, n_draws), with the rows' labels if they have any.

    ``values`` may be a transposed view or a memory map. ``row_shape`` holds the sizes of the
    dimensions that were flattened into rows. ``numbered`` says that the source counted its rows
    from zero, which other values may or may not refer to. ``other_labels`` are further ways
    to name the rows, for values that use them. ``fitted_on`` is what a file says the model saw.

    Examples
    --------
    >>> draws = as_draws(pd.DataFrame([[1, 2, 3], [7, 8, 9]], index=["a", "b"]), draw_axis=1)
    >>> draws.align(pd.Series({"b": 8.5, "a": 2.5}), "outcomes")
    array([2.5, 8.5])
    """

    values: Array = field(repr=False)
    labels: pd.Index | None = None
    row_shape: tuple[int, ...] = ()
    numbered: bool = False
    other_labels: tuple[pd.Index, ...] = field(default=(), repr=False)
    fitted_on: tuple[Observed, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.n_draws < 2:
            raise InputError(
                f"expected draws of shape (n_rows, n_draws) with several draws a row, but got "
                f"{self.values.shape}; pass the predictive draws themselves, not their means, "
                "and check draw_axis"
            )
        if self.values.dtype.kind not in "biuf":
            raise InputError(
                f"expected draws to be real numbers of shape (n_rows, n_draws), but their type "
                f"is {self.values.dtype}"
            )
        if self.labels is not None and len(self.labels) != self.n_rows:
            raise InputError(f"draws has {self.n_rows} rows but {len(self.labels)} labels")

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_draws(self) -> int:
        return int(self.values.shape[1])

    def align(self, values: Any, name: str) -> Array:
        """Return one of ``values`` for each row, shape (n_rows,).

        Rows are matched by label when both sides have labels, and otherwise by position.
        ``name`` says in an error what the values are.
        """
        column, index = self._as_column(values, name)
        order = self.order_of(index, len(column), name)
        return column if order is None else column[order]

    def align_table(self, table: Any, name: str) -> pd.DataFrame:
        """Return a DataFrame, or a dict of columns, in the rows' order and with a new index.

        The table's labels are the columns named like the draws' label levels, or else its index.
        """
        if isinstance(table, Mapping):
            if not label_columns(self._labels_for(list(table)), list(table)):
                columns = {key: self.align(table[key], f"{name}[{key!r}]") for key in table}
                return pd.DataFrame(columns, index=pd.RangeIndex(self.n_rows))
            table = _as_frame(table, name)
        table = as_pandas(table)
        if not isinstance(table, pd.DataFrame):
            raise InputError(
                f"{name} must be a data frame or a dict of columns, not {type(table).__name__}"
            )
        keys = self._keys_in(table)
        order = self.order_of(index_of(table[keys]) if keys else table.index, len(table), name)
        return (table if order is None else table.iloc[order]).reset_index(drop=True)

    def positions(self, table: pd.DataFrame, id_columns: Sequence[str] = ()) -> Indices:
        """Return, for each row of ``table``, its row in the draws.

        Rows are matched on the columns named like the draws' label levels; failing that on the
        id columns, which must be as many as the levels. The draws may then hold further rows.
        Otherwise rows are matched by position, and the counts must agree.
        """
        labels = self._labels_for(list(table))
        keys = label_columns(labels, list(table), id_columns)
        if labels is not None and keys:
            found = locate(labels, index_of(table[keys]), "the table")
            if found is not None:
                return found
        self._check_count(len(table), "the table")
        return np.arange(self.n_rows)

    def order_of(self, index: pd.Index | None, count: int, name: str) -> Indices | None:
        """Return the order that lines ``count`` values up with the rows; None if they are so."""
        self._check_count(count, name)
        if index is None:
            return None
        labels = self._labels_for(index.names)
        for other in self.other_labels:  # the index of the frame that both came from
            if index.names == other.names == [None] and index.isin(other).all():
                labels = other
        return matching_order(labels, index, name, numbered=self.numbered)

    def _labels_for(self, names: Sequence[Hashable]) -> pd.Index | None:
        """Return the labels to match with values that have index levels or columns so named."""
        own = [] if self.labels is None else levels_of(self.labels)
        levels = {level.name: level for level in (*self.other_labels, *own)}
        shared = namesakes(levels, names)
        if not shared or (own and all(level.name in shared for level in own)):
            return self.labels
        labels = joined([levels[name] for name in shared])
        return labels if not own or labels.is_unique else self.labels

    def _keys_in(self, table: pd.DataFrame) -> list[Hashable]:
        return label_columns(self._labels_for([*table.index.names, *table]), list(table))

    def _check_count(self, count: int, name: str) -> None:
        if count == self.n_rows:
            return
        message = f"draws has {self.n_rows} rows but {name} has {count}"
        if count == self.n_draws:
            message += (
                f"; {count} is the number of draws a row, so try the other draw_axis "
                "(0 if draws come first, as in Stan's output, and 1 if rows do)"
            )
        raise InputError(message)

    def _as_column(self, values: Any, name: str) -> tuple[Array, pd.Index | None]:
        values = as_pandas(values)
        if isinstance(values, pd.DataFrame):
            keys = self._keys_in(values) if values.shape[1] > 1 else []
            if values.shape[1] == len(keys) + 1:
                column = values.drop(columns=keys).iloc[:, 0]
                values = column.set_axis(index_of(values[keys])) if keys else column
        if isinstance(values, pd.Series):
            return _series_values(values), values.index
        if isinstance(values, pd.DataFrame) and len(self.row_shape) == 2:
            cells = pd.MultiIndex.from_product([values.index, values.columns])
            if not (is_positional(values.index) and is_positional(values.columns)):
                return values.to_numpy().reshape(-1), cells
        if _is_data_array(values):
            return self._flatten_grid(values, name)
        return self._flatten(_as_array(values, name), name), None

    def _flatten_grid(self, values: Any, name: str) -> tuple[Array, pd.Index | None]:
        if self.labels is not None and set(values.dims) == set(self.labels.names):
            values = values.transpose(*self.labels.names)
        # The one column of an (n, 1) array is no part of a row's label.
        if values.ndim == 2 and values.shape[1] == 1 and len(self.row_shape) < 2:
            values = values[:, 0]
        labels = grid_labels(values, values.dims) if values.coords else None
        if self.labels is not None:
            others = {other.name: other for other in other_coordinates(values, values.dims)}
            if others.keys() >= set(self.labels.names):
                labels = joined([others[level] for level in self.labels.names])
        if labels is None or self.labels is None:
            return self._flatten(values.to_numpy(), name), labels
        return values.to_numpy().reshape(-1), labels

    def _flatten(self, array: Array, name: str) -> Array:
        is_flat = array.ndim == 1 or array.shape[1:] == (1,)
        if not is_flat and (array.ndim == 0 or array.shape != self.row_shape):
            raise InputError(
                f"{name} must hold one value for each row of the draws, shape "
                f"{self.row_shape or (self.n_rows,)}, but has shape {array.shape}"
            )
        return array.reshape(-1)


def as_draws(draws: Any, draw_axis: int | None = None) -> Draws:
    """Return ``draws`` with rows first, without a copy where the layout allows.

    ``draw_axis`` is the axis along which one row's draws lie. It is not needed for a ``Draws``, a
    DataArray with a ``draw`` or ``sample`` dimension, or a table whose columns say so themselves.

    Examples
    --------
    >>> as_draws(np.zeros((1000, 3)), draw_axis=0).values.shape
    (3, 1000)
    """
    for recognises, convert in KINDS:
        if recognises(draws):
            return convert(draws, draw_axis)
    if isinstance(draws, Mapping):
        raise InputError(
            f"draws must be one variable, but this {type(draws).__name__} holds "
            f"{list(draws)}; select the predictive draws from it"
        )
    values = _as_array(draws, "draws")
    if values.ndim != 2:
        advice = "pass the predictive draws themselves, not their means"
        if values.ndim > 2:
            advice = "merge chains and draws into one axis, or pass a DataArray with named dims"
        raise InputError(
            f"expected draws of shape {EXPECTED_SHAPE}, but got {values.shape}; {advice}"
        )
    values = objects_as_floats(values)
    return Draws(values.T if checked_axis(draw_axis, values.shape) == 0 else values)


def _is_data_array(values: object) -> bool:
    return hasattr(type(values), "get_index") and hasattr(type(values), "to_numpy")


def _from_data_array(array: Any, draw_axis: int | None) -> Draws:
    draw_dim = next((dim for dim in ("draw", "sample") if dim in array.dims), None)
    if draw_dim is None:
        if array.ndim < 2:
            raise InputError(
                f"expected draws of shape (n_rows, n_draws), or with dims (chain, draw, ...), but "
                f"got {dict(array.sizes)}; pass the predictive draws themselves, not their means"
            )
        draw_dim = array.dims[checked_axis(draw_axis, array.shape)]
        if draw_dim in ("quantile", "percentile"):
            raise not_draws(f"the dimension {draw_dim!r} says that these are quantiles")
    draw_dims = [dim for dim in dict.fromkeys(["chain", draw_dim]) if dim in array.dims]
    row_dims = [dim for dim in array.dims if dim not in draw_dims]
    values = array.transpose(*row_dims, *draw_dims).to_numpy()
    row_shape, draw_shape = values.shape[: len(row_dims)], values.shape[len(row_dims) :]
    values = values.reshape(int(np.prod(row_shape)), int(np.prod(draw_shape)))
    labels = grid_labels(array, row_dims)
    return Draws(values, labels, row_shape, labels is None, other_coordinates(array, row_dims))


def _from_frame(frame: Any, draw_axis: int | None) -> Draws:
    return Draws(*from_table(indexed_frame(frame), None, draw_axis))


def _from_gpu(tensor: Any, draw_axis: int | None) -> Draws:
    from pdt.forecasts.on_device import DeviceArray  # which imports torch

    rows_first = tensor.T if checked_axis(draw_axis, tuple(tensor.shape)) == 0 else tensor
    return Draws(cast(Array, DeviceArray(rows_first.detach())))


# How to tell each kind of forecast, and how to get its draws. Anything else is a bare array.
KINDS: tuple[tuple[Callable[[Any], bool], Callable[[Any, int | None], Draws]], ...] = (
    (lambda given: isinstance(given, Draws), lambda draws, _: draws),
    (_is_data_array, _from_data_array),
    (lambda given: is_frame(given) or is_column(given), _from_frame),
    (lambda given: is_on_gpu(given) and given.ndim == 2, _from_gpu),
)


def _as_array(values: Any, name: str) -> Array:
    if np.ma.is_masked(values):
        dtype = np.result_type(values.dtype, np.float32) if values.dtype.kind in "biuf" else object
        return np.asarray(values.astype(dtype).filled(np.nan))
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return _series_values(pd.Series(values))
    try:
        return to_numpy(values)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length: {error}") from error


def _series_values(series: "pd.Series[Any]") -> Array:
    if series.dtype.kind in "biuf" and series.hasnans:
        return series.to_numpy(dtype=float, na_value=np.nan)
    return series.to_numpy()


def _as_frame(columns: Mapping[Any, Any], name: str) -> pd.DataFrame:
    try:
        return pd.DataFrame({key: as_pandas(columns[key]) for key in columns})
    except ValueError as error:
        raise InputError(f"the columns of {name} do not form a table: {error}") from error
