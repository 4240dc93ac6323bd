"""The library as users call it: kinds of input, bad input, saving and loading."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from gaussian import gaussian_rows

import pdt

LOSS = pdt.TiltedLoss(0.9)
ROWS = gaussian_rows(300, 0, shift=2)


@pytest.fixture(scope="module")
def maker():
    return pdt.fit(ROWS.draws, ROWS.outcomes, LOSS, draw_axis=1)


@pytest.fixture(scope="module")
def decisions(maker):
    return maker.decide(ROWS.draws, draw_axis=1)


@pytest.mark.parametrize(
    ("draws", "outcomes", "draw_axis"),
    [
        (ROWS.draws.T, ROWS.outcomes.tolist(), 0),
        (torch.tensor(ROWS.draws, requires_grad=True), torch.tensor(ROWS.outcomes), -1),
        (pd.DataFrame(ROWS.draws), pd.Series(ROWS.outcomes), 1),
        (
            xr.DataArray(ROWS.draws.T.reshape(4, 100, 300), dims=["chain", "draw", "y_dim_2"]),
            xr.DataArray(ROWS.outcomes, dims="y_dim_0"),
            None,
        ),
    ],
)
def test_every_kind_of_array_gives_the_same_decisions(draws, outcomes, draw_axis, decisions):
    with torch.no_grad():
        other = pdt.fit(draws, outcomes, LOSS, draw_axis=draw_axis)

    np.testing.assert_array_equal(other.decide(draws, draw_axis=draw_axis), decisions)


def test_labels_align_the_outcomes_and_reach_the_decisions(decisions):
    coords = {"store": ["007", "NA", "north"], "day": pd.date_range("2026-01-01", periods=100)}
    draws = xr.DataArray(ROWS.draws.reshape(3, 100, 400), coords, ["store", "day", "draw"])
    outcomes = xr.DataArray(ROWS.outcomes.reshape(3, 100), coords, ["store", "day"]).to_series()

    labelled = pdt.fit(draws, outcomes.sample(frac=1, random_state=0), LOSS).decide(draws)

    assert labelled.index.equals(outcomes.index)
    np.testing.assert_array_equal(labelled, decisions)


def test_bad_draws_are_counted_and_a_row_with_none_gets_nan_and_a_reason():
    draws = ROWS.draws.copy()
    draws[3], draws[5, :10], draws[8, 0] = np.nan, np.nan, np.inf

    maker = pdt.fit(draws, ROWS.outcomes, LOSS, draw_axis=1)
    table = maker.explain(draws, draw_axis=1)

    assert maker.report.counts["draws that were NaN or infinite"] == 411
    assert maker.report.counts["rows with no usable draws"] == 1
    assert np.flatnonzero(~np.isfinite(table["decision"])).tolist() == [3]
    assert table["status"][3] == "no usable draws"


def test_a_row_is_decided_alike_in_any_company(maker, decisions):
    assert maker.decide(ROWS.draws[7:8], draw_axis=1) == pytest.approx(decisions[7:8], abs=1e-6)
    assert maker.decide(ROWS.draws[:0], draw_axis=1).shape == (0,)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"draws": ROWS.draws[:97], "outcomes": ROWS.outcomes[:100]}, "97 rows .* 100"),
        ({"draws": ROWS.means}, "n_rows, n_draws"),
        ({"draw_axis": None}, "draw_axis"),
        ({"outcomes": ["high"] * 300}, "must be numbers"),
        ({"outcomes": np.full(300, np.nan)}, "no row has both"),
        ({"outcomes": np.r_[np.inf, ROWS.outcomes[1:]]}, "row 0 is infinite"),
        ({"loss": lambda y, h: y - h}, "CustomLoss"),
        ({"loss": pdt.ImbalancedLoss("margin", 1)}, "column 'margin'"),
        ({"loss": pdt.ImbalancedLoss("m", 1), "columns": {"m": -np.ones(300)}}, "positive"),
        ({"loss": pdt.CustomLoss(lambda y, h: np.log(y) * (y - h) ** 2)}, "not finite"),
        ({"censored": np.full(300, 2)}, "true or false"),
        ({"groups": [None] * 300}, "missing"),
        ({"prior_weight": -1}, "prior_weight"),
        ({"method": "magic"}, "committee, paper or quantile"),
        ({"bounds": (0,)}, "low, high"),
        ({"n_quantiles": 10**6}, "from 2 to 200"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(change, cause):
    arguments = {"draws": ROWS.draws, "outcomes": ROWS.outcomes, "loss": LOSS, "draw_axis": 1}

    with pytest.raises(ValueError, match=cause):
        pdt.fit(**(arguments | change))


def test_far_fewer_draws_than_in_training_are_refused(maker):
    with pytest.raises(ValueError, match=r"trained on 400 .* got 20"):
        maker.decide(ROWS.draws[:, :20], draw_axis=1)


def test_a_saved_maker_is_json_and_plain_arrays_and_decides_the_same(maker, decisions, tmp_path):
    maker.save(tmp_path / "maker")
    maker.save(tmp_path / "maker")
    moved = (tmp_path / "maker").rename(tmp_path / "moved")

    loaded = pdt.load(moved)

    arrays, index = sorted(moved.iterdir())
    with np.load(arrays, allow_pickle=False) as stored:
        assert all(stored[name].dtype.kind in "fiub" for name in stored)
    assert json.loads(index.read_text())["version"] == 2
    np.testing.assert_array_equal(loaded.decide(ROWS.draws, draw_axis=1), decisions)
    assert loaded.report == maker.report


def test_a_custom_loss_is_passed_to_load_again(tmp_path):
    loss = pdt.CustomLoss(lambda y, h: np.abs(y - h))
    maker = pdt.fit(ROWS.draws, ROWS.outcomes, loss, draw_axis=1)
    maker.save(tmp_path)

    with pytest.raises(ValueError, match="not stored"):
        pdt.load(tmp_path)
    np.testing.assert_array_equal(
        *(each.decide(ROWS.draws, draw_axis=1) for each in (maker, pdt.load(tmp_path, loss=loss)))
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"version": 2', '"version": 99', "upgrade"), ('"Rule"', '"Popen"', "whole saved object")],
)
def test_a_later_version_or_an_unknown_class_is_refused(maker, tmp_path, old, new, cause):
    maker.save(tmp_path)
    index = tmp_path / "saved.json"
    index.write_text(index.read_text().replace(old, new))

    with pytest.raises(ValueError, match=cause):
        pdt.load(tmp_path)


def test_training_needs_only_torch_numpy_pandas_and_pyarrow(tmp_path):
    script = """
import sys
for name in ("prefect", "dask", "distributed", "cmdstanpy", "pydantic", "scipy", "xarray", "duckdb",
             "matplotlib", "jinja2", "numba", "yaml", "filelock", "platformdirs", "zuko",
             "cloudpickle", "psutil", "rich", "typer", "pooch"):
    sys.modules[name] = None
import numpy as np, pdt
assert "torch" not in sys.modules
draws = np.random.default_rng(0).normal(size=(200, 100))
pdt.fit(draws + 3, draws[:, 0], pdt.SquaredLoss(), draw_axis=1).save("maker")
print(pdt.load("maker").report)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )

    assert "lowers the plug-in's risk" in done.stdout, done.stderr
