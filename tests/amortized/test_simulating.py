import itertools
import os
import threading
import time

import numpy as np
import pytest

from pdt import amortized
from pdt.amortized.simulating import SimulationPlan


def prior(n, rng):
    return rng.random((n, 2))


def noisy(theta, rng):
    return rng.normal(theta)


def test_a_larger_budget_begins_with_the_smaller_one():
    small, large = (amortized.simulate(prior, noisy, n, chunk_size=40) for n in (50, 130))
    assert (len(small.x), len(large.x)) == (50, 130)
    assert np.array_equal(small.x, large.x[:50])
    assert len(np.unique(large.theta[:, 0])) == 130


def test_test_chunks_share_nothing_with_training_chunks():
    plan = SimulationPlan(prior, noisy, chunk_size=50)
    assert not np.isin(plan.run(0).theta, plan.run(0, test=True).theta).any()


@pytest.mark.parametrize("vectorised", [True, False])
def test_one_failure_costs_only_its_own_row(vectorised):
    def fragile(theta, rng):
        if (theta[..., 0] < 0.1).any():
            raise RuntimeError("stiff")
        return np.where(theta > 0.95, np.nan, theta)

    found = amortized.simulate(prior, fragile, 200, chunk_size=100, vectorised=vectorised)

    raised = found.theta[:, 0] < 0.1
    undefined = (found.theta > 0.95).any(axis=1) & ~raised
    assert found.failures() == {
        "raised RuntimeError: stiff": raised.sum(),
        "returned NaN or infinity": undefined.sum(),
    }
    assert np.array_equal(*found.usable(1))


def test_hangs_and_crashes_are_counted():
    def ordered(n, rng):
        return np.arange(n)

    def wild(theta, rng):
        print("chatter")
        if theta[0] == 1:
            time.sleep(600)
        if theta[0] == 3:
            os._exit(1)
        return theta

    found = amortized.simulate(ordered, wild, 5, chunk_size=5, vectorised=False, timeout=1)

    assert found.status.tolist() == ["ok", "ran for over 1 s", "ok", "crashed", "ok"]


def test_a_timeout_changes_no_result():
    def own(theta, rng):
        return rng.normal(theta)

    plain, guarded = (amortized.simulate(prior, own, 9, timeout=each) for each in (None, 60))
    assert np.array_equal(plain.x, guarded.x)


def test_a_timeout_that_cannot_be_kept_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="for no limit"):
        amortized.simulate(prior, noisy, 9, timeout=np.inf)
    with pytest.raises(ValueError, match="sent to another process"):
        amortized.simulate(prior, lambda theta, rng: lock and theta, 9, timeout=60)


@pytest.mark.parametrize(
    ("draw", "simulator", "message"),
    [
        (prior, lambda theta, rng: 1 / 0, "most simulations failed.*ZeroDivisionError"),
        (prior, lambda theta, rng: theta[0], "set vectorised to false"),
        (lambda n, rng: rng.random(2), noisy, "must return that many rows"),
    ],
)
def test_a_broken_experiment_is_named(draw, simulator, message):
    with pytest.raises(ValueError, match=message):
        amortized.simulate(draw, simulator, 100)


@pytest.mark.parametrize("vectorised", [True, False])
@pytest.mark.parametrize(("failing_call", "n_drawn"), [(0, 0), (1, 1), (2, 2)])
def test_a_passing_fault_leaves_the_same_table(vectorised, failing_call, n_drawn):
    def simulate(failing_call):
        calls = itertools.count()

        def flaky(theta, rng):
            fails = next(calls) == failing_call
            for step in range(3):
                if fails and step == n_drawn:
                    theta[:] = 0
                    raise OSError("the licence server is busy")
                theta = rng.normal(theta)
            return theta

        return amortized.simulate(prior, flaky, 30, chunk_size=10, vectorised=vectorised)

    assert np.array_equal(simulate(failing_call).x, simulate(None).x)
