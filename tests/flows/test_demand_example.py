import json

import numpy as np
import pandas as pd
import pytest

from pdt_flows.binding import bind, check
from pdt_flows.config import Config
from pdt_flows.config_file import read_config
from pdt_flows.examples import write_example


@pytest.fixture
def config(tmp_path):
    return write_example("demand", tmp_path, None)


def test_it_decides_eight_test_weeks_and_tomorrow(config):
    assert check(read_config(Config, config), thorough=True)[1] == 7 * (56 + 1)


def test_its_predictive_is_stans_negative_binomial(config):
    job, table = bind(read_config(Config, config))
    n_draws, rows = 40_000, table.query("ingredient == 'lamb' and weekday == 'Fri'")[-1:]
    pattern = np.zeros((n_draws, 7, 7))
    pattern[:, 4, 0] = 0.3  # levels sort as text
    posterior = {
        "pattern": pattern,
        "beta": np.tile([0.5, 0, 0], (n_draws, 1)),
        "dispersion": np.full(n_draws, 10.0),
    }

    [draws] = job.model.predict(posterior, rows, seed=0)

    mean = (rows["usual_demand"] * np.exp(0.3 + 0.5 * rows["trend"])).item()
    assert draws.mean() == pytest.approx(mean, rel=0.01)
    assert draws.var() == pytest.approx(mean + mean**2 / 10, rel=0.04)


@pytest.mark.slow
def test_it_orders_whole_packs_for_tomorrow(config, pdt_command):
    run = config.with_name("run")
    pdt_command("run", config, "--out", run)

    orders = pd.read_parquet(run / "decisions").query("date == '2015-11-08'")
    assert orders["status"].tolist() == ["ok"] * 7
    assert ((orders["decision"] % 2 == 0) & orders["decision"].between(0, 50)).all()
    fits = json.loads((run / "report.json").read_text())["fits"]
    assert all(fit["measures"]["r_hat"] < 1.05 for fit in fits.values())
