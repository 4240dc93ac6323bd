import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdt


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n_rows=st.integers(0, 300),
    n_draws=st.integers(2, 1200),
    dtype=st.sampled_from(["float32", "float64", "int64", "uint8"]),
    draw_axis=st.sampled_from([0, 1]),
    levels=st.lists(st.floats(0, 1), min_size=1, max_size=25),
)
def test_quantiles_are_those_of_numpy(n_rows, n_draws, dtype, draw_axis, levels):
    draws = np.abs(np.random.default_rng(n_draws).normal(0, 20, (n_rows, n_draws))).astype(dtype)
    given_draws = np.ascontiguousarray(draws.T) if draw_axis == 0 else draws
    before = given_draws.copy()

    result = pdt.quantiles(given_draws, levels, draw_axis=draw_axis)

    assert result.shape == (n_rows, len(levels))
    if n_rows:
        expected = np.quantile(draws.astype(float), levels, axis=1).T
        np.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-10)
    np.testing.assert_array_equal(given_draws, before)


def test_draws_that_are_not_finite_are_left_out():
    draws = np.random.default_rng(0).normal(size=(5, 50))
    draws[1, :7], draws[2, 3], draws[2, 9], draws[4] = np.nan, np.inf, -np.inf, np.nan

    result = pdt.quantiles(draws, [0, 0.3, 1], draw_axis=1)

    for row in range(4):
        finite = draws[row][np.isfinite(draws[row])]
        assert result[row] == pytest.approx(np.quantile(finite, [0, 0.3, 1]))
    assert np.isnan(result[4]).all()


def test_a_large_offset_loses_no_precision():
    draws = 1e12 + np.random.default_rng(0).normal(size=(3, 101))

    assert (pdt.quantiles(draws, [0.5], draw_axis=1)[:, 0] == np.median(draws, axis=1)).all()


@pytest.mark.parametrize("levels", [[90], [-0.1], [np.nan], [[0.1, 0.2]]])
def test_impossible_levels_are_refused(levels):
    with pytest.raises(ValueError, match="from 0 to 1"):
        pdt.quantiles(np.zeros((3, 10)), levels, draw_axis=1)


def test_too_many_draws_are_refused_before_any_work():
    with pytest.raises(ValueError, match="over the limit"):
        pdt.quantiles(np.broadcast_to(0.0, (10_000, 2_000_000)), [0.5], draw_axis=1)
