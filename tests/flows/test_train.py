"""The training flow's other paths, called in process on one server and cluster."""

import datetime
import os

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from gaussian import excess_risk, gaussian_rows
from operating import signed_in, wait_for

import pdt
from pdt_flows.examples import write_example
from pdt_flows.runtime.server import configured_server
from pdt_flows.train import train

pytestmark = pytest.mark.usefixtures("services")


def run(job, *overrides):
    report = train(str(job.config), str(job.run), list(overrides))
    table = pd.read_csv(
        job.folder / "table.csv", dtype={"id": str}, keep_default_na=False, na_values=[""]
    )
    return report, table.merge(pd.read_parquet(job.run / "decisions"), on="id")


def rewrite(job, change):
    path = job.folder / "table.csv"
    change(pd.read_csv(path, dtype={"id": str}, keep_default_na=False)).to_csv(path, index=False)


def test_radon_by_nuts_reaches_the_known_risk(tmp_path):
    config = write_example("radon", tmp_path, None)
    nuts = ["inference={algorithm: nuts, iterations: 300}", "resampling={count: 2}"]

    report = train(str(config), str(tmp_path / "run"), nuts)

    assert report.test.plug_in_risk == pytest.approx(0.286, abs=0.004)
    assert report.test.risk < 0.295


def test_the_papers_recipe_is_judged_only_by_test_rows(job):
    report, rows = run(job, "method=paper", "prior={kind: bootstrap, weight: 1}")

    assert report.held_out is None
    assert job.n_fits == 3
    # The refits agree closely, so Eq. 5 holds the decisions at their quantile, biased as it is.
    assert (rows["decision"] - 2 * rows["x"]).mean() == pytest.approx(1 + 0.84, abs=0.2)


def test_a_custom_loss_with_packs_and_rows_that_lack_an_outcome_or_an_input(job):
    (job.folder / "cost.py").write_text("def cost(y, h):\n    return (h - y - 3) ** 2\n")
    rewrite(job, lambda t: t.assign(y=t["y"].mask(t.index < 10), x=t["x"].mask(t.index == 20)))

    report, rows = run(job, "loss={name: custom, function: 'cost.py:cost'}", "decision.step=0.5")

    failed = rows[rows["status"] != "ok"]
    assert (failed["id"].tolist(), failed["status"].tolist()) == (["0020"], ["missing x"])
    assert len(rows) == 606
    assert report.test.n_rows == 595
    assert (rows["decision"].dropna() % 0.5 == 0).all()
    assert (rows["decision"] - 2 * rows["x"]).mean() == pytest.approx(3, abs=0.2)


def test_backtests_learn_each_shops_drift_under_its_own_costs_and_censoring(job):
    drift, under = {"007": 1.5, "NA": 0, "north": -1.5}, {"007": 1, "NA": 4, "north": 4}

    def dated(table):
        shop = np.resize(list(drift), len(table))
        day = pd.Timestamp("2026-01-01") + pd.to_timedelta(table.index // 3, "D")
        table = table.assign(shop=shop, day=day, under=[under[name] for name in shop])
        demand, stock = table["y"] + table["shop"].map(drift), 2 * table["x"] + 3
        split = np.where(table.index < 1050, "train", "test")
        return table.assign(y=np.minimum(demand, stock), out=demand > stock, split=split)

    rewrite(job, dated)
    report, rows = run(
        job,
        "resampling={scheme: time, column: day, count: 3, gap: 1}",
        "loss={name: imbalanced, under: under, over: 1}",
        "features.items=shop",
        "data.censored=out",
    )

    offsets = (rows["decision"] - 2 * rows["x"]).groupby(rows["shop"]).mean()
    assert offsets.to_dict() == pytest.approx({"007": 1.5, "NA": 0.84, "north": -0.66}, abs=0.45)
    assert report.test.n_groups == 50


def test_a_table_with_nothing_to_decide_still_trains(job):
    report, rows = run(job, "data.split=null", "resampling={scheme: groups, column: id, count: 2}")

    assert len(rows) == 0
    assert report.test is None
    assert "held-out rows" in report.verdict


def test_stored_draws_are_aligned_by_id_and_agree_with_the_library(job):
    made = gaussian_rows(1200, 0, shift=1)
    rewrite(job, lambda table: table.assign(y=made.outcomes))
    ids = [f"{i:04}" for i in range(1200)]
    draws = xr.DataArray(made.draws[::-1].T[None], {"id": ids[::-1]}, ["chain", "draw", "id"])
    xr.DataTree.from_dict({"posterior_predictive": draws.to_dataset(name="y")}).to_netcdf(
        job.folder / "fit.nc"
    )

    _, rows = run(job, "model={draws: fit.nc, variable: y}")

    maker = pdt.fit(made.draws[::2], made.outcomes[::2], pdt.TiltedLoss(0.8), draw_axis=1)
    assert rows["decision"].to_numpy() == pytest.approx(
        maker.decide(made.draws[1::2], draw_axis=1), abs=1e-4
    )


def test_a_model_that_memorises_its_rows_earns_no_headline_gain(job):
    (job.folder / "memory.py").write_text(
        "import numpy as np\n"
        "class Memory:\n"
        "    def fit(self, rows, seed):\n"
        "        means = np.zeros(1200)\n"
        "        means[rows['id'].astype(int)] = rows['y']\n"
        "        return {'means': means}\n"
        "    def predict(self, posterior, rows, rng):\n"
        "        assert 'y' not in rows\n"
        "        return posterior['means'][rows['id'].astype(int), None] + rng.normal(size=200)\n"
    )

    report, _ = run(job, "model.python=memory.py:Memory")

    assert report.held_out.risk == pytest.approx(report.test.risk, rel=0.15)
    assert "the model adds nothing over a constant" in report.verdict


def test_a_latest_fit_that_strays_is_tried_again_and_then_fails_the_run(job):
    model = job.folder / "model.py"
    model.write_text(
        model.read_text().replace('rows["y"], 1)', 'rows["y"], 1) + 9 * (len(rows) == 600)')
    )

    with pytest.raises(pdt.FitError, match="each of 3 seeds"):
        run(job, "resampling={scheme: time, column: id, count: 2}")

    assert job.n_fits == 2 + 3
    assert not (job.run / "decisions").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA device")
def test_cuda_with_no_gpu_worker_fails_before_any_fit(job):
    with pytest.raises(ValueError, match="no worker advertises a GPU"):
        run(job, "device=cuda")

    assert not (job.folder / "fits.log").exists()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_local_cluster_trains_on_this_machines_gpu(job, rows):
    rows(1200).to_parquet(job.folder / "table.parquet")

    _, decided = run(job, "device=cuda", "data.path=table.parquet")

    assert excess_risk(decided["decision"], 2 * decided["x"], 0.8) < 0.05


def test_a_python_fit_that_hangs_is_ended(job):
    code = (job.folder / "model.py").read_text()
    (job.folder / "model.py").write_text(code + "Line.fit = lambda *_: os.system('sleep 600')\n")

    with pytest.raises(pdt.FitError, match="did not finish within 1 s"):
        run(job, "method=quantile", "inference.timeout=1")


def test_an_ignored_option_is_a_warning_in_the_logs(job, caplog):
    run(job, "method=quantile")

    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "resampling.count: not used, as method quantile makes no refits" in warnings


def test_the_graph_leads_from_training_to_deciding(job):
    url, login = configured_server().removesuffix("/api"), os.environ["PREFECT_API_AUTH_STRING"]
    api = signed_in(url, login)

    def task_runs():
        latest = {"sort": "EXPECTED_START_TIME_DESC", "limit": 8}
        found = api("task_runs/filter", **latest)
        return {each["name"].split()[0]: each for each in reversed(found)}

    started = datetime.datetime.now(datetime.UTC).isoformat()
    run(job, "method=quantile")

    wait_for(lambda: task_runs().get("Publish", {}).get("created", "") > started, seconds=30)
    [source] = task_runs()["Decide"]["task_inputs"]["model"]
    assert source["id"] == task_runs()["Train"]["id"]
