"""What a policy needs of a method."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.arrays import Array


@dataclass(frozen=True)
class Menu:
    """The actions to compare first, ``grid``, and values of ``theta`` to price them under."""

    cost: Cost
    actions: Actions
    grid: Array
    theta: Array

    @cached_property
    def prices(self) -> Array:
        return self.cost.table(self.theta, self.grid)


class Predictor(Protocol):
    """Turns observations into beliefs, an array with rows first, and those into expected costs."""

    # A predictor that learns the cost itself serves no other cost.
    learns_cost: ClassVar[bool]
    rows_at_once: ClassVar[int]

    def menu(self, cost: Cost, actions: Actions, theta: Array) -> Menu:
        """Choose the grid of actions. ``theta`` is a sample from the prior."""

    def believe(self, x: Array) -> Array: ...

    def curves(self, beliefs: Array, menu: Menu) -> Array:
        """Return the expected cost of each action of the grid, (n_rows, n_actions)."""

    def expect(self, beliefs: Array, menu: Menu, actions: Array) -> Array:
        """Return the expected cost of one action a row."""

    def alone(self, member: int) -> Self:
        """Return one member of the ensemble, to judge it on the rows that it held out."""
