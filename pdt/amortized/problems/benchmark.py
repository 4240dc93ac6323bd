"""Train one method on one problem, as the paper's experiments do."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pdt.amortized.fitting import Method, fit
from pdt.amortized.policy import Policy
from pdt.amortized.problems.problem import FINE_GRID, Problem
from pdt.amortized.problems.references import Reference
from pdt.amortized.simulating import SimulationPlan, join
from pdt.arrays import Array

N_TEST_CASES = 1000


@dataclass(frozen=True)
class Benchmark:
    problem: Problem
    seed: int

    def simulations(self, budget: int, *, test: bool = False) -> tuple[Array, Array]:
        plan = SimulationPlan(self.problem.prior, self.problem.simulator, self.seed)
        parts = [plan.run(chunk, test=test) for chunk in plan.chunks(budget)]
        return join(parts, budget).usable(1)

    def policies(self, method: Method, theta: Array, x: Array) -> dict[str, Policy]:
        """Return a policy for each decision. NPE learns all parameters, once for all decisions."""
        decisions = self.problem.decisions
        train = partial(fit, theta, x, method=method, device="cpu", seed=self.seed)
        if method != "npe":
            return {
                name: train(d.cost, d.actions, target=d.target) for name, d in decisions.items()
            }
        first = next(iter(decisions.values()))
        shared = train(first.cost_of_theta, first.actions)
        return {name: shared.with_cost(d.cost_of_theta) for name, d in decisions.items()}

    def score(self, method: Method, budget: int, reference: Reference | None) -> dict[str, float]:
        """Return each decision's cost gap, or with no reference, its realised cost."""
        policies = self.policies(method, *self.simulations(budget))
        if reference is None:
            theta, x = self.simulations(N_TEST_CASES, test=True)
            return {
                name: float(decision.cost_of_theta(theta, policies[name].decide(x)).mean())
                for name, decision in self.problem.decisions.items()
            }
        return {
            name: cost_gap(policy.decide(reference.x), reference.curves[name])
            for name, policy in policies.items()
        }


def cost_gap(actions: Array, curves: Array) -> float:
    """Return how much more ``actions`` are expected to cost than the best ones, on average."""
    costs = [np.interp(a, FINE_GRID, curve) for a, curve in zip(actions, curves, strict=True)]
    return float(np.mean(costs - curves.min(axis=1)))
