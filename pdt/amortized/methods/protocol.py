"""What a policy needs of a method."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.arrays import Array


@dataclass(frozen=True)
class CostTable:
    """The cost of each action of a ``grid`` under each value of ``theta``."""

    cost: Cost
    actions: Actions
    grid: Array
    theta: Array

    @cached_property
    def costs(self) -> Array:
        return self.cost.table(self.theta, self.grid)


class Predictor(Protocol):
    """Maps observations to predictions, an array with rows first, and those to expected costs."""

    # A predictor that learns the cost itself serves no other cost.
    learns_cost: ClassVar[bool]
    rows_at_once: ClassVar[int]

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        """Choose the grid of actions to search first. ``theta`` is a sample from the prior."""

    def predict(self, x: Array) -> Array: ...

    def cost_curves(self, predictions: Array, table: CostTable) -> Array:
        """Return the expected cost of each action of the grid, (n_rows, n_actions)."""

    def expected_cost(self, predictions: Array, table: CostTable, actions: Array) -> Array:
        """Return the expected cost of one action per row."""

    def member(self, index: int) -> Self:
        """Return one member of the ensemble, to evaluate it on the rows that it held out."""
