"""Prey and predators, each counted ten times. Each of the four rates is a decision of its own."""

from functools import partial

import numpy as np

from pdt.amortized.problems.ode import solve
from pdt.amortized.problems.problem import DecisionProblem, Problem, bell
from pdt.arrays import Array

LARGEST = {"alpha": 4.1376, "beta": 0.2334, "gamma": 4.1376, "delta": 0.2334}


def prior(n: int, rng: np.random.Generator) -> Array:
    return rng.lognormal([-0.125, -3, -0.125, -3], 0.5, (n, 4))


def simulator(theta: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.lognormal(np.log(populations(theta)), 0.1))


def populations(theta: Array) -> Array:
    """Return the prey at times 0, 2.1, ..., 18.9 and then the predators, shape (n, 20)."""
    alpha, beta, gamma, delta = theta.T
    growth, meeting = np.stack([alpha, -gamma]), np.stack([-beta, delta])
    start = np.log([[30.0], [1.0]]).repeat(len(theta), axis=1)
    logs = solve(
        lambda logs: growth + meeting * np.exp(logs)[::-1],
        start,
        n_readings=10,
        every=2.1,
        step=0.02,
    )
    return np.asarray(np.exp(np.hstack(list(logs))).clip(1e-10, 1e4))


def cost(target: Array, action: Array, largest: float) -> Array:
    position = 10 * target[:, 0] / largest
    return bell(position, action, 3 / (np.abs(position) + 0.1))


DECISIONS = {
    f"lotka_volterra {name}": DecisionProblem(
        partial(np.take, indices=column, axis=1), partial(cost, largest=largest)
    )
    for column, (name, largest) in enumerate(LARGEST.items())
}
PROBLEM = Problem(prior, simulator, DECISIONS)
