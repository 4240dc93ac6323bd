"""A policy: the best action for any observation, at the price of one pass through a network."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdt.amortized.actions import Actions, check_actions, decision_columns, with_gaps
from pdt.amortized.costs import Cost, CostFunction
from pdt.amortized.familiar import Familiar
from pdt.amortized.labels import Names, align_rows, labelled, select_columns
from pdt.amortized.methods.protocol import Menu, Predictor
from pdt.amortized.simulations import Simulations, Target, as_matrix
from pdt.arrays import Array, Indices, Mask
from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.storage import saved
from pdt.storage.location import Location

if TYPE_CHECKING:
    from pdt.amortized.report import PolicyReport

UNUSABLE = "a summary is missing or infinite"
N_PROBES = 23
LEAST_TESTS = 2


@dataclass(frozen=True)
class TestSet:
    """Simulations to judge a policy on. ``members`` held each row out; None if all did."""

    theta: Array
    x: Array
    members: Indices | None
    failures: dict[str, int]


@dataclass(frozen=True)
class Training:
    """What a policy keeps of its training: a sample of ``theta``, and what ``probe`` gave."""

    theta: Array
    columns: Names
    n_used: int
    failures: dict[str, int]
    probed_costs: Array | None
    parameters: Names = None


@dataclass(frozen=True)
class Policy:
    """Decides for observations from the simulator that it was trained on. ``fit`` makes one."""

    method: str
    actions: Actions
    cost: CostFunction = field(repr=False)
    predictor: Predictor = field(repr=False)
    familiar: Familiar = field(repr=False)
    training: Training = field(repr=False)
    trial: TestSet = field(repr=False)

    def __post_init__(self) -> None:
        costs, learned = probe(self.cost, self.actions, self.training.theta), self.training
        if self.predictor.learns_cost and learned.probed_costs is not None:
            tolerance = 1e-6 * np.abs(learned.probed_costs).max()
            if not np.allclose(costs, learned.probed_costs, rtol=0, atol=tolerance):
                raise self._bound_to_its_cost()

    def decide(self, x: Any) -> Array:
        """Return the action of least expected cost for each row of ``x`` (n_rows, k).

        A row with a missing summary gets NaN, or None if actions are names.
        """
        x, usable = self._observations(x)
        return with_gaps(self.choose(x[usable])[0], usable)

    def expected_cost(self, x: Any, action: Any = None) -> Array:
        """Return each row's expected cost of ``action``: one, one a row, or by default the best."""
        action = align_rows(self._action_columns(action), x, "action")
        x, usable = self._observations(x)
        if action is None:
            return with_gaps(self.choose(x[usable])[1], usable)
        per_row = np.shape(action) == (len(x), *self.menu.grid.shape[1:])
        wanted = np.asarray(action)[usable] if per_row else action
        actions, x = self.actions.checked(wanted, int(usable.sum())), x[usable]
        costs = [
            self.predictor.expect(self.predictor.believe(x[rows]), self.menu, actions[rows])
            for rows in self._blocks(len(x))
        ]
        return with_gaps(np.concatenate([np.zeros(0), *costs]), usable)

    def unfamiliar(self, x: Any) -> Mask:
        """Tell which rows are unlike the simulations, so that their decisions are guesses."""
        x, usable = self._observations(x)
        flags = ~usable
        for rows in np.array_split(np.flatnonzero(usable), 1 + len(x) // 1024):
            flags[rows] = self.familiar.excludes(x[rows])
        return flags

    def explain(self, x: Any) -> pd.DataFrame:
        """Return each row's ``decision``, ``expected_cost``, ``unfamiliar`` and ``status``.

        A Box's decisions fill the columns ``decision_1``, ``decision_2`` and so on.
        """
        x = labelled(x, "x")
        index = x.index if isinstance(x, pd.DataFrame | pd.Series) else None
        x, usable = self._observations(x)
        decisions, costs = (with_gaps(each, usable) for each in self.choose(x[usable]))
        sides = np.atleast_2d(decisions.T)
        columns = dict(zip(decision_columns(self.actions), sides, strict=True))
        columns |= {"expected_cost": costs, "unfamiliar": self.unfamiliar(x)}
        return pd.DataFrame({**columns, "status": np.where(usable, OK, UNUSABLE)}, index=index)

    def with_cost(self, cost: CostFunction, actions: Actions | None = None) -> Policy:
        """Return the policy for another cost, and perhaps other actions, with no retraining."""
        if self.predictor.learns_cost:
            raise self._bound_to_its_cost()
        check_actions(actions := self.actions if actions is None else actions)
        return replace(self, cost=cost, actions=actions)

    def tested_on(
        self, theta: Any, x: Any, *, target: Target | None = None, status: Any = None
    ) -> Policy:
        """Return this policy with a report on fresh simulations, which are given as to ``fit``."""
        theta = select_columns(theta, self.training.parameters, "theta")
        simulations = Simulations.of(theta, select_columns(x, self.training.columns, "x"), status)
        self._observations(simulations.x)
        theta, x = simulations.usable(LEAST_TESTS, target)
        if theta.shape[1] != (width := self.training.theta.shape[1]):
            raise InputError(
                f"the cost takes {width} columns, but theta has {theta.shape[1]}; if the policy "
                "was fitted with a target, pass it here too"
            )
        return replace(self, trial=TestSet(theta, x, None, simulations.failures()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the folder ``path``, which ``pdt.load(path, cost=cost)`` reads."""
        saved.save(self, Location.of(path))

    @cached_property
    def report(self) -> PolicyReport:
        """How well the policy does on simulations that it did not learn from."""
        from pdt.amortized.judging import judge

        return judge(self)

    @cached_property
    def best_constant(self) -> Any:
        """The best action that ignores the data."""
        cost, theta, grid = self.menu.cost, self.training.theta, self.menu.grid
        curve = cost.table(theta, grid).mean(axis=0, keepdims=True)
        best, _ = self.actions.choose(grid, curve, lambda a: cost.table(theta, a).mean(axis=0))
        return best[0]

    @cached_property
    def menu(self) -> Menu:
        return self.predictor.menu(Cost(self.cost), self.actions, self.training.theta)

    def choose(self, x: Array) -> tuple[Array, Array]:
        """Return the best actions and their expected costs, for summaries known to be usable."""
        menu = self.menu
        actions, costs = np.empty((len(x), *menu.grid.shape[1:]), menu.grid.dtype), np.empty(len(x))
        for rows in self._blocks(len(x)):
            beliefs = self.predictor.believe(x[rows])
            curves = self.predictor.curves(beliefs, menu)
            expect = partial(self.predictor.expect, beliefs, menu)
            actions[rows], costs[rows] = self.actions.choose(menu.grid, curves, expect)
        return actions, costs

    def _blocks(self, n_rows: int) -> Iterator[slice]:
        size = self.predictor.rows_at_once
        return (slice(start, start + size) for start in range(0, n_rows, size))

    def _observations(self, x: Any) -> tuple[Array, Mask]:
        """Return the summaries in the order of training, and which rows have them all."""
        x = select_columns(x, self.training.columns, "x")
        matrix, width = as_matrix(x, "x"), len(self.familiar.low)
        if matrix.shape[1] != width:
            raise InputError(
                f"x must have shape (n_rows, {width}), as the simulations had, not {np.shape(x)}; "
                "for one observation, pass [x]"
            )
        return matrix, np.asarray(np.isfinite(matrix).all(axis=1))

    def _action_columns(self, action: Any) -> Any:
        """Take a Box's sides by name from a frame such as ``explain`` returns."""
        action, sides = labelled(action, "action"), decision_columns(self.actions)
        if isinstance(action, pd.DataFrame) and sides[0] in action:
            return (
                action["decision"]
                if sides == ["decision"]
                else select_columns(action, tuple(sides), "action")
            )
        return action

    def _bound_to_its_cost(self) -> InputError:
        return InputError(
            "this policy learned the cost that it was fitted with, and serves no other; call "
            "amortized.fit on the same simulations with the new cost"
        )


def probe(cost: CostFunction, actions: Actions, theta: Array) -> Array:
    """Try the cost on a few pairs, before a wrong shape could broadcast to a huge array."""
    some = actions.sample(N_PROBES, np.random.default_rng(0))
    return Cost(cost)(np.resize(theta, (N_PROBES, theta.shape[1])), some)


def load(path: str | os.PathLike[str], cost: CostFunction) -> Policy:
    """Read a saved policy. Functions are not stored, so it takes the cost again."""
    policy = saved.load(Location.of(path), cost)
    if not isinstance(policy, Policy):
        raise InputError(f"{path} holds a {type(policy).__name__}, not a policy")
    return policy
