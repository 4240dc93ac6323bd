"""One parameter and one summary, with a posterior that often has two modes."""

import numpy as np

from pdt.amortized.problems.problem import DecisionProblem, Problem, bell, normalised
from pdt.arrays import Array

NOISE = 10.0


def prior(n: int, rng: np.random.Generator) -> Array:
    return rng.uniform(0, 5, (n, 1))


def simulator(theta: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.normal(_mean(theta), NOISE))


def cost(target: Array, action: Array) -> Array:
    position = 2 * target[:, 0]
    return bell(position, action, 2 / (np.abs(position) + 0.1))


def posterior(x: Array) -> tuple[Array, Array]:
    theta = np.linspace(0, 5, 1000)
    return theta, normalised(-0.5 * ((x - _mean(theta)) / NOISE) ** 2)


def _mean(theta: Array) -> Array:
    return np.asarray(50 + 0.5 * theta * (5 - theta) ** 4)


DECISION = DecisionProblem(lambda theta: theta[:, 0], cost)
PROBLEM = Problem(prior, simulator, {"toy": DECISION}, posterior)
