"""Atoms, rare large costs and useless observations, against costs known by quadrature."""

from dataclasses import replace

import numpy as np
import pytest

import pdt
from benchmarks.simulator_harm import CASES
from pdt import amortized
from pdt.amortized.tails import Tails


@pytest.mark.parametrize("name", ["spike", "three-atoms", "narrow-spike"])
def test_an_atom_or_a_narrow_spike_keeps_its_probability(name):
    case = replace(CASES[name])
    policy, x = case.fit(seed=0), case.joint[0]
    chances = case.joint[2].sum(axis=1)

    assert case.true_cost(policy) < 1.05 * case.limits[0]
    assert chances @ policy.expected_cost(x) == pytest.approx(case.limits[0], abs=0.04)


def test_rare_large_costs_need_no_target(tmp_path):
    case = replace(CASES["levee"])
    policy, x = case.fit(seed=0), case.joint[0]
    policy.save(tmp_path)

    assert case.limits == pytest.approx((3.07, 5.13), abs=0.03)
    assert case.true_cost(policy) < 3.6
    assert np.array_equal(pdt.load(tmp_path, cost=case.cost).decide(x[:9]), policy.decide(x[:9]))


def test_rare_large_costs_in_the_corner_of_a_bounded_prior_are_allowed_for():
    case = replace(CASES["levee-uniform"])
    assert case.true_cost(case.fit(seed=0)) < 1.15 * case.limits[0]


def test_a_chance_pattern_does_not_risk_a_disaster():
    case = replace(CASES["useless-evacuation"])
    assert case.true_cost(case.fit(seed=0)) == pytest.approx(1)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_catastrophe_beyond_the_simulations_is_named(side, policy):
    def cost(theta, action):
        return np.where(action == "leave", 1, 1e6 * (side * theta[:, 0] > 5.5))

    exposed = policy.with_cost(cost, amortized.Choices(["stay", "leave"]))

    assert "simulations cannot show" in exposed.report.notes[0]
    assert exposed.report.verdict.startswith("The simulations cannot show")
    assert not policy.report.notes


def test_few_simulations_of_a_smooth_cost_raise_no_alarm(conjugate):
    policy = amortized.fit(*conjugate.simulate(100), conjugate.squared, conjugate.actions)
    assert not policy.report.has_unseen_risk


def test_a_cost_need_not_be_defined_beyond_the_simulations(policy, conjugate):
    edge = abs(policy.training.theta).max()

    def cost(theta, action):
        return conjugate.squared(theta, action) + 0 * np.sqrt(edge - abs(theta[:, 0]))

    bounded, x = policy.with_cost(cost), conjugate.observed

    assert bounded.decide(x) == pytest.approx(policy.decide(x), abs=0.01)
    assert not bounded.report.notes


def test_only_open_tails_are_stretched_beyond_the_simulations():
    rng = np.random.default_rng(0)
    closed = [rng.uniform(2, 5, 2000), rng.poisson(2, 2000).clip(0, 4)]
    theta = np.column_stack([*closed, rng.beta(9, 9, 2000), rng.normal(size=(2000, 2))])
    stretched = Tails.learn(theta).stretch(theta, 4)

    assert np.ptp(stretched[:, 0]) == np.ptp(theta[:, 0])
    assert np.array_equal(stretched[:, 1], theta[:, 1])
    assert ((stretched[:, 2] > 0) & (stretched[:, 2] < 1)).all()
    assert (abs(stretched[:, 3:]).max(axis=0) > 6).all()
