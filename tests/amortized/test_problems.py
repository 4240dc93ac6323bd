"""The problems against SciPy's solver and statistics, and against probability's own identities."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

from pdt import amortized
from pdt.amortized.problems import PROBLEMS, bvep, lotka_volterra, sir


def solved(slope, start, times):
    return solve_ivp(slope, (0, times[-1]), start, "DOP853", times, rtol=1e-10, atol=1e-14).y


def test_sir_solves_its_equations():
    beta, gamma = 0.6, 0.15

    def slope(_, state):
        infections = beta * state[0] * state[1] / 1e6
        return -infections, infections - gamma * state[1]

    truth = solved(slope, [1e6 - 1, 1], 17 * np.arange(10))[1] / 1e6
    assert sir.infected_share(np.array([[beta, gamma]]))[0] == pytest.approx(truth, rel=1e-4)


def test_lotka_volterra_solves_its_equations():
    alpha, beta, gamma, delta = theta = 0.7, 0.1, 0.9, 0.05

    def slope(_, state):
        prey, predators = state
        return prey * (alpha - beta * predators), predators * (delta * prey - gamma)

    truth = solved(slope, [30, 1], 2.1 * np.arange(10)).ravel()
    assert lotka_volterra.populations(np.array([theta]))[0] == pytest.approx(truth, rel=1e-4)


def test_the_patient_has_fifty_summaries_and_seizes_only_when_excitable():
    series = bvep.activity(np.array([[-4, 10, -2, 3], [-1, 10, -2, 3]]), np.random.default_rng(0))
    x = bvep.summarise(series)
    assert x.shape == (2, 50)
    assert x[:, 3] == pytest.approx(stats.skew(series, axis=1))
    assert x[:, 4] == pytest.approx(stats.kurtosis(series, axis=1))
    assert x[:, 13] == pytest.approx(stats.moment(series, 10, axis=1))
    assert x[0, 17:19].tolist() == [0, 100_000]
    assert x[1, 17] > 1


@pytest.mark.parametrize("name", ["toy", "gaussian_linear", "sir"])
def test_the_true_target_has_a_uniform_rank_in_the_exact_posterior(name):
    problem = PROBLEMS[name]
    found = amortized.simulate(problem.prior, problem.simulator, 400, chunk_size=400)
    targets, probabilities = problem.posterior(found.x)
    truths = problem.decisions[name].target(found.theta)
    below = probabilities.cumsum(axis=1) - probabilities / 2
    ranks = [np.interp(truth, targets, row) for truth, row in zip(truths, below, strict=True)]
    assert stats.kstest(ranks, "uniform").pvalue > 0.001


def test_a_thousand_simulations_come_close_to_the_bayes_rule_on_sir():
    problem, decision = PROBLEMS["sir"], PROBLEMS["sir"].decisions["sir"]
    found = amortized.simulate(problem.prior, problem.simulator, 3000)
    (theta, new_theta), (x, new_x) = np.split(found.theta, [1000]), np.split(found.x, [1000])
    policy = amortized.fit(theta, x, decision.cost, decision.actions, target=decision.target)
    ours, best = (
        decision.cost_of_theta(new_theta, actions).mean()
        for actions in (policy.decide(new_x), problem.bayes_actions(new_x)["sir"])
    )
    assert 0 < ours - best < 0.04
