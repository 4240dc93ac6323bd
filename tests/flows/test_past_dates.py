"""Scheduled runs, through Prefect: what a past date learns from, and one run's own overrides."""

import datetime

import pandas as pd
import pytest
from operating import Running
from prefect import get_client
from prefect.deployments import run_deployment
from prefect.types.entrypoint import EntrypointType

import pdt
from pdt_flows.scheduled import evaluate_day, train_day

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("services")]
DAY = datetime.date(2024, 4, 10)  # the 101st
TIME = ["resampling={scheme: time, column: day, count: 2}", "data.split=null"]


def test_a_past_date_learns_as_it_would_have_on_that_day(job, rows):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(pd.RangeIndex(1200) // 6, "D")
    now = rows(1200).assign(day=days)
    now.loc[600:, "y"] += 50
    now.to_csv(job.folder / "table.csv", index=False)
    now[:606].assign(y=now["y"][:600]).to_csv(job.folder / f"{DAY}.csv", index=False)
    snapshots = "schedule.train={cron: '0 2 * * *', table: '{date}.csv'}"

    for name, overrides in (("later", TIME), ("then", [*TIME, snapshots])):
        train_day(str(job.config), str(job.folder / name), DAY, overrides)

    later, then = (
        pdt.read_decisions(job.folder / f"{n}/runs/run_date={DAY}") for n in ("later", "then")
    )
    pd.testing.assert_frame_equal(later, then)
    assert (later["decision"] - 2 * now["x"][600:606].to_numpy()).mean() == pytest.approx(
        0.84, abs=0.4
    )


def test_a_past_date_is_refused_where_times_are_numbers(job):
    numbered = "resampling={scheme: time, column: id, count: 2}"

    with pytest.raises(pdt.InputError, match="holds numbers"):
        train_day(str(job.config), str(job.run), DAY, [numbered])


def test_a_run_shares_its_deployments_overrides_and_may_add_only_what_it_reads(job):
    shared = ["loss.level=0.3", "schedule.evaluate={cron: '0 5 * * *', outcomes: table.csv}"]
    parameters = {"config": str(job.config), "out": str(job.run), "overrides": shared}
    deployed = evaluate_day.to_deployment(
        "overrides", parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH
    ).apply()

    def state(*own):
        run = run_deployment(deployed, parameters={"overrides": [*shared, *own]}, timeout=0)
        with Running("prefect", "flow-run", "execute", run.id, log=job.folder / "log") as running:
            running.process.wait(200)
        with get_client(sync_client=True) as client:
            return client.read_flow_run(run.id).state

    assert state("schedule.evaluate.days=7").is_completed()
    assert "seed would change nothing" in state("seed=2").message
    assert "did you mean schedule.score.rows" in state("score.rows=other.csv").message
