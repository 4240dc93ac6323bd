"""An epidemic, seen through ten surveys. The target is the reproduction number, beta / gamma."""

from functools import cache

import numpy as np

from pdt.amortized.problems.ode import solve
from pdt.amortized.problems.problem import DecisionProblem, Problem, bell, normalised
from pdt.arrays import Array

POPULATION = 1e6
TESTED = 1000
LOG_MEANS, LOG_DEVIATIONS = np.log([0.4, 0.125]), np.array([0.5, 0.2])
LARGEST_TARGET = 23.8148
N_TARGETS, DRAWS_A_TARGET = 600, 200


def prior(n: int, rng: np.random.Generator) -> Array:
    return rng.lognormal(LOG_MEANS, LOG_DEVIATIONS, (n, 2))


def simulator(theta: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.binomial(TESTED, infected_share(theta)), dtype=np.float64)


def infected_share(theta: Array) -> Array:
    """Return the share that is infected on days 0, 17, ..., 153, shape (n, 10)."""
    beta, gamma = theta.T.copy()

    def slope(logs: Array) -> Array:
        susceptible, infected = np.exp(logs)
        return np.stack([-beta * infected, beta * susceptible - gamma])

    start = np.log([[1 - 1 / POPULATION], [1 / POPULATION]]).repeat(len(theta), axis=1)
    logs = solve(slope, start, n_readings=10, every=17, step=0.25)
    return np.asarray(np.exp(logs[1]).clip(0, 1))


def target(theta: Array) -> Array:
    return np.asarray(theta[:, 0] / theta[:, 1])


def cost(target: Array, action: Array) -> Array:
    position = 10 * target[:, 0] / LARGEST_TARGET
    return bell(position, action, 2 / (np.abs(10 - np.abs(position - 10 / LARGEST_TARGET)) + 0.1))


def posterior(x: Array) -> tuple[Array, Array]:
    """Weigh draws from the prior, stratified by target, by their binomial likelihood."""
    targets, terms = _likelihood_terms()
    counts = np.column_stack([x, np.ones(len(x))])
    blocks = (
        normalised(block @ terms).reshape(len(block), N_TARGETS, -1).sum(axis=2)
        for block in np.split(counts, range(4, len(x), 4))
    )
    return targets, np.concatenate(list(blocks))


@cache
def _likelihood_terms() -> tuple[Array, Array]:
    """Return the targets, and each draw's log weight as a linear function of (x, 1)."""
    rng, spread = np.random.default_rng(0), np.hypot(*LOG_DEVIATIONS)
    logs = LOG_MEANS[0] - LOG_MEANS[1] + spread * np.linspace(-4.5, 4.5, N_TARGETS)
    cells = (np.arange(DRAWS_A_TARGET) + rng.random((N_TARGETS, 1))) / DRAWS_A_TARGET
    log_gamma = LOG_MEANS[1] + LOG_DEVIATIONS[1] * 9 * (cells - 0.5)
    log_theta = np.column_stack([(logs[:, None] + log_gamma).ravel(), log_gamma.ravel()])
    shares = np.concatenate([infected_share(part) for part in np.split(np.exp(log_theta), 30)])
    shares = shares.clip(1e-300, 1 - 1e-12)
    log_prior = -0.5 * (((log_theta - LOG_MEANS) / LOG_DEVIATIONS) ** 2).sum(axis=1)
    constant = log_prior + TESTED * np.log1p(-shares).sum(axis=1)
    return np.exp(logs), np.vstack([np.log(shares / (1 - shares)).T, constant])


PROBLEM = Problem(prior, simulator, {"sir": DecisionProblem(target, cost)}, posterior)
