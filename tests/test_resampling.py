import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pdt.correctors.priors import bootstrap_prior
from pdt.evaluation.gains import Estimate, estimate_mean
from pdt.learning.resampling import Resampling

quick = settings(max_examples=40, deadline=None, derandomize=True)


def clusters_of(n_clusters, seed):
    rng = np.random.default_rng(seed)
    return rng.permutation(np.repeat(np.arange(n_clusters), rng.integers(1, 5, n_clusters)))


@quick
@given(n_groups=st.integers(6, 50), count=st.integers(2, 6), seed=st.integers(0, 99))
def test_each_group_is_held_out_once_and_whole(n_groups, count, seed):
    groups = clusters_of(n_groups, seed)

    resamples = [Resampling("groups", count).draw(groups, i, seed) for i in range(count)]

    assert sorted(np.concatenate([each.held_out for each in resamples])) == list(range(len(groups)))
    assert all(set(groups[each.seen]).isdisjoint(groups[each.held_out]) for each in resamples)


@quick
@given(n_times=st.integers(14, 90), count=st.integers(2, 6), gap=st.integers(0, 6))
def test_a_backtest_is_judged_only_by_rows_after_its_gap(n_times, count, gap):
    times, resampling = clusters_of(n_times, 0), Resampling("time", count, "day", gap)
    resampling.check(n_times)

    resamples = [resampling.draw(times, i, 0) for i in range(count)]

    for each in resamples:
        assert times[each.held_out].min() == times[each.seen].max() + gap + 1
    assert times[resamples[-1].held_out].max() == n_times - 1


def test_a_bootstrap_leaves_out_a_share_of_one_over_e():
    first, second = (Resampling("bootstrap").draw(np.arange(20_000), i, seed=0) for i in (0, 1))

    assert len(first.seen) == 20_000
    assert len(first.held_out) / 20_000 == pytest.approx(1 / np.e, abs=0.01)
    assert set(first.seen).isdisjoint(first.held_out)
    assert not np.array_equal(first.seen, second.seen)


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match=r"at least 5 groups .* has 3"):
        Resampling("groups").check(3)


def test_the_bootstrap_prior_is_equation_5_with_a_floor():
    prior = bootstrap_prior([np.array([1.0, 5.0]), np.array([3.0, 5.0])])

    assert prior.centre.tolist() == [2, 5]
    assert prior.scale == pytest.approx([1, 0.05])


@pytest.mark.parametrize("n_groups", [4, 10, 1000])
def test_the_margin_is_students(n_groups):
    assert Estimate(0, 1, n_groups).margin() == pytest.approx(
        stats.t.ppf(0.975, n_groups - 1), rel=0.015
    )


def test_copies_of_a_row_in_one_group_add_no_certainty():
    values = np.random.default_rng(0).normal(size=30)

    estimate = estimate_mean(np.repeat(values, 10), np.repeat(np.arange(30), 10))

    assert estimate.error == pytest.approx(stats.sem(values))
