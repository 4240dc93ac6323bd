"""The Dask cluster: a local one on loopback, a running one, or one of a named class."""

import logging
import multiprocessing
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import dask
import distributed
from dask.system import CPU_COUNT

from pdt.errors import InputError
from pdt_flows.config import JobConfig, Tls
from pdt_flows.runtime.janitor import cleaned_up, environment
from pdt_flows.runtime.named_cluster import named_cluster
from pdt_flows.runtime.security import check_secrets_stay_here, new_credentials, without_http
from pdt_flows.runtime.tuning import MAY_START_PROCESSES, ONE_THREAD

GPU = "GPU"
START_SECONDS = 120

Connection = tuple[Any, dict[str, Any]]  # a cluster or an address, and a client's options

_started: ContextVar[Connection | None] = ContextVar("started cluster", default=None)


@contextmanager
def dask_cluster(config: JobConfig, preload: Sequence[str] = ()) -> Iterator[Connection]:
    """Give the way to the cluster. Within another such block, it is that cluster.

    So a command can start its cluster while the Prefect server, which the flow needs, is starting.
    Local workers spend that time on importing ``preload``.
    """
    if (outer := _started.get()) is not None:
        yield outer
        return
    settings = config.cluster
    with ExitStack() as stack:
        client: dict[str, Any] = {"timeout": settings.timeout, "set_as_default": False}
        if settings.tls is not None:
            client["security"] = _security(settings.tls, config.folder)
        if settings.address is not None:
            check_secrets_stay_here([settings.address])
            # A lost connection is reported as one message, not as Dask's tracebacks.
            stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
            connection: Connection = settings.address, client
        else:
            start = named_cluster(config) if settings.kind else _local_cluster(config, preload)
            connection = stack.enter_context(start), client
        stack.callback(_started.reset, _started.set(connection))
        yield connection


@contextmanager
def _local_cluster(config: JobConfig, preload: Sequence[str]) -> Iterator[Any]:
    n_workers, with_gpu = config.cluster.workers or CPU_COUNT, config.device != "cpu" and _has_gpu()
    # Workers fork from one process that has done their imports, which saves time and memory.
    settings: dict[str, Any] = {
        "distributed.worker.multiprocessing-method": "forkserver",
        "distributed.scheduler.worker-ttl": None,  # a fit may hold the interpreter for minutes
        # With no dashboard, Dask's watch on itself only takes time from the workers.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "5s",
    }
    with (
        cleaned_up() as scratch,
        environment({**ONE_THREAD, "TMPDIR": str(scratch)}),
        dask.config.set(settings | MAY_START_PROCESSES | without_http()),
    ):
        distributed.utils.get_mp_context()  # sets its own preload, once; ours must come later
        multiprocessing.set_forkserver_preload([*preload, "pdt_flows.runtime.worker"])
        cluster: Any = distributed.LocalCluster(
            n_workers=n_workers - with_gpu,
            threads_per_worker=1,
            host="127.0.0.1",
            security=new_credentials(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,  # a share for each would stall the one worker that trains
            local_directory=str(scratch),
            silence_logs=logging.CRITICAL,
        )
        try:
            if with_gpu:
                _add_gpu_worker(cluster, n_workers)
            yield cluster
        finally:
            cluster.close()


def _has_gpu() -> bool:
    if shutil.which("nvidia-smi") is None:  # spare most machines the import of torch
        return False
    import torch

    return torch.cuda.is_available()


def _add_gpu_worker(cluster: Any, n_workers: int) -> None:
    """A resource that a worker starts with, unlike one set later, is there after a restart."""
    options = {**cluster.new_spec["options"], "resources": {GPU: 1}}
    cluster.worker_spec["gpu"] = {**cluster.new_spec, "options": options}
    cluster.scale(n_workers)
    cluster.wait_for_workers(n_workers, timeout=START_SECONDS)


def _security(tls: Tls, folder: Path) -> Any:
    paths = {key: str(folder / Path(name).expanduser()) for key, name in tls if name}
    for key, path in paths.items():
        if not Path(path).is_file():
            raise InputError(f"cluster.tls.{key}: {path} does not exist")
    return distributed.Security(
        tls_ca_file=paths["ca_file"],
        tls_client_cert=paths["cert"],
        tls_client_key=paths.get("key"),
        require_encryption=True,
    )
