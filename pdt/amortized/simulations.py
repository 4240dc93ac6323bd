"""Pairs of parameters and summaries, and what became of the simulations that gave none."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pdt.amortized.labels import Names, align_rows, column_names, labelled
from pdt.arrays import Array, to_numpy
from pdt.decisions.rule import OK
from pdt.errors import InputError

NOT_FINITE = "returned NaN or infinity"

Target: TypeAlias = Callable[[Array], Any]


@dataclass(frozen=True)
class Simulations:
    """``theta`` (n, d), ``x`` (n, k), and each row's ``status``: "ok", or why it has no ``x``.

    ``parameters`` and ``summaries`` name the columns of ``theta`` and ``x``, if those were frames.
    """

    theta: Array = field(repr=False)
    x: Array = field(repr=False)
    status: Array = field(repr=False)
    parameters: Names = None
    summaries: Names = None

    @classmethod
    def of(cls, theta: Any, x: Any, status: Any = None) -> Self:
        """Check the arrays. A row that is not finite counts as a failed simulation."""
        theta, x = labelled(theta, "theta"), labelled(x, "x")
        theta, status = align_rows(theta, x, "theta"), align_rows(status, x, "status")
        names = column_names(theta), column_names(x)
        theta, x = as_matrix(theta, "theta"), as_matrix(x, "x")
        status = np.full(len(x), OK, dtype=object) if status is None else _as_status(status)
        for name, rows in (("theta", theta), ("status", status)):
            if len(rows) != len(x):
                raise InputError(
                    f"{name} has {len(rows)} rows but x has {len(x)}; a row is one simulation"
                )
        finite = np.isfinite(theta).all(axis=1) & np.isfinite(x).all(axis=1)
        return cls(theta, x, np.where(~finite & (status == OK), NOT_FINITE, status), *names)

    def failures(self) -> dict[str, int]:
        """Count the failed simulations by their reason, the commonest first."""
        return dict(Counter(self.status[self.status != OK]).most_common())

    def usable(self, least: int, target: Target | None = None) -> tuple[Array, Array]:
        """Return ``theta``, or its target, and ``x`` of the simulations that worked.

        A real observation is one that did not fail, so leaving the others out biases nothing.
        """
        worked, n_rows = self.status == OK, len(self.status)
        if 2 * (n_usable := int(worked.sum())) < n_rows:
            reason, count = next(iter(self.failures().items()))
            raise InputError(
                f"most simulations failed: {n_rows - n_usable:,} of {n_rows:,}, of which "
                f"{count:,} {reason}"
            )
        if n_usable < least:
            raise InputError(f"at least {least} usable simulations are needed, not {n_usable}")
        return apply_target(self.theta[worked], target), self.x[worked]


def as_matrix(values: Any, name: str) -> Array:
    """Return float64 with rows first. A flat array is one column."""
    values = labelled(values, name)
    try:
        array = to_numpy(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of real numbers: {error}") from None
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise InputError(f"{name} must have shape (n_rows, n_columns), not {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def _as_status(status: Any) -> Array:
    """Return text for each row. A row that gives no reason did not fail."""
    reasons = np.asarray(status, dtype=object)
    if reasons.ndim != 1:
        raise InputError(f"status must have shape (n_rows,), not {reasons.shape}")
    return np.array([OK if pd.isna(each) else str(each) for each in reasons], dtype=object)


def apply_target(theta: Array, target: Target | None) -> Array:
    """Return what the cost gets: ``theta``, or its target as a column."""
    if target is None:
        return theta
    if not callable(target):
        raise InputError(f"target must be a function of theta, not {target!r}")
    values = as_matrix(target(theta.copy()), "the target")
    if values.shape != (len(theta), 1):
        raise InputError(
            f"the target must be one number a row, but has shape {values.shape} for theta of "
            f"shape {theta.shape}"
        )
    if not (finite := np.isfinite(values[:, 0])).all():
        row = finite.argmin()
        raise InputError(
            f"the target must be finite, but is {values[row, 0]} for theta {theta[row].tolist()}"
        )
    return values
