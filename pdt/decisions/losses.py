"""What a wrong decision costs, and the decision that is best if the draws are right.

Losses take NumPy arrays or torch tensors.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from pdt.arrays import Array, is_tensor, to_numpy
from pdt.decisions.minimise import minimise
from pdt.errors import InputError
from pdt.forecasts.sorting import read_off

if TYPE_CHECKING:
    from torch import Tensor


class Loss(ABC):
    """A cost ``loss(outcome, decision)``, applied element by element."""

    charges_by_unit: ClassVar[bool] = False
    runs_on_gpu: ClassVar[bool] = True
    takes_any_outcome: ClassVar[bool] = True  # and not only those that were seen or drawn

    @abstractmethod
    def __call__(self, outcome: Any, decision: Any) -> Any: ...

    @abstractmethod
    def slope(self, outcome: Tensor, excess: Tensor, width: Tensor) -> Tensor:
        """Return the derivative in the decision at ``outcome + excess``.

        Kinks and jumps are smoothed over ``width`` on either side. Training passes the excess, not
        the decision, so that float32 is enough whatever the outcomes' offset.
        """

    def plug_in(self, draws: Any) -> Array:
        """Return h_q, the decision of least mean loss, (n_rows,), from draws (n_rows, n_draws)."""
        return self.optimum(np.sort(to_numpy(draws), axis=-1))

    @abstractmethod
    def optimum(self, ordered: Array) -> Array:
        """Return ``plug_in`` for draws that are already sorted."""

    @property
    def cost_columns(self) -> tuple[str, ...]:
        """The columns that hold costs which differ by row."""
        return ()

    def for_rows(self, costs: Any) -> Loss:
        """Return the loss of (n_rows, k) arrays, given ``cost_columns`` as (n_rows, n_columns)."""
        return self

    @property
    def levels(self) -> Any:
        """The level of the quantile that is best, or 0.5 if the loss has no such level."""
        return 0.5


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """Charge the square of the error. The plug-in decision is the mean."""

    def __call__(self, outcome: Any, decision: Any) -> Any:
        return (decision - outcome) ** 2

    def slope(self, outcome: Tensor, excess: Tensor, width: Tensor) -> Tensor:
        return 2 * excess

    def optimum(self, ordered: Array) -> Array:
        return cast(Array, ordered.mean(axis=1, dtype=np.float64))

    def __str__(self) -> str:
        return "squared"


class _PerUnitLoss(Loss):
    """One price for each unit too low and another for each unit too high."""

    charges_by_unit = True

    @property
    @abstractmethod
    def prices(self) -> tuple[Any, Any]: ...

    @property
    def levels(self) -> Any:
        under, over = self.prices
        return under / (under + over)

    def __call__(self, outcome: Any, decision: Any) -> Any:
        under, over = self.prices
        shortfall = outcome - decision
        return under * (shortfall > 0) * shortfall - over * (shortfall < 0) * shortfall

    def slope(self, outcome: Tensor, excess: Tensor, width: Tensor) -> Tensor:
        under, over = self.prices
        return (excess / width).clamp_(-1, 1).mul_((under + over) / 2).add_((over - under) / 2)

    def optimum(self, ordered: Array) -> Array:
        return read_off(ordered, np.atleast_1d(self.levels))[:, 0]


@dataclass(frozen=True)
class AbsoluteLoss(_PerUnitLoss):
    """Charge the size of the error. The plug-in decision is the median."""

    @property
    def prices(self) -> tuple[float, float]:
        return 1.0, 1.0

    def __str__(self) -> str:
        return "absolute"


@dataclass(frozen=True)
class TiltedLoss(_PerUnitLoss):
    """Charge ``level`` per unit too low and ``1 - level`` per unit too high.

    ``level`` is t in Table 1 of the paper. The plug-in decision is that quantile.

    Examples
    --------
    >>> TiltedLoss(0.75)(10.0, 6.0)
    3.0
    """

    level: float

    def __post_init__(self) -> None:
        if not (_is_number(self.level) and 0 < self.level < 1):
            raise InputError(f"the level must lie strictly between 0 and 1, not {self.level!r}")

    @property
    def prices(self) -> tuple[float, float]:
        return self.level, 1 - self.level

    def __str__(self) -> str:
        return f"tilted, level {self.level:g}"


@dataclass(frozen=True)
class ImbalancedLoss(_PerUnitLoss):
    """Charge ``under`` per unit too low and ``over`` per unit too high.

    Either may name a column that holds a cost for each row. The plug-in decision is the quantile
    at ``under / (under + over)``.

    Examples
    --------
    >>> ImbalancedLoss(under=9, over=1)(np.array([10.0, 4.0]), 6.0)
    array([36.,  2.])
    """

    under: float | str
    over: float | str

    def __post_init__(self) -> None:
        for name, cost in (("under", self.under), ("over", self.over)):
            if not (isinstance(cost, str) or (_is_number(cost) and cost > 0)):
                raise InputError(f"{name} must be a positive cost or a column's name, not {cost!r}")

    @property
    def prices(self) -> tuple[Any, Any]:
        if self.cost_columns:
            raise InputError(f"this loss needs the columns {', '.join(self.cost_columns)}")
        return self.under, self.over

    @property
    def cost_columns(self) -> tuple[str, ...]:
        return tuple(cost for cost in (self.under, self.over) if isinstance(cost, str))

    def for_rows(self, costs: Any) -> Loss:
        return _RowPrices(
            costs[:, :1] if isinstance(self.under, str) else self.under,
            costs[:, -1:] if isinstance(self.over, str) else self.over,
        )

    def __str__(self) -> str:
        return f"imbalanced, {self.under} per unit too low and {self.over} per unit too high"


@dataclass(frozen=True)
class _RowPrices(_PerUnitLoss):
    under: Any
    over: Any

    @property
    def prices(self) -> tuple[Any, Any]:
        return self.under, self.over


@dataclass(frozen=True)
class LinExLoss(Loss):
    """Charge ``exp(a e) - a e - 1``, where a is ``asymmetry`` and e is decision minus outcome.

    With a positive asymmetry, too high a decision costs exponentially and too low a one linearly.
    The plug-in decision is ``-log(mean(exp(-a y))) / a``.
    """

    asymmetry: float

    def __post_init__(self) -> None:
        if not _is_number(self.asymmetry) or self.asymmetry == 0:
            raise InputError(f"the asymmetry must be a number other than 0, not {self.asymmetry!r}")

    def __call__(self, outcome: Any, decision: Any) -> Any:
        exponent = self.asymmetry * (decision - outcome)
        return (exponent.expm1() if is_tensor(exponent) else np.expm1(exponent)) - exponent

    def slope(self, outcome: Tensor, excess: Tensor, width: Tensor) -> Tensor:
        return self.asymmetry * (self.asymmetry * excess).expm1()

    def optimum(self, ordered: Array) -> Array:
        # Measuring from the draw that weighs most keeps every exponent at or below zero.
        heaviest = ordered[:, 0 if self.asymmetry > 0 else -1].astype(np.float64)
        weights = np.exp(self.asymmetry * (heaviest[:, None] - ordered))
        return cast(Array, heaviest - np.log(weights.mean(axis=1)) / self.asymmetry)

    def __str__(self) -> str:
        return f"LinEx, asymmetry {self.asymmetry:g}"


@dataclass(frozen=True)
class CustomLoss(Loss):
    """Charge ``function(outcome, decision)``, written in NumPy or in torch.

    The function gets two vectors of equal length and returns a third. It need not be smooth or
    convex: its plug-in decision and its slope are found numerically.

    Examples
    --------
    >>> CustomLoss(lambda y, h: np.abs(y - h)).plug_in([[1.0, 2.0, 7.0]])
    array([2.])
    """

    function: Callable[[Any, Any], Any]
    runs_on_gpu = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError("a custom loss needs a function(outcome, decision)")

    def __call__(self, outcome: Any, decision: Any) -> Any:
        outcomes, decisions = np.broadcast_arrays(to_numpy(outcome), to_numpy(decision))
        arguments = [np.array(side, dtype=np.float64).ravel() for side in (outcomes, decisions)]
        with np.errstate(all="ignore"):
            values = to_numpy(self._evaluate(*arguments))
        if values.shape != (outcomes.size,):
            raise InputError(
                f"the custom loss returned shape {values.shape} for {outcomes.size} outcomes; "
                "it must return one loss for each, not their sum or mean"
            )
        values = values.astype(np.float64, copy=False).reshape(outcomes.shape)
        return decision.new_tensor(values) if is_tensor(decision) else values

    def _evaluate(self, outcomes: Array, decisions: Array) -> Any:
        """Call the function on NumPy arrays or, if it fails on those, on tensors."""
        errors = []
        for way in self._ways:
            try:
                values = way(outcomes, decisions)
            except Exception as error:
                errors.append(error)
            else:
                self._ways[:] = [way]
                return values
        causes = "; and on tensors: ".join(map(str, errors))
        raise InputError(f"the custom loss fails: {causes}") from errors[0]

    @cached_property
    def _ways(self) -> list[Callable[[Array, Array], Any]]:
        return [self.function, self._through_torch]

    def _through_torch(self, outcomes: Array, decisions: Array) -> Any:
        import torch

        return self.function(torch.from_numpy(outcomes), torch.from_numpy(decisions))

    def slope(self, outcome: Tensor, excess: Tensor, width: Tensor) -> Tensor:
        decision = outcome + excess
        rise: Tensor = self(outcome, decision + width) - self(outcome, decision - width)
        return (rise / (2 * width)).to(excess.dtype)

    def optimum(self, ordered: Array) -> Array:
        draws = np.asarray(ordered, dtype=np.float64)
        guesses = self._search_grid(draws)
        return minimise(lambda decisions: self(draws, decisions[:, None]).mean(axis=1), guesses)

    def _search_grid(self, draws: Array) -> Array:
        return draws

    def __str__(self) -> str:
        return "custom"


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
