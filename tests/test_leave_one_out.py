import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import pdt
from pdt import read_draws
from pdt.errors import InputError
from pdt.forecasts.columns import with_outcomes
from pdt.forecasts.draws import Draws
from pdt.leave_one_out import leave_one_out
from pdt_flows.binding import bind
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.stored_draws import DRAWS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def posterior(x, y):
    """Linear regression with unit noise and a N(0, 10²) prior on each coefficient."""
    covariance = np.linalg.inv(x.T @ x + np.eye(x.shape[1]) / 100)
    return covariance @ x.T @ y, covariance


def regression(n_rows, n_features, n_draws):
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], size=(n_rows, n_features))
    y = x @ rng.normal(size=n_features) + rng.normal(size=n_rows)
    means = x @ rng.multivariate_normal(*posterior(x, y), size=n_draws).T
    return x, y, rng.normal(means), stats.norm.logpdf(y[:, None], means)


def exact_predictive(x, y, row):
    mean, covariance = posterior(np.delete(x, row, axis=0), np.delete(y, row))
    return stats.norm(x[row] @ mean, np.sqrt(1 + x[row] @ covariance @ x[row]))


def test_draws_follow_the_exact_leave_one_out_predictive():
    n_draws = 10_000
    x, y, draws, log_likelihood = regression(50, 5, n_draws)
    levels = [0.1, 0.5, 0.9]
    truth = np.array([exact_predictive(x, y, row).ppf(levels) for row in range(len(y))])
    # The largest standard error of these quantiles, were the draws independent and unweighted.
    standard_error = np.sqrt(0.1 * 0.9 / n_draws) / stats.norm.pdf(stats.norm.ppf(0.1))

    def error(values):
        return np.sqrt(np.mean((np.quantile(values, levels, axis=1).T - truth) ** 2))

    assert error(leave_one_out(draws, log_likelihood, draw_axis=1).values) < 2 * standard_error
    assert error(draws) > 5 * standard_error


def test_an_overfitted_model_is_refused():
    _, _, draws, log_likelihood = regression(40, 35, 1000)

    with pytest.raises(InputError, match=r"cannot be trusted: \d+ of 40 rows.*0\.67.*Refit"):
        leave_one_out(draws, log_likelihood, draw_axis=1)


@pytest.mark.parametrize("fault", ["heavy tail", "one draw has all the weight", "nan", "-inf"])
def test_a_stray_row_gets_nan_draws_and_a_warning(fault):
    _, _, draws, log_likelihood = regression(200, 2, 500)
    if fault == "heavy tail":
        log_likelihood[150] = -np.random.default_rng(0).exponential(2, size=500)
    else:
        log_likelihood[150, 3] = float(fault) if fault in ("nan", "-inf") else -1e6

    with pytest.warns(UserWarning, match=r"1 of 200 rows.*\[150\]"):
        values = leave_one_out(draws, log_likelihood, draw_axis=1).values

    assert np.isnan(values[150]).all()
    assert np.isfinite(np.delete(values, 150, axis=0)).all()


def test_equal_weights_keep_every_draw_once_and_in_no_order():
    draws = np.arange(400).reshape(2, 200)

    values = leave_one_out(draws, np.full(draws.shape, -1.5), draw_axis=1).values

    np.testing.assert_array_equal(np.sort(values), draws)
    assert abs(stats.spearmanr(values[0], draws[0]).statistic) < 4 / np.sqrt(200)


def test_a_discrete_parameter_is_reweighted_exactly():
    state = np.tile([0, 1], (1, 150))

    values = leave_one_out(state, np.log(np.where(state, 0.4, 0.2)), draw_axis=1).values

    assert values.mean() == pytest.approx(1 / 3, abs=1 / 300)


def test_labels_are_kept_and_the_log_likelihood_is_aligned_by_them():
    _, _, draws, log_likelihood = regression(30, 1, 400)
    coords = {"house": [f"h{row}" for row in range(30)], "draw": np.arange(400)}

    result = leave_one_out(
        xr.DataArray(draws, coords), xr.DataArray(log_likelihood, coords)[::-1].T
    )

    assert isinstance(result, Draws)
    pd.testing.assert_index_equal(
        result.labels, pd.Index(coords["house"], name="house"), exact=False
    )
    expected = leave_one_out(draws.T, log_likelihood.T, draw_axis=0)
    np.testing.assert_array_equal(result.values, expected.values)


@pytest.mark.parametrize(
    ("shape", "other_shape", "message"),
    [
        ((5, 200), (4, 200), "5 rows but log_likelihood has 4"),
        ((5, 200), (5, 300), "200 draws a row but log_likelihood has 300"),
        ((5, 20), (5, 20), "at least 100 draws"),
    ],
)
def test_unusable_shapes_are_named(shape, other_shape, message):
    with pytest.raises(InputError, match=message):
        leave_one_out(np.zeros(shape), np.zeros(other_shape), draw_axis=1)


@pytest.fixture
def fitted(tmp_path):
    """Write what PyMC does of a regression, and return its outcomes and a reader of its groups."""
    _, y, draws, log_likelihood = regression(40, 2, 400)
    houses = {"house": [f"h{row}" for row in range(40)]}
    arrays = {
        "posterior_predictive": xr.DataArray(draws, {**houses, "draw": range(400)}),
        "log_likelihood": xr.DataArray(log_likelihood, {**houses, "draw": range(400)}),
        "observed_data": xr.DataArray(y, houses),
    }

    def write(*groups):
        tree = {name: arrays[name].to_dataset(name="y") for name in groups or arrays}
        xr.DataTree.from_dict(tree).to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
        return tmp_path / "fit.nc"

    exact = leave_one_out(draws, log_likelihood, draw_axis=1).values
    return arrays["observed_data"].to_series()[::-1], write, exact


def test_outcomes_that_the_model_saw_are_learned_from_leave_one_out_draws(fitted):
    outcomes, write, expected = fitted
    draws = read_draws(path := write())
    explicit = leave_one_out(draws, read_draws(path, group="log_likelihood"))
    edited = outcomes.round(4).mask(outcomes.index == "h3").mask(outcomes.index == "h4", 99)

    for given in [draws, explicit]:
        for seen in [outcomes, edited]:
            np.testing.assert_array_equal(with_outcomes(given, seen, 0)[0].values, expected)
    assert with_outcomes(draws, outcomes + np.linspace(-1, 1, 40), 0)[0] is draws


def test_outcomes_that_the_model_saw_are_refused_with_no_log_likelihood(fitted):
    outcomes, write, _ = fitted
    draws = read_draws(write("posterior_predictive", "observed_data"))

    with pytest.raises(InputError, match=r"fitted to these outcomes.*log_likelihood"):
        pdt.fit(draws, outcomes, pdt.SquaredLoss())


def test_a_job_s_stored_draws_leave_out_their_own_outcomes(fitted, tmp_path):
    outcomes, write, expected = fitted
    write()
    outcomes.rename("y").to_csv(tmp_path / "table.csv")
    (tmp_path / "config.yaml").write_text(
        "data: {path: table.csv, id: house, outcome: y}\n"
        "model: {draws: fit.nc}\nloss: {name: squared}\nseed: 0\n"
    )

    _, table = bind(read_config(Config, tmp_path / "config.yaml"))

    np.testing.assert_array_equal(np.stack(table[DRAWS]), expected[::-1])
