"""A simulator job: its decision problem, its simulations as tables, and their cache keys."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.amortized.actions import Actions
from pdt.amortized.fitting import LEAST_SIMULATIONS, Method, fit
from pdt.amortized.labels import reorder_columns
from pdt.amortized.policy import Policy
from pdt.amortized.simulating import SimulationPlan
from pdt.amortized.simulations import Simulations
from pdt.arrays import Device
from pdt.decisions.rule import OK
from pdt.errors import InputError
from pdt.models.source import UserFunction
from pdt.storage.work import content_key
from pdt.tables.cells import numbers
from pdt.tables.columns import Columns

STATUS = "simulation_status"
TRAINING_VERSION = 2  # a folder must not reuse a policy that an earlier method trained


@dataclass(frozen=True)
class SimulatorJob:
    """A decision problem and how to train for it. ``columns.numeric`` names the summaries."""

    parameters: tuple[str, ...]
    columns: Columns
    cost: UserFunction
    target: UserFunction | None
    actions: Actions
    method: Method
    seed: int

    def to_table(self, found: Simulations) -> pa.Table:
        names, x = self.columns.numeric, found.x
        if not (found.status == OK).any():
            x = np.full((len(x), len(names)), np.nan)
        elif x.shape[1] != len(names):
            raise InputError(
                f"the simulator returns {x.shape[1]} summaries, but {len(names)} are named"
            )
        x = reorder_columns(x, found.summaries, names, "the simulator's result")
        # The simulator took theta by position, so its columns cannot be put in another order.
        for drawn, named in zip(found.parameters or (), self.parameters, strict=False):
            if drawn != named and drawn in self.parameters:
                raise InputError(
                    f"the prior returns {drawn!r} where simulations.parameters has {named!r}; "
                    "list the parameters in the prior's order"
                )
        values = dict(zip(self.parameters + names, [*found.theta.T, *x.T], strict=True))
        return pa.table({**values, STATUS: pa.array(found.status, pa.string())})

    def from_table(self, rows: pd.DataFrame) -> Simulations:
        theta, x = (
            np.column_stack([numbers(rows, name) for name in names])
            for names in (self.parameters, self.columns.numeric)
        )
        return Simulations.of(theta, x, rows.get(STATUS))

    def chunk_key(self, plan: SimulationPlan, chunk: int, test: bool) -> str:
        """Leave out the budget and the decision, so that changing those simulates nothing again."""
        code = [_identity(each) for each in (plan.prior, plan.simulator)]
        settings = plan.seed, plan.chunk_size, plan.vectorised, plan.timeout
        return content_key(code, settings, self.parameters, self.columns.numeric, chunk, test)

    def training_key(self, found: Simulations) -> str:
        """Leave out the cost if the method does not learn it, so a new one trains nothing."""
        theta, x = found.usable(LEAST_SIMULATIONS, self.target)
        serves_any_cost = self.method == "npe" or (self.method == "default" and theta.shape[1] == 1)
        decision = None if serves_any_cost else (_identity(self.cost), self.actions)
        settings = TRAINING_VERSION, self.method, self.seed
        return content_key(theta, x, found.failures(), settings, decision)

    def train(self, found: Simulations, device: Device) -> Policy:
        return fit(
            found.theta, found.x, self.cost, self.actions, target=self.target,
            status=found.status, method=self.method, device=device, seed=self.seed,
        )  # fmt: skip

    def test(self, policy: Policy, fresh: Simulations) -> Policy:
        """Return ``policy`` for this job's cost, with its report on ``fresh`` simulations."""
        policy = replace(policy, cost=self.cost, actions=self.actions)
        return policy.tested_on(fresh.theta, fresh.x, target=self.target, status=fresh.status)


def _identity(function: object) -> tuple[str, str]:
    """Name one of the user's functions by its code, wherever that lies."""
    assert isinstance(function, UserFunction)
    return function.definition.source.digest, function.definition.name
