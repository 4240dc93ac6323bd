"""What we listen on lets in only its owner, and secrets stay off unencrypted networks."""

import os
import stat
from contextlib import ExitStack
from unittest import mock

import distributed
import httpx
import psutil
import pytest
from prefect import task
from prefect.client.orchestration import get_client
from prefect.settings import temporary_settings
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import pdt
from pdt.storage.location import Location
from pdt_flows.config_file import read_job_settings
from pdt_flows.policy import job_flow
from pdt_flows.runtime import security
from pdt_flows.runtime.cluster import dask_cluster
from pdt_flows.runtime.own_server import own_server
from pdt_flows.runtime.pool import task_pool
from pdt_flows.runtime.server import prefect_server

SOCKETS = [
    *("events/in", "events/out", "logs/out"),
    *("task_runs/subscriptions/scheduled", "work_pools/any/workers/connect"),
]
NO_LOGIN = {"PREFECT_API_AUTH_STRING": None}


@pytest.fixture(autouse=True)
def _no_storage_keys():
    with mock.patch.dict(os.environ, {name: "" for name in os.environ if "PDT_KEYS" in name}):
        yield


@pytest.fixture(scope="module")
def url():
    with prefect_server() as ready:
        yield ready()


@pytest.fixture
def owner(url):
    return tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))


def test_the_server_answers_only_its_owner_from_its_own_origin(url, owner):
    def status(auth, origin=None):
        headers = {"Origin": origin} if origin else {}
        return httpx.post(f"{url}/deployments/filter", auth=auth, headers=headers).status_code

    assert [status(auth) for auth in (None, ("pdt", "guess"), owner)] == [401, 401, 200]
    origins = ["https://example.org", "null", "http://127.0.0.1:1", url.removesuffix("/api")]
    assert [status(owner, origin) for origin in origins] == [403, 403, 403, 200]
    asked = {"Origin": "https://example.org", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in httpx.options(url, headers=asked).headers
    for process in psutil.Process().children(recursive=True):
        assert process.status() == "zombie" or owner[1] not in " ".join(process.cmdline())


@pytest.mark.parametrize("path", SOCKETS)
def test_websockets_need_the_login_and_the_origin_too(url, path):
    address = f"ws{url.removeprefix('http')}/{path}"
    with connect(address, subprotocols=["prefect"], proxy=None) as socket:
        socket.send('{"type": "auth", "token": "pdt:guess"}')
        with pytest.raises(ConnectionClosed, match="policy violation"):
            socket.recv(30)
    for options in ({}, {"subprotocols": ["prefect"], "origin": "https://example.org"}):
        with pytest.raises(InvalidStatus, match="403"):
            connect(address, proxy=None, **options).close()


def test_a_lasting_servers_files_are_its_owners_even_if_they_were_not(tmp_path):
    (tmp_path / "prefect.db").touch(0o644)
    tmp_path.chmod(0o755)

    with own_server(tmp_path) as server:
        private = [tmp_path, server.log.parent, server.database, tmp_path / "login"]
        private.append(tmp_path / "open.html")
        assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in private] == [0] * 5
        assert (tmp_path / "login").read_text() == server.login

    assert not (tmp_path / "login").exists()


def test_prefect_stores_a_flows_arguments_without_their_secrets(url):
    uri = "abfss://box@account.dfs.core.windows.net/rows"
    given = {"out": f"{uri}?sv=1&sig=hush", "overrides": [f"data.path={uri}?sig=hush"]}

    @job_flow("echo", "Echo")
    def echo(out, overrides):
        return {"out": out, "overrides": overrides}

    state = echo(**given, return_state=True)

    assert state.result() == given
    with get_client(sync_client=True) as client:
        stored = client.read_flow_run(state.state_details.flow_run_id).parameters
    assert stored == {"out": uri, "overrides": [f"data.path={uri}"]}


def listening_ports():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = (each for x in processes if x.status() != "zombie" for each in x.net_connections())
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


@pytest.mark.parametrize(
    "settings",
    [
        ["cluster.workers=1"],
        pytest.param(
            ["cluster.class=distributed.LocalCluster", "cluster.options.n_workers=1"],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_cluster_that_we_start_has_only_ports_that_ask_for_its_key(settings):
    before = listening_ports()
    with (
        dask_cluster(read_job_settings(None, settings)) as (cluster, options),
        distributed.Client(cluster, **options) as ours,
    ):
        [(worker, about)] = ours.scheduler_info()["workers"].items()
        addresses = {cluster.scheduler_address, worker, about["nanny"]}
        assert {f"tls://{ip}:{port}" for ip, port in listening_ports() - before} == addresses
        assert ours.submit(abs, -1).result() == 1
        stranger = security.new_credentials()
        stranger.tls_ca_file = cluster.security.tls_ca_file  # it trusts us, but we do not trust it
        for scheme, key in (("tcp", None), ("tls", stranger)):
            address = cluster.scheduler_address.replace("tls", scheme)
            with pytest.raises(OSError, match=r"Timed out|closed"):
                distributed.Client(address, security=key, timeout=0.3, set_as_default=False)


@pytest.mark.parametrize(
    "settings",
    [
        {"PREFECT_API_KEY": "hush"},
        {"PREFECT_API_AUTH_STRING": "me:hush"},
        {"PREFECT_API_URL": "http://me:hush@127.0.0.1:1/api"},
        {"PREFECT_CLIENT_CUSTOM_HEADERS": {"Token": "hush"}},
        {"PREFECT_SERVER_DATABASE_CONNECTION_URL": "postgresql+asyncpg://me:hush@127.0.0.1/db"},
    ],
)
def test_prefects_secrets_go_only_over_tls_or_within_this_machine(settings):
    elsewhere = "192.0.2.1:8786"  # an address for documents, which is only compared
    with temporary_settings(NO_LOGIN):
        security.check_secrets_stay_here([f"tcp://{elsewhere}"])
        with temporary_settings(settings):
            here = ["tcp://127.0.0.2:1", "localhost:1", "tcp://[::1]:1"]
            security.check_secrets_stay_here([*here, f"tls://{elsewhere}"])
            for address in (elsewhere, f"tcp://{elsewhere}", f"ws://{elsewhere}"):
                with pytest.raises(pdt.PdtError, match="not encrypted"):
                    security.check_secrets_stay_here([address])


def test_a_plain_cluster_gets_secrets_only_while_it_is_all_on_this_machine(url, monkeypatch):
    def elsewhere(address):
        monkeypatch.setattr(security, "_is_here", lambda other: other != address)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(protocol="tcp", **local))
        config = read_job_settings(None, [f"cluster.address={cluster.scheduler_address}"])
        pool = stack.enter_context(task_pool(config))
        future = pool.submit(task(lambda: 1))
        assert future.result(60) == 1
        assert "127.0.0.1" in cluster.scheduler.tasks[future.wrapped_future.key].host_restrictions

        elsewhere(cluster.workers[0].address)
        with temporary_settings(NO_LOGIN):
            pool.device()
            rows = Location.of("s3://name:hush@bucket/rows")
            with pytest.raises(pdt.PdtError, match=f"{cluster.workers[0].address} is on another"):
                pool.submit(task(lambda rows: 1), rows)

    elsewhere(config.cluster.address)
    with pytest.raises(pdt.PdtError, match=r"cluster\.tls"), dask_cluster(config):
        pass
