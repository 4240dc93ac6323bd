"""A scheduler and workers as separate programs, with TLS, other folders and their own caches."""

import datetime
import json
import os
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import distributed
import pandas as pd
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from operating import Running, is_alive, refusing_port
from prefect import task
from prefect.settings import temporary_settings

import pdt
from pdt.models.cache import cache_folder
from pdt.storage.location import Location
from pdt_flows.config_file import read_job_settings
from pdt_flows.examples import write_example
from pdt_flows.runtime import preflight
from pdt_flows.runtime.pool import task_pool
from pdt_flows.runtime.server import prefect_server
from pdt_flows.score import score
from pdt_flows.train import train

# This path leads each process to its own working folder, as a disk that is not shared would.
UNSHARED = Location("/proc/self/cwd")


def write_certificate(path):
    """Write a key with a certificate that is its own authority."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=pdt")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@dataclass
class Cluster:
    folder: Path
    pem: Path
    scheduler: Running
    address: str

    @classmethod
    @contextmanager
    def start(cls, folder):
        pem, info = write_certificate(folder / "tls.pem"), folder / "scheduler.json"
        options = [*cls.options(pem), "--port", 0, "--scheduler-file", info]
        with Running("dask", "scheduler", *options, log=folder / "log", cwd=folder) as scheduler:
            scheduler.until(lambda: info.exists() and info.read_text().endswith("}"))
            yield cls(folder, pem, scheduler, json.loads(info.read_text())["address"])

    @staticmethod
    def options(pem):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return [*loopback, "--protocol", "tls", "--tls-ca-file", pem, "--tls-cert", pem]

    @contextmanager
    def worker(self, name, *options, **env):
        """The worker learns of the Prefect server only from its tasks."""
        home = self.folder / name
        (home / "cache").mkdir(parents=True)
        env |= {"PDT_CACHE_DIR": str(home / "cache"), "PREFECT_API_URL": "", "TMPDIR": str(home)}
        options = [self.address, *self.options(self.pem), "--nthreads", 1, "--name", name, *options]
        with Running("dask", "worker", *options, log=home / "log", env=env, cwd=home) as worker:
            worker.until(lambda: "Registered to" in worker.output)
            yield worker

    @property
    def settings(self):
        tls = f"cluster.tls={{ca_file: '{self.pem}', cert: '{self.pem}'}}"
        return [f"cluster.address={self.address}", tls]


@pytest.fixture(scope="module", autouse=True)
def _server():
    with prefect_server() as ready:
        ready()
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster.start(tmp_path_factory.mktemp("cluster")) as cluster, cluster.worker("first"):
        yield cluster


@pytest.fixture
def pool(cluster):
    with task_pool(read_job_settings(None, cluster.settings)) as pool:
        yield pool


def test_a_remote_run_equals_a_local_one_and_scores_without_the_users_files(
    cluster, job, trained_job, tmp_path
):
    train(str(job.config), str(job.run), cluster.settings)
    pd.testing.assert_frame_equal(pdt.read_decisions(job.run), pdt.read_decisions(trained_job.run))
    fitters = set((job.folder / "fits.log").read_text().split())
    assert all(f"{cluster.folder}/first" == psutil.Process(int(pid)).cwd() for pid in fitters)

    (job.folder / "model.py").write_text("raise SystemExit")
    rows = str(job.folder / "table.csv")
    assert (
        score(str(job.run), rows, str(tmp_path / "out"), overrides=cluster.settings).decided == 1200
    )


def test_storage_that_a_worker_cannot_see_is_reported(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").touch()

    with pytest.raises(pdt.PdtError, match="cannot see /proc/self/cwd;"):
        pool.check_workers(writable=UNSHARED)
    with pytest.raises(pdt.PdtError, match=r"cannot see .*rows\.csv"):
        pool.check_workers(UNSHARED / "rows.csv", writable=Location.of(tmp_path))
    assert [file.name for file in tmp_path.iterdir()] == ["rows.csv"]


def test_a_prefect_server_that_a_worker_cannot_reach_is_reported(pool):
    with (
        refusing_port() as port,
        temporary_settings({"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}),
        pytest.raises(pdt.PdtError, match="a server that all the machines can reach"),
    ):
        preflight.check_prefect(pool.client)


def test_another_version_is_reported_before_any_fit(cluster, job, tmp_path):
    metadata = tmp_path / "predictive_decisions-0.0.1.dist-info" / "METADATA"
    Location.of(metadata).write_bytes(b"Name: predictive-decisions\nVersion: 0.0.1\n")

    with (
        cluster.worker("old", "--no-nanny", PYTHONPATH=str(tmp_path)),
        pytest.raises(pdt.PdtError, match=r"predictive-decisions 0\.0\.1, not"),
    ):
        train(str(job.config), str(job.run), cluster.settings)
    assert not (job.folder / "fits.log").exists()


def test_a_gpu_that_no_worker_has_is_reported(cluster, job):
    with pytest.raises(pdt.InputError, match="no worker advertises a GPU"):
        train(str(job.config), str(job.run), [*cluster.settings, "device=cuda"])


def test_a_scheduler_that_is_away_or_distrusts_us_is_named(cluster, job, tmp_path):
    stranger = write_certificate(tmp_path / "stranger.pem")
    with refusing_port() as port:
        for settings in (
            [f"cluster.address=tcp://127.0.0.1:{port}"],
            [*cluster.settings, f"cluster.tls.cert={stranger}"],
        ):
            with pytest.raises(pdt.PdtError, match=r"127\.0\.0\.1:\d+ cannot be reached"):
                train(str(job.config), str(job.run), [*settings, "cluster.timeout=0.5"])


def test_an_unknown_cluster_class_is_named(job):
    with pytest.raises(pdt.InputError, match=r"distributed\.Nothing cannot be imported"):
        train(str(job.config), str(job.run), ["cluster.class=distributed.Nothing"])


@pytest.mark.slow
@pytest.mark.parametrize("size", ["cluster.options.n_workers=1", "cluster.adapt={maximum: 1}"])
def test_a_cluster_class_is_started_and_stopped(job, size, pdt_command):
    options = "{n_workers: 0, threads_per_worker: 1, dashboard_address: '127.0.0.1:0'}"
    settings = ["cluster.class=distributed.LocalCluster", f"cluster.options={options}", size]

    overrides = [f"--set={each}" for each in [*settings, "method=quantile"]]
    pdt_command("run", job.config, "--out", job.run, *overrides)

    assert len(pdt.read_decisions(job.run)) == 600
    assert not is_alive((job.folder / "fits.log").read_text())


@pytest.mark.slow
def test_training_goes_to_the_worker_that_advertises_a_gpu(cluster, pool):
    @task
    def where(device):
        return distributed.get_worker().name, device

    with cluster.worker("gpu", "--resources", "GPU=1"):
        places = [pool.submit_training(where).result() for _ in range(4)]

    assert places == [("gpu", "auto")] * 4


@pytest.mark.slow
def test_a_worker_compiles_the_stan_program_in_its_own_cache(cluster, tmp_path):
    config, cache = write_example("radon", tmp_path, None), cluster.folder / "first" / "cache"
    (cache / "toolchain").symlink_to(cache_folder("toolchain"))  # spare the download

    train(str(config), str(tmp_path / "run"), [*cluster.settings, "resampling.count=2"])

    assert len(list(cache.glob("programs/*/model"))) == 1
    assert (pdt.read_decisions(tmp_path / "run")["status"] == "ok").all()


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_losing_the_cluster_midway_is_a_clear_failure(job, tmp_path, lost):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster.start(tmp_path))
        worker = stack.enter_context(cluster.worker("only", "--no-nanny"))
        options = [f"--set={each}" for each in [*cluster.settings, "cluster.timeout=3"]]
        arguments = ["run", job.config, "--out", job.run, *options]
        run = stack.enter_context(Running("pdt", *arguments, log=job.folder / "log"))
        run.until((job.folder / "fits.log").exists)

        (cluster.scheduler if lost == "scheduler" else worker).process.kill()

        assert run.process.wait(200) != 0
        assert "Error: the " in run.output
        assert "Dask" in run.output.rpartition("Error:")[2]
        assert "Traceback" not in run.output


def test_the_callers_own_client_does_not_replace_the_configured_cluster(cluster):
    quiet = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with (
        distributed.Client(n_workers=0, **quiet) as own,
        task_pool(read_job_settings(None, cluster.settings)) as pool,
    ):
        assert pool.client.scheduler.address == cluster.address
        assert distributed.get_client() is own


def test_workers_that_are_paused_for_memory_fail_the_job(pool, monkeypatch):
    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume by itself
        dask_worker.status = distributed.Status[name]

    monkeypatch.setattr("pdt_flows.runtime.pool.POLL_SECONDS", 0.1)
    impatient = replace(pool, config=read_job_settings(None, ["cluster.timeout=0.5"]))
    pool.client.run(partial(set_status, "paused"))
    try:
        with pytest.raises(pdt.PdtError, match="paused for want of memory"):
            impatient.gather("Wait", [impatient.submit(task(lambda: 1))])
    finally:
        pool.client.run(partial(set_status, "running"))


@pytest.mark.slow
def test_losing_the_only_gpu_worker_fails_the_job(cluster, pool):
    impatient = replace(pool, config=read_job_settings(None, ["cluster.timeout=0.5"]))
    with cluster.worker("lost gpu", "--resources", "GPU=1"):
        future = impatient.submit_training(task(lambda device: time.sleep(600)))

    with pytest.raises(pdt.PdtError, match="no worker with a GPU"):
        impatient.gather("Train", [future])


@pytest.mark.slow
def test_a_local_gpu_worker_that_dies_comes_back_as_one(tmp_path, monkeypatch):
    @task
    def die_once(device):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return device

    monkeypatch.setattr("pdt_flows.runtime.cluster._has_gpu", lambda: True)
    with task_pool(read_job_settings(None, ["cluster.workers=2"])) as pool:
        assert pool.gather("Train", [pool.submit_training(die_once)]) == ["auto"]
