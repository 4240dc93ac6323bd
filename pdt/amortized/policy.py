"""A policy: the best action for any observation, at the price of one pass through a network."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdt.amortized.actions import Actions, check_actions, decision_columns, with_gaps
from pdt.amortized.costs import Cost, CostFunction
from pdt.amortized.evaluation import Evaluation
from pdt.amortized.familiar import Familiar
from pdt.amortized.labels import Names, align_rows, labelled, select_columns
from pdt.amortized.methods.constant import Constant
from pdt.amortized.methods.protocol import Predictor
from pdt.amortized.report import PolicyReport
from pdt.amortized.rule import BayesRule
from pdt.amortized.simulations import Simulations, Target, as_matrix
from pdt.arrays import Array, Indices, Mask
from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.storage import saved
from pdt.storage.location import Location

UNUSABLE = "a summary is missing or infinite"
N_PROBES = 23
LEAST_TESTS = 2


@dataclass(frozen=True)
class TestSet:
    """Simulations to evaluate a policy on. ``members`` held each row out; None if all did."""

    theta: Array
    x: Array
    members: Indices | None
    failures: dict[str, int]


@dataclass(frozen=True)
class Training:
    """What a policy keeps of its training: a sample of ``theta``, and what ``probe`` gave.

    ``columns`` and ``parameters`` are the names that ``x`` and ``theta`` came with.
    """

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
    trial: TestSet = field(repr=False)  # what the report is about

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
        per_row = np.shape(action) == (len(x), *self._rule.table.grid.shape[1:])
        wanted = np.asarray(action)[usable] if per_row else action
        actions = self.actions.checked(wanted, int(usable.sum()))
        return with_gaps(self._rule.expected_cost(x[usable], actions), usable)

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
        training, test = self.training, self.trial
        counts = {
            "training simulations used": training.n_used,
            "training simulations failed": sum(training.failures.values()),
        }
        if test.members is None:
            counts["test simulations used"] = len(test.x)
            counts["test simulations failed"] = sum(test.failures.values())
        evaluation = Evaluation(self._rule, self._constant, test.theta, test.x, test.members)
        failures = Counter(training.failures) + Counter(test.failures)
        return evaluation.report(self.method, counts, failures)

    @cached_property
    def best_constant(self) -> Any:
        """The best action that ignores the data."""
        return self._constant.choose(self.trial.x[:1])[0][0]

    def choose(self, x: Array) -> tuple[Array, Array]:
        """Return the best actions and their expected costs, for summaries known to be usable."""
        return self._rule.choose(x)

    @cached_property
    def _rule(self) -> BayesRule:
        return self._rule_of(self.predictor)

    @cached_property
    def _constant(self) -> BayesRule:
        return self._rule_of(Constant())

    def _rule_of(self, predictor: Predictor) -> BayesRule:
        table = predictor.cost_table(Cost(self.cost), self.actions, self.training.theta)
        return BayesRule(predictor, table)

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
    """Read a saved policy. Functions are not stored, so it takes the cost again.

    Nothing in the folder is ever run: one that holds code is refused.
    """
    policy = saved.load_without_code(Location.of(path), cost)
    if not isinstance(policy, Policy):
        raise InputError(f"{path} holds a {type(policy).__name__}, not a policy")
    return policy
