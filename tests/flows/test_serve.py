import datetime
import json
import os
import shutil
import signal
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest
from operating import Running, api_of, free_port, listens, signed_in, wait_for
from prefect.client.orchestration import get_client
from prefect.schedules import Cron

import pdt
from pdt.storage.location import Location
from pdt_flows.deployments import check_is_ours, deployed, run_late
from pdt_flows.scheduled import score_day
from pdt_flows.serve import run_dates
from pdt_flows.timetables import fires_on, missed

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


def started(job, *overrides, env=OWN_SERVER):
    arguments = ["serve", job.config, "--out", job.run, *(f"--set={each}" for each in overrides)]
    return Running("pdt", *arguments, log=job.folder / "log", env=env)


@contextmanager
def serving(job, *overrides):
    """Give the running command, and its server's API."""
    with started(job, *overrides) as served:
        yield served, api_of(served)


@pytest.fixture(scope="module")
def users_server(tmp_path_factory):
    """Give the API of a server that the user started, and the settings that lead to it."""
    home, port = tmp_path_factory.mktemp("prefect"), free_port()
    url, login = f"http://127.0.0.1:{port}", "owner:hush-hush"
    env = {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": login}
    env |= {"PREFECT_API_URL": f"{url}/api", "PREFECT_API_AUTH_STRING": login}
    arguments = ["server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    with Running("prefect", *arguments, log=home / "log", env=env) as server:
        server.until(lambda: listens(port))
        yield signed_in(url, login), OWN_SERVER | env


def ended_runs(api, **filters):
    ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
    return api("flow_runs/filter", flow_runs=ended, sort="START_TIME_ASC", **filters)


def run_used(job, day):
    manifest = json.loads((job.run / f"manifests/run_date={day}.json").read_text())
    return datetime.date.fromisoformat(manifest["provenance"]["run"][-10:])


def test_the_scheduler_fires_a_deployment_and_its_decisions_appear(shop):
    every_ten_seconds = "schedule.score.cron='* * * * * */10'"
    settings = ["schedule.train=null", "schedule.evaluate=null", f"schedule.timezone={ZONE}"]
    with serving(shop, every_ten_seconds, *settings, "cluster.workers=1") as (served, api):
        run = served.until(lambda: (shop.run / "manifests").exists() and ended_runs(api))[0]
        [deployment] = api("deployments/filter")
        assert "<html" in httpx.get(api.url).text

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
    ("done", "deployed_on", "hour", "days"),
    [
        ([2, 3], 1, 9, [4, 5, 6]),
        ([3], None, 3, [4, 5]),  # tonight's is still to come
        ([3, 9], None, 9, [4, 5, 6]),  # a date that was run ahead of time hides none
        ([6], 1, 9, []),
        ([], 3, 9, [4, 5, 6]),
        ([], None, 9, []),
    ],
)
def test_the_nights_since_the_last_result_were_missed(done, deployed_on, hour, days):
    def at(day, hour):
        return datetime.datetime(2027, 1, day, hour, tzinfo=ZoneInfo("Pacific/Kiritimati"))

    nightly = Cron("0 4,5 * * *", timezone="Pacific/Kiritimati")
    dates, created = [at(day, 0).date() for day in done], deployed_on and at(deployed_on, 12)

    found = missed(nightly, dates, created, at(6, hour).astimezone(datetime.UTC))

    assert found == [at(day, 4) for day in days]


def test_a_missed_date_is_queued_once(services):
    deployment = score_day.to_deployment("late", parameters={"config": "/c", "out": "/o"}).apply()
    due = datetime.datetime(2020, 1, 1, 4, tzinfo=ZoneInfo("Pacific/Kiritimati"))

    for _ in range(2):
        run_late(deployment, due)

    with get_client(sync_client=True) as client:
        runs = [run for run in client.read_flow_runs() if run.deployment_id == deployment]
    assert [run.expected_start_time for run in runs] == [due]


def test_a_name_belongs_to_the_job_that_was_deployed_under_it(services, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "north")
    north, link, south = (
        {"config": f"{tmp_path}/{name}/orders/config.yaml", "out": f"{tmp_path}/{name}/out"}
        for name in ("north", "link", "south")
    )
    moved = north | {"out": south["out"]}
    score_day.to_deployment("orders", parameters=north).apply()
    [running] = deployed("orders").values()
    stopped = running.model_copy(update={"paused": True})

    for deployment, job in ((running, north), (running, link), (stopped, moved)):
        check_is_ours(deployment, job)
    for deployment, job in ((running, south), (stopped, south), (running, moved)):
        with pytest.raises(pdt.InputError, match=r"taken .*north/orders.*schedule\.name"):
            check_is_ours(deployment, job)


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
    with serving(shop, *settings) as (served, api):
        served.until(lambda: len(api("deployments/filter")) == 2)
        ids = {each["entrypoint"][20:25]: each["id"] for each in api("deployments/filter")}
        for job, day in (("train", SUNDAY), ("score", MONDAY), ("train", TUESDAY)):
            api(f"deployments/{ids[job]}/create_flow_run", parameters={"date": str(day)})
        second = pdt_command("serve", shop.config, "--out", shop.run, ok=False, env=OWN_SERVER)
        served.until(lambda: len(ended_runs(api)) == 3)
        beside = ["--date", SUNDAY, "--job", "score"]
        pdt_command("serve", shop.config, "--out", shop.run, *beside, env=OWN_SERVER)
        runs = ended_runs(api)

        os.killpg(served.process.pid, signal.SIGINT)
        served.process.wait(60)
        wait_for(lambda: not served.family(), seconds=20)

    assert [run["state_type"] for run in runs] == ["COMPLETED", "COMPLETED", "FAILED"]
    assert all(one["end_time"] < other["start_time"] for one, other in pairwise(runs))
    assert f"Train shop {TUESDAY} failed. Error:" in served.output
    assert "Traceback" not in served.output
    assert run_used(shop, SUNDAY) == SUNDAY
    assert "already being served" in second.stderr
    with serving(shop, *settings) as (served, api):
        assert len(ended_runs(api)) == 3
        served.until(lambda: not any(each["paused"] for each in api("deployments/filter")))
        served.process.kill()
        wait_for(lambda: not served.family(), seconds=20)


@pytest.mark.slow
def test_a_work_pool_runs_the_deployments_of_prefect_yaml(shop, tmp_path, users_server):
    def prefect(*arguments):
        with Running("prefect", *arguments, log=tmp_path / "log", env=env, cwd=tmp_path) as command:
            assert command.process.wait(300) == 0, command.output

    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    api, env = users_server
    env = env | {"PDT_NAME": "pooled", "PDT_WORK_POOL": "pool"}
    env |= {"PDT_CONFIG": str(shop.config), "PDT_OUT": str(shop.run)}
    prefect("work-pool", "create", "pool", "--type", "process")
    prefect("--no-prompt", "deploy", "--all")
    prefect("deployment", "run", "pdt-scheduled-score/pooled", "--param", f"date={SUNDAY}")
    prefect("worker", "start", "--pool", "pool", "--run-once")

    pooled = {"name": {"any_": ["pooled"]}}
    assert len(api("deployments/filter", deployments=pooled)) == 3
    assert [run["state_type"] for run in ended_runs(api, deployments=pooled)] == ["COMPLETED"]
    assert run_used(shop, SUNDAY) == SUNDAY


@pytest.mark.slow
def test_a_users_server_serves_one_job_of_a_name_which_makes_up_for_missed_nights(
    shop, tmp_path, users_server, pdt_command
):
    api, env = users_server
    # It is just past midday in this zone, so the date does not change during the test.
    zone = f"Etc/GMT{datetime.datetime.now(datetime.UTC).hour - 13:+}"
    days = [datetime.datetime.now(ZoneInfo(zone)).date() - datetime.timedelta(n) for n in range(4)]
    settings = ["schedule.train=null", "schedule.evaluate=null", f"schedule.timezone={zone}"]
    south = shutil.copytree(shop.folder, tmp_path / "south")
    north = ["serve", shop.config, "--out", shop.run, *(f"--set={each}" for each in settings)]
    wrong = env | {"PREFECT_API_AUTH_STRING": "owner:guess"}
    assert "check PREFECT_API_AUTH_STRING" in pdt_command(*north, ok=False, env=wrong).stderr
    pdt_command(*north, "--date", days[3], env=env)

    with started(shop, *settings, env=env) as served:
        served.until((shop.run / f"manifests/run_date={days[0]}.json").exists)
        second = pdt_command("serve", south / "config.yaml", "--out", south, ok=False, env=env)
    assert f"Missed {days[2]}, {days[1]}, {days[0]}." in served.output
    assert f"by the job of {shop.config}" in second.stderr
    with started(shop, *settings, env=env) as served:  # the first was killed, so it never paused
        served.until(lambda: "Waiting for scheduled runs" in served.output)

    assert "Missed" not in served.output
    scored = set(pdt.read_decisions(shop.run)["run_date"].astype(str))
    assert scored == {str(days[3]), str(days[0])}
    [deployment] = api("deployments/filter", deployments={"name": {"any_": ["shop"]}})
    assert deployment["parameters"]["config"] == str(shop.config)
    reported = {"name": {"like_": "Decide"}}  # by Dask's workers, which had the login too
    assert api(
        "task_runs/filter", task_runs=reported, deployments={"id": {"any_": [deployment["id"]]}}
    )


@pytest.mark.slow
def test_a_run_that_is_cut_off_does_not_hold_up_the_next(shop):
    def train_on(api, day):
        [deployment] = wait_for(lambda: api("deployments/filter"))
        api(f"deployments/{deployment['id']}/create_flow_run", parameters={"date": str(day)})

    settings = ["schedule.evaluate=null", "schedule.score=null", "schedule.train.cron=0 0 29 2 *"]
    with serving(shop, *settings) as (served, api):
        train_on(api, SUNDAY)
        served.until((shop.folder / "fits.log").exists)
        os.killpg(served.process.pid, signal.SIGINT)
        served.process.wait(90)
        wait_for(lambda: not served.family(), seconds=20)

    with serving(shop, *settings) as (served, api):
        assert "RUNNING" not in [run["state_type"] for run in api("flow_runs/filter")]
        train_on(api, MONDAY)
        served.until((shop.run / f"runs/run_date={MONDAY}/report.html").exists)
