import os
import resource
import shutil
import signal
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from operating import Running, is_alive, refusing_port, wait_for

import pdt
from pdt.storage.location import Location
from pdt.storage.publishing import Output
from pdt.tables import shards
from pdt_flows.score import score
from pdt_flows.train import train

pytestmark = pytest.mark.usefixtures("services")

# The quick model, with faults that are armed by files beside it.
FAULTS = """
import signal, subprocess, sys, time


def start_a_child():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    (HERE / "child").write_text(str(child.pid))


def fires_once(name):
    try:
        (HERE / name).unlink()
    except FileNotFoundError:
        return False
    return True


class Line(Line):
    def fit(self, rows, seed):
        is_main_fit = len(rows) == 600
        if is_main_fit and fires_once("die"):
            start_a_child()
            os.kill(os.getpid(), signal.SIGKILL)
        if is_main_fit and fires_once("hang"):
            start_a_child()
            time.sleep(600)
        return super().fit(rows, seed)

    def predict(self, posterior, rows, rng):
        if (rows["x"] == 77).any() and (fires_once("fail") or (HERE / "always").exists()):
            raise RuntimeError("bad shard")
        if (rows["x"] == 77).any() and fires_once("remove"):
            Path((HERE / "victim").read_text()).unlink()
        if (rows["x"] == 77).any() and (HERE / "always-die").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return super().predict(posterior, rows, rng)
"""
HUNG_STAN = """
data { int N; }
transformed data { real spin = 0; while (spin >= 0) spin = normal_rng(0, 1) ^ 2; }
parameters { real mu; }
model { mu ~ normal(spin, 1); }
"""


def with_faults(job):
    with (job.folder / "model.py").open("a") as code:
        code.write(FAULTS)
    return job


@pytest.fixture(scope="module")
def faulty_run(services, trained_job, tmp_path_factory):
    job = with_faults(type(trained_job).write(tmp_path_factory.mktemp("faulty")))
    train(str(job.config), str(job.run), ["method=quantile"])
    return job


@pytest.fixture
def four_files(rows, tmp_path, monkeypatch):
    """A shard for each file. The third has the row that the faults wait for."""
    monkeypatch.setattr(shards, "FILE_OVERHEAD_ROWS", 10**6)
    table = rows(40)[["id", "x"]]
    table.loc[25, "x"] = 77
    (tmp_path / "rows").mkdir()
    for i in range(4):
        table[10 * i : 10 * i + 10].to_parquet(tmp_path / "rows" / f"{i}.parquet", index=False)
    return tmp_path / "rows"


@pytest.fixture
def arm(faulty_run):
    yield lambda name: (faulty_run.folder / name).touch()
    for name in ("always", "always-die"):
        (faulty_run.folder / name).unlink(missing_ok=True)


def assert_same(run, other):
    pd.testing.assert_frame_equal(pdt.read_decisions(run), pdt.read_decisions(other))


def hanging_run(job, env=None):
    (with_faults(job).folder / "hang").touch()
    arguments = ["run", job.config, "--out", job.run, "--set", "cluster.workers=2"]
    return Running("pdt", *arguments, log=job.folder / "log", env=env)


def test_a_shard_that_fails_once_is_retried(faulty_run, four_files, arm, tmp_path):
    arm("fail")

    manifest = score(str(faulty_run.run), str(four_files), str(tmp_path / "out"))

    assert not (faulty_run.folder / "fail").exists()
    assert (manifest.decided, manifest.reused_shards) == (40, 0)


def test_a_shard_that_always_fails_is_named_and_the_others_are_kept(
    faulty_run, four_files, arm, tmp_path
):
    arguments = str(faulty_run.run), str(four_files), str(tmp_path / "out")
    arm("always")
    with pytest.raises(pdt.InputError, match=r"2\.parquet.*bad shard"):
        score(*arguments)
    assert not (tmp_path / "out" / "decisions").exists()

    (faulty_run.folder / "always").unlink()
    manifest = score(*arguments)

    assert manifest.decided == 40
    assert manifest.reused_shards >= 1


def test_a_file_that_goes_midway_fails_the_flow_and_keeps_the_last_result(
    faulty_run, four_files, arm, tmp_path
):
    arguments = str(faulty_run.run), str(four_files), str(tmp_path / "out")
    Output(Location.of(tmp_path / "out")).publish({"manifest.json": b"the last result"})
    (faulty_run.folder / "victim").write_text(str(four_files / "0.parquet"))
    arm("remove")

    with pytest.raises(pdt.InputError, match=r"0\.parquet was removed while"):
        score(*arguments)

    assert (tmp_path / "out" / "manifest.json").read_text() == "the last result"


def test_a_date_scored_again_in_fewer_shards_has_each_id_once(faulty_run, four_files, tmp_path):
    arguments = str(faulty_run.run), str(four_files), str(tmp_path / "out")
    for day in (1, 2):
        score(*arguments, date(2027, 1, day))
    for name in ("0.parquet", "1.parquet"):
        (four_files / name).unlink()

    score(*arguments, date(2027, 1, 2))

    table = pd.read_parquet(tmp_path / "out" / "decisions")
    assert table.groupby("run_date")["id"].agg(["size", "nunique"]).to_numpy().tolist() == [
        [40, 40],
        [20, 20],
    ]


def test_a_killed_workers_task_is_redone_and_its_child_ends(job, faulty_run):
    (with_faults(job).folder / "die").touch()

    train(str(job.config), str(job.run), ["method=quantile"])

    assert_same(job.run, faulty_run.run)
    wait_for(lambda: not is_alive((job.folder / "child").read_text()), seconds=10)


@pytest.mark.slow
def test_a_task_that_kills_every_worker_fails_the_run(faulty_run, four_files, arm, tmp_path):
    arm("always-die")

    with pytest.raises(pdt.PdtError, match="is memory short"):
        score(str(faulty_run.run), str(four_files), str(tmp_path / "out"))


def test_a_killed_job_leaves_no_process_and_resumes(job, trained_job):
    with hanging_run(job) as running:
        running.until(lambda: len(list(job.run.glob(".pdt/work/fits/*/saved.json"))) == 2)
        running.until((job.folder / "child").exists)
        with pytest.raises(pdt.PdtError, match="another run is writing"):
            train(str(job.config), str(job.run))

        running.process.kill()
        wait_for(lambda: not running.family(), seconds=20)

    train(str(job.config), str(job.run))
    assert job.n_fits == 3
    assert_same(job.run, trained_job.run)


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_ctrl_c_ends_everything_and_keeps_the_last_result(job, trained_job, stop):
    shutil.copytree(trained_job.run, job.run, symlinks=True)
    with hanging_run(job, env={"PREFECT_API_URL": ""}) as running:
        running.until((job.folder / "child").exists)

        os.killpg(running.process.pid, stop)

        assert running.process.wait(60) != 0
        wait_for(lambda: not running.family(), seconds=20)
    assert "Traceback" not in running.output
    assert_same(job.run, trained_job.run)


@pytest.mark.slow
def test_a_full_disk_is_a_clear_failure(job, trained_job, pdt_command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    shutil.copytree(trained_job.run, job.run, symlinks=True)
    arguments = ["run", job.config, "--out", job.run, "--set", "loss.level=0.3"]

    done = pdt_command(*arguments, ok=False, preexec_fn=limit_files)

    assert "File too large" in done.stderr
    assert_same(job.run, trained_job.run)


def test_an_unreachable_prefect_server_is_named(job, pdt_command):
    with refusing_port() as port:
        server = {"PREFECT_API_URL": f"http://me:hush@127.0.0.1:{port}/api"}
        done = pdt_command("run", job.config, "--out", job.run, ok=False, env=server)

    assert f"127.0.0.1:{port}/api does not answer" in done.stderr
    assert "hush" not in done.stderr


def test_a_prefect_server_that_wants_a_login_is_named(job, pdt_command):
    class Guarded(BaseHTTPRequestHandler):
        def answer(self):
            self.send_response(200 if self.path.endswith("health") else 401)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST = answer  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Guarded) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"PREFECT_API_URL": f"http://127.0.0.1:{server.server_port}/api"}
        done = pdt_command("run", job.config, "--out", job.run, ok=False, env=env)
        server.shutdown()

    assert "401 Unauthorized; check PREFECT_API_AUTH_STRING" in done.stderr


def test_a_commands_own_server_is_not_reached_through_a_proxy(trained_job, tmp_path, pdt_command):
    arguments = [trained_job.run, trained_job.folder / "table.csv", "--set", "cluster.workers=1"]
    with refusing_port() as port:
        env = {"PREFECT_API_URL": "", "no_proxy": "", "NO_PROXY": ""}
        env["http_proxy"] = f"http://127.0.0.1:{port}"
        done = pdt_command("score", *arguments, "--out", tmp_path, env=env)

    assert "Decided 1,200" in done.stdout


@pytest.mark.parametrize(("fault", "started"), [(None, False), ("fail", True)])
def test_a_small_job_starts_no_server_unless_it_has_to_try_again(
    fault, started, faulty_run, four_files, arm, tmp_path, pdt_command
):
    arguments = faulty_run.run, four_files
    if fault:
        arm(fault)

    done = pdt_command("score", *arguments, "--out", tmp_path / "here", env={"PREFECT_API_URL": ""})

    assert ("Start Prefect" in done.stderr) == started
    assert len(pdt.read_decisions(tmp_path / "here")) == 40


@pytest.mark.slow
def test_a_prefect_server_that_dies_midway_is_a_clear_failure(job):
    arguments = ["run", job.config, "--out", job.run]
    with Running("pdt", *arguments, log=job.folder / "log", env={"PREFECT_API_URL": ""}) as running:
        running.until((job.folder / "fits.log").exists)

        [server] = [
            p for p in running.family() if "pdt_flows.runtime.server_process" in p.cmdline()
        ]
        server.kill()

        assert running.process.wait(300) != 0
        wait_for(lambda: not running.family(), seconds=20)
    assert "the Prefect server stopped answering" in running.output
    assert "Traceback" not in running.output


@pytest.mark.slow
def test_a_hung_stan_fit_is_ended(job):
    (job.folder / "hung.stan").write_text(HUNG_STAN)
    (job.folder / "predict.py").write_text("def predict(posterior, inputs, rng): ...")
    model = "model={stan: hung.stan, predict: 'predict.py:predict', inputs: {N: {count: rows}}}"
    arguments = [
        "run",
        job.config,
        "--out",
        job.run,
        "--set",
        model,
        "--set",
        "inference.timeout=2",
    ]

    with Running("pdt", *arguments, log=job.folder / "log") as running:
        assert running.process.wait(400) != 0
        wait_for(lambda: not running.family(), seconds=20)
    assert "did not finish within 2 s" in running.output
