"""Each method approaches the Bayes action where theory gives it."""

import numpy as np
import pytest

import pdt
from pdt import amortized


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def test_default_finds_the_posterior_mean_and_variance(policy, conjugate):
    x = conjugate.observed
    assert error(policy.decide(x), x[:, 0] / 2) < 0.07
    assert error(policy.expected_cost(x), 0.5) < 0.07
    assert error(policy.expected_cost(x, 1.0), 0.5 + (x[:, 0] / 2 - 1) ** 2) < 0.2


@pytest.mark.parametrize("method", ["bam", "npe"])
def test_published_methods_approach_the_bayes_action_and_survive_saving(
    method, conjugate, tmp_path
):
    theta, x = conjugate.simulate(1000, dimensions=2)
    observed = conjugate.observed.repeat(2, axis=1)

    def cost(target, action):
        return 1e6 + 1e-3 * conjugate.squared(target, action)

    policy = amortized.fit(
        theta, x, cost, conjugate.actions, target=lambda theta: theta[:, 1], method=method
    )
    policy.save(tmp_path)

    assert error(policy.decide(observed), observed[:, 1] / 2) < 0.25
    assert policy.report.gain.low > 0
    assert np.array_equal(pdt.load(tmp_path, cost=cost).decide(observed), policy.decide(observed))


def test_a_cost_of_several_parameters_needs_no_target(conjugate, tmp_path):
    def cost(theta, action):
        return 1e9 * (theta.sum(axis=1) - action) ** 2

    theta, x = conjugate.simulate(3000, dimensions=2)
    policy = amortized.fit(theta, x, cost, amortized.Interval(-100, 100))
    policy.save(tmp_path)

    assert error(policy.decide(x[:200]), x[:200].sum(axis=1) / 2) < 0.12
    truth = 1 + (x[:200].sum(axis=1) / 2 - 3.3) ** 2
    assert error(policy.expected_cost(x[:200], 3.3) / 1e9, truth) < 1
    assert np.array_equal(amortized.load(tmp_path, cost).decide(x), policy.decide(x))
    with pytest.raises(ValueError, match="serves no other"):
        policy.with_cost(conjugate.squared)
    with pytest.raises(ValueError, match="serves no other"):
        amortized.load(tmp_path, conjugate.squared)


def test_named_choices_pick_the_likelier_winner(conjugate):
    def cost(theta, action):
        return (theta[:, 0] > theta[:, 1]) != (action == "first")

    theta, x = conjugate.simulate(1500, dimensions=2)
    policy = amortized.fit(theta, x, cost, amortized.Choices(["second", "first"]))

    assert policy.decide([[1, 0], [0, 1], [np.nan, 0]]).tolist() == ["first", "second", None]
    assert policy.expected_cost([[0, 0]], "first") == pytest.approx([0.5], abs=0.08)
    assert "<svg" in policy.report.to_html()


# Ignoring the data is off by 0.71. BAM's piecewise-linear network places a flat minimum loosely.
@pytest.mark.parametrize(("method", "tolerance"), [("default", 0.15), ("bam", 0.45)])
def test_actions_may_have_several_dimensions(method, tolerance, conjugate):
    def cost(theta, action):
        return ((theta - action) ** 2).sum(axis=1)

    theta, x = conjugate.simulate(2000, dimensions=2)
    policy = amortized.fit(theta, x, cost, amortized.Box([-3, -3], [3, 3]), method=method)

    assert error(policy.decide(x[:100]), x[:100] / 2) < tolerance
    assert list(policy.explain(x[:2]))[:2] == ["decision_1", "decision_2"]
    assert policy.report.gain.low > 0


def test_a_discrete_target_reaches_the_cost_only_as_its_own_values():
    rng = np.random.default_rng(0)
    model = rng.integers(3, size=1500)
    x = 2 * model + rng.normal(size=1500)
    policy = amortized.fit(model, x, lambda t, a: t[:, 0] != a, amortized.Choices(range(3)))

    assert policy.decide([0.3, 2, 3.7]).tolist() == [0, 1, 2]
    assert policy.expected_cost([1.0], 0) == pytest.approx([0.5], abs=0.1)


def test_a_heavy_tailed_target_is_resolved_where_its_mass_lies():
    rng = np.random.default_rng(0)
    theta = rng.standard_cauchy(2000)
    x = np.arcsinh(theta) + 0.05 * rng.normal(size=2000)
    policy = amortized.fit(theta, x, lambda t, a: abs(t[:, 0] - a), amortized.Interval(-1e4, 1e4))

    truth = np.linspace(-2, 2, 9)
    assert error(policy.decide(np.arcsinh(truth)), truth) < 0.05


def test_constant_duplicated_and_heavy_tailed_summaries_do_no_harm(conjugate):
    def awkward(x):
        return np.column_stack(
            [np.full(len(x), 0.1), 1e200 * np.sinh(5 * x), 1e200 * np.sinh(5 * x), 1e-200 * x**9]
        )

    theta, x = conjugate.simulate(2000)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        policy = amortized.fit(theta, awkward(x), conjugate.squared, conjugate.actions)
        decisions = policy.decide(awkward(conjugate.observed))

    assert error(decisions, conjugate.observed[:, 0] / 2) < 0.12


def test_the_seed_fixes_the_policy(conjugate):
    theta, x = conjugate.simulate(60)
    first, again, other = (
        amortized.fit(theta, x, conjugate.squared, conjugate.actions, seed=seed).decide(x)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
