"""Pareto k for importance ratios whose tail is known."""

import numpy as np
import pytest

from pdt.models.stan.health import judge_advi, judge_pathfinder


def judge(log_ratios):
    output = {"log_p__": log_ratios, "log_g__": np.zeros_like(log_ratios)}
    return judge_advi("meanfield", output, "MEAN ELBO CONVERGED")


@pytest.mark.parametrize("shape", [0.2, 1.2])
def test_pareto_ratios_give_their_shape(shape):
    n_draws = 40_000
    standard_error = (1 + shape) / np.sqrt(3 * np.sqrt(n_draws))

    diagnostics = judge(np.random.default_rng(0).exponential(shape, n_draws))

    assert diagnostics.measures["pareto_k"] == pytest.approx(shape, abs=4 * standard_error)
    assert bool(diagnostics.warnings) == (shape > 0.7)


@pytest.mark.parametrize("spread", [1e3, 1e6])
def test_ratios_too_wild_to_fit_are_far_from_the_posterior(spread):
    diagnostics = judge(np.random.default_rng(0).normal(0, spread, 1000))

    assert "pareto_k" not in diagnostics.measures
    assert "far from the posterior" in diagnostics.warnings[0]


def test_an_infinite_k_from_pathfinder_is_far_from_the_posterior():
    output = {"lp__": np.arange(100.0), "lp_approx__": np.arange(100.0)}

    diagnostics = judge_pathfinder(output, "Pareto k value (inf) is greater than 0.7.")

    assert "far from the posterior" in diagnostics.warnings[0]


def test_pathfinders_k_is_stans_or_else_that_of_draws_that_were_not_resampled():
    approximate = np.arange(4000.0)
    ratios = np.random.default_rng(0).exponential(1.5, 4000)
    output = {"lp__": approximate + ratios, "lp_approx__": approximate}

    stated = judge_pathfinder(output, "Pareto k value (22) is greater than 0.7.")
    own = judge_pathfinder(output, "")

    assert "Pareto k is 22.00" in stated.warnings[0]
    assert own.measures["pareto_k"] == pytest.approx(1.5, abs=0.6)
    assert f"Pareto k is {own.measures['pareto_k']:.2f}" in own.warnings[0]
