import datetime
import json
import os
import re
import shutil
import signal
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest
from operating import Running, wait_for
from prefect.schedules import Cron

import pdt
from pdt.storage.location import Location
from pdt_flows.runtime.server import prefect_server
from pdt_flows.serve import run_dates
from pdt_flows.timetables import fires_on

# One of these two is always on another date than UTC.
ZONE = "Pacific/Kiritimati" if datetime.datetime.now(datetime.UTC).hour >= 10 else "Pacific/Niue"
SCHEDULE = """
method: quantile
schedule:
  name: shop
  train: {cron: "0 2 * * 1", table: "history/{date}.csv"}
  score: {cron: "0 4 * * *", rows: rows.csv, keep: shop}
  evaluate: {cron: "0 5 * * 2", outcomes: table.csv, by: shop}
"""
SUNDAY, MONDAY, TUESDAY, NEXT_MONDAY = (datetime.date(2027, 1, day) for day in (3, 4, 5, 11))
OWN_SERVER = {
    "PREFECT_API_URL": "",
    "PREFECT_SERVER_API_PORT": "0",
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
}


@pytest.fixture
def shop(job, rows):
    with job.config.open("a") as config:
        config.write(SCHEDULE)
    rows(10).drop(columns="y").to_csv(job.folder / "rows.csv", index=False)
    (job.folder / "history").mkdir()
    for day in (SUNDAY, MONDAY):
        shutil.copy(job.folder / "table.csv", job.folder / f"history/{day}.csv")
    return job


@contextmanager
def serving(job, *overrides):
    """Give the running command, and its server's address."""
    arguments = ["serve", job.config, "--out", job.run, *(f"--set={each}" for each in overrides)]
    with Running("pdt", *arguments, log=job.folder / "log", env=OWN_SERVER) as served:
        url = served.until(lambda: re.search(r"UI: (\S+)\n", served.output))[1]
        yield served, url


def api(url, path, **body):
    def answer():
        response = httpx.post(f"{url}/api/{path}", json=body, timeout=60)
        return response.status_code != 503 and response  # the database is busy: ask again

    return wait_for(answer).raise_for_status().json()


def ended_runs(url):
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
    return api(url, "flow_runs/filter", flow_runs=ended, sort="START_TIME_ASC")


def run_used(job, day):
    manifest = json.loads((job.run / f"manifests/run_date={day}.json").read_text())
    return datetime.date.fromisoformat(manifest["provenance"]["run"][-10:])


def test_the_scheduler_fires_a_deployment_and_its_decisions_appear(shop):
    every_ten_seconds = "schedule.score.cron='* * * * * */10'"
    settings = ["schedule.train=null", "schedule.evaluate=null", f"schedule.timezone={ZONE}"]
    with serving(shop, every_ten_seconds, *settings, "cluster.workers=1") as (served, url):
        run = served.until(lambda: (shop.run / "manifests").exists() and ended_runs(url))[0]
        [deployment] = api(url, "deployments/filter")
        assert "<html" in httpx.get(url).text

        served.process.send_signal(signal.SIGTERM)
        served.process.wait(60)
        wait_for(lambda: not served.family(), seconds=20)

    day = (
        datetime.datetime.fromisoformat(run["expected_start_time"])
        .astimezone(ZoneInfo(ZONE))
        .date()
    )
    assert (run["name"], run["state_type"]) == (f"Score shop {day}", "COMPLETED")
    assert run["auto_scheduled"]
    assert len(pd.read_parquet(shop.run / f"decisions/run_date={day}")) == 10
    assert deployment["entrypoint"] == "pdt_flows.scheduled.score_day"
    assert deployment["schedules"][0]["schedule"]["timezone"] == ZONE
    assert "date" in deployment["parameter_openapi_schema"]["properties"]
    assert "Traceback" not in served.output


def test_past_dates_use_the_latest_good_run_of_their_time(shop, rows, services):
    def run(first, last=None, *jobs):
        run_dates(shop.config, Location.of(shop.run), [], first, last or first, jobs)

    run(SUNDAY, TUESDAY)
    assert [run_used(shop, day) for day in (SUNDAY, MONDAY, TUESDAY)] == [SUNDAY, MONDAY, MONDAY]
    assert shop.n_fits == 1  # the two runs had the same rows
    evaluation = json.loads(
        (shop.run / f"evaluations/run_date={TUESDAY}/evaluation.json").read_text()
    )
    assert (len(evaluation["by"]["run_date"]), len(evaluation["by"]["shop"])) == (3, 3)

    with pytest.raises(pdt.InputError, match=f"{NEXT_MONDAY}.csv does not exist"):
        run(NEXT_MONDAY)
    table = rows(1200)
    table.loc[table["split"] == "test", "y"] *= -1
    table.to_csv(shop.folder / f"history/{NEXT_MONDAY}.csv", index=False)
    with pytest.raises(pdt.FitError, match="worse than the best constant"):
        run(NEXT_MONDAY)
    for day in (NEXT_MONDAY, SUNDAY):
        run(day, day, "score")

    assert [run_used(shop, day) for day in (NEXT_MONDAY, SUNDAY)] == [MONDAY, SUNDAY]
    assert pd.read_parquet(shop.run / "decisions").groupby("run_date").size().tolist() == [10] * 4


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
@pytest.mark.parametrize("cron", ["0 0 * * 1", "59 23 * * mon"])
def test_a_job_is_due_on_the_local_date_of_its_cron(cron, zone):
    due = [fires_on(Cron(cron, timezone=zone), day) for day in (SUNDAY, MONDAY, TUESDAY)]

    assert due == [False, True, False]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("schedule={}", "has no schedule"),
        ("schedule.score.cron=nightly", "schedule.score.cron: Invalid"),
        ("schedule.timezone=Mars", "timezone must be like"),
        ("loss.levle=1", "did you mean level"),
        ("schedule.score=null", "nothing due"),
    ],
)
def test_mistakes_are_named_before_anything_starts(shop, override, message):
    with pytest.raises(pdt.InputError, match=message):
        run_dates(shop.config, Location.of(shop.run), [override], SUNDAY, SUNDAY)
    assert not shop.run.exists()


@pytest.mark.slow
def test_runs_wait_their_turn_and_a_restart_keeps_the_history(shop, pdt_command):
    settings = [
        "schedule.evaluate=null",
        *(f"schedule.{job}.cron=0 0 29 2 *" for job in ("train", "score")),
    ]
    with serving(shop, *settings) as (served, url):
        served.until(lambda: len(api(url, "deployments/filter")) == 2)
        ids = {each["entrypoint"][20:25]: each["id"] for each in api(url, "deployments/filter")}
        for job, day in (("train", SUNDAY), ("score", MONDAY), ("train", TUESDAY)):
            api(url, f"deployments/{ids[job]}/create_flow_run", parameters={"date": str(day)})
        second = pdt_command("serve", shop.config, "--out", shop.run, ok=False, env=OWN_SERVER)
        served.until(lambda: len(ended_runs(url)) == 3)
        runs = ended_runs(url)

        os.killpg(served.process.pid, signal.SIGINT)
        served.process.wait(60)
        wait_for(lambda: not served.family(), seconds=20)

    assert [run["state_type"] for run in runs] == ["COMPLETED", "COMPLETED", "FAILED"]
    assert all(one["end_time"] < other["start_time"] for one, other in pairwise(runs))
    assert f"Train shop {TUESDAY} failed. Error:" in served.output
    assert "Traceback" not in served.output
    assert "already being served" in second.stderr
    with serving(shop, *settings) as (served, url):
        assert len(ended_runs(url)) == 3
        served.until(lambda: not any(each["paused"] for each in api(url, "deployments/filter")))
        served.process.kill()
        wait_for(lambda: not served.family(), seconds=20)


@pytest.mark.slow
def test_a_work_pool_runs_the_deployments_of_prefect_yaml(shop, tmp_path):
    def prefect(*arguments):
        with Running("prefect", *arguments, log=tmp_path / "log", env=env, cwd=tmp_path) as command:
            assert command.process.wait(300) == 0, command.output

    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    env = {"PDT_NAME": "shop", "PDT_WORK_POOL": "pool"}
    env |= {"PDT_CONFIG": str(shop.config), "PDT_OUT": str(shop.run)}
    with prefect_server() as ready:
        url = ready().removesuffix("/api")
        prefect("work-pool", "create", "pool", "--type", "process")
        prefect("--no-prompt", "deploy", "--all")
        prefect("deployment", "run", "pdt-scheduled-score/shop", "--param", f"date={SUNDAY}")
        prefect("worker", "start", "--pool", "pool", "--run-once")

        assert len(api(url, "deployments/filter")) == 3
        assert [run["state_type"] for run in ended_runs(url)] == ["COMPLETED"]
    assert run_used(shop, SUNDAY) == SUNDAY


@pytest.mark.slow
def test_a_run_that_is_cut_off_does_not_hold_up_the_next(shop):
    def train_on(url, day):
        [deployment] = wait_for(lambda: api(url, "deployments/filter"))
        api(url, f"deployments/{deployment['id']}/create_flow_run", parameters={"date": str(day)})

    settings = ["schedule.evaluate=null", "schedule.score=null", "schedule.train.cron=0 0 29 2 *"]
    with serving(shop, *settings) as (served, url):
        train_on(url, SUNDAY)
        served.until((shop.folder / "fits.log").exists)
        os.killpg(served.process.pid, signal.SIGINT)
        served.process.wait(90)
        wait_for(lambda: not served.family(), seconds=20)

    with serving(shop, *settings) as (served, url):
        assert "RUNNING" not in [run["state_type"] for run in api(url, "flow_runs/filter")]
        train_on(url, MONDAY)
        served.until((shop.run / f"runs/run_date={MONDAY}/report.html").exists)
