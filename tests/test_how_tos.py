"""The three jobs, each run as its how-to gives it, in an empty folder."""

import runpy

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from doc_pages import follow

import pdt
from pdt.leave_one_out import leave_one_out

pytestmark = pytest.mark.slow


def test_the_retailer_gets_orders_for_every_store(tmp_path):
    follow("docs/how-to/retailer.md", tmp_path)

    orders = pd.read_csv(tmp_path / "orders.csv")
    assert len(orders) == 36 * 3
    assert (orders["decision"] % 1 == 0).all()
    assert (orders.loc[orders["store"] == "new", "decision"] > 0).sum() == 3
    scored = pd.read_parquet(tmp_path / "thursday" / "decisions")
    assert scored["status"].tolist() == ["ok", "ok", "unknown level of store"]


def test_the_analysts_promises_beat_the_models_own(tmp_path):
    pytest.importorskip("pymc")
    follow("docs/how-to/analyst.md", tmp_path)

    cost = runpy.run_path(tmp_path / "promise.py")["cost"]
    promises = pd.read_csv(tmp_path / "promises.csv", index_col="delivery")["promise"]
    minutes = pd.read_csv(tmp_path / "deliveries.csv", index_col="delivery")["minutes"]
    stored = xr.load_dataset(tmp_path / "fit.nc", group="predictions")["minutes"]
    draws = stored.to_numpy().reshape(-1, len(promises)).T
    grid = np.quantile(draws, np.linspace(0.7, 0.99, 30), axis=1)
    best = np.argmin([cost(draws, each[:, None]).mean(axis=1) for each in grid], axis=0)
    plug_in = grid[best, np.arange(len(promises))]

    np.testing.assert_array_equal(pdt.read_draws(tmp_path / "fit.nc", "minutes").values, draws)
    assert cost(minutes[promises.index], promises).mean() < cost(minutes[1200:], plug_in).mean()


def test_leaving_one_out_of_a_pymc_fit_gives_the_conjugate_predictive(tmp_path):
    pm = pytest.importorskip("pymc")
    y = np.array([-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5])
    with pm.Model():
        pm.Normal("y", pm.Normal("mean", 0, 1), 1, observed=y)
        fit = pm.sample(5000, tune=300, chains=2, cores=1, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(fit, progressbar=False)
        pm.sample_posterior_predictive(fit, extend_inferencedata=True, random_seed=0)
    fit.to_netcdf(tmp_path / "fit.nc")
    groups = ["posterior_predictive", "log_likelihood"]

    draws = leave_one_out(*(pdt.read_draws(tmp_path / "fit.nc", "y", group=g) for g in groups))

    # In sample every mean is 0; left out, they reach 0.21.
    assert draws.values.mean(axis=1) == pytest.approx((y.sum() - y) / len(y), abs=0.06)


def test_the_epidemiologist_gets_one_of_three_actions_despite_failures(tmp_path):
    follow("docs/how-to/epidemiologist.md", tmp_path)

    for result in ("run", "next-week"):
        decisions = pd.read_parquet(tmp_path / result / "decisions")["decision"]
        assert decisions.fillna("none").tolist() == ["wait", "trace", "close", "none"]
    assert "the solver diverged" in (tmp_path / "run" / "report.json").read_text()
