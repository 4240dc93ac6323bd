"""Ten Gaussian parameters, each seen once with noise. Their mean is the target."""

import numpy as np

from pdt.amortized.problems.problem import DecisionProblem, Problem, bell, normalised
from pdt.arrays import Array

DEVIATION = 0.1**0.5
REACH = 0.3291
POSTERIOR_VARIANCE = 0.005


def prior(n: int, rng: np.random.Generator) -> Array:
    return rng.normal(0, DEVIATION, (n, 10))


def simulator(theta: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.normal(theta, DEVIATION))


def cost(target: Array, action: Array) -> Array:
    position = 5 + 5 * target[:, 0] / REACH
    return bell(position, action, 0.5 / (np.abs(position - 5) + 0.1))


def posterior(x: Array) -> tuple[Array, Array]:
    targets, means = np.linspace(-0.6, 0.6, 1001), x.mean(axis=1, keepdims=True) / 2
    return targets, normalised(-0.5 * (targets - means) ** 2 / POSTERIOR_VARIANCE)


DECISION = DecisionProblem(lambda theta: theta.mean(axis=1), cost)
PROBLEM = Problem(prior, simulator, {"gaussian_linear": DECISION}, posterior)
