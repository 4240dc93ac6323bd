"""The Dask cluster: a local one on loopback, a running one, or one of a named class."""

import logging
import multiprocessing
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import dask
import distributed
from dask.system import CPU_COUNT
from prefect.utilities.importtools import from_qualified_name

from pdt.errors import InputError, PdtError
from pdt_flows.config import JobConfig
from pdt_flows.janitor import cleaned_up, environment
from pdt_flows.tuning import ONE_THREAD

GPU = "GPU"

_started: ContextVar[dict[str, Any] | None] = ContextVar("started cluster", default=None)


@contextmanager
def dask_cluster(config: JobConfig) -> Iterator[dict[str, Any]]:
    """Give the arguments of a ``DaskTaskRunner``. Within another such block, it is that cluster.

    So a command can start its cluster while the Prefect server, which the flow needs, is starting.
    """
    if (outer := _started.get()) is not None:
        yield outer
        return
    settings = config.cluster
    with ExitStack() as stack:
        client: dict[str, Any] = {"timeout": settings.timeout}
        if settings.tls is not None:
            client["security"] = _security(config)
        if settings.address is not None:
            # A lost connection is reported as one message, not as Dask's tracebacks.
            stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
            arguments = {"address": settings.address, "client_kwargs": client}
        else:
            start = _named_cluster(config) if settings.kind else _local_cluster(config)
            arguments = {"cluster": stack.enter_context(start), "client_kwargs": client}
        stack.callback(_started.reset, _started.set(arguments))
        yield arguments


@contextmanager
def _local_cluster(config: JobConfig) -> Iterator[Any]:
    # Workers fork from one process that has done their imports, which saves time and memory.
    settings = {
        "distributed.worker.multiprocessing-method": "forkserver",
        "distributed.worker.daemon": False,  # a user's model may start processes, as PyMC does
        "distributed.nanny.pre-spawn-environ": {"PYTHONHASHSEED": 0},
        "distributed.worker.profile.enabled": False,
    }
    with (
        cleaned_up() as scratch,
        environment({**ONE_THREAD, "TMPDIR": str(scratch)}),
        dask.config.set(settings),
    ):
        distributed.utils.get_mp_context()
        multiprocessing.set_forkserver_preload(["pdt_flows.worker"])
        cluster: Any = distributed.LocalCluster(
            n_workers=config.cluster.workers or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=0,  # a share for each would stall the one worker that trains
            local_directory=str(scratch),
            silence_logs=logging.CRITICAL,
        )
        try:
            if config.device != "cpu" and _has_gpu():
                _advertise_gpu(cluster)
            yield cluster
        finally:
            cluster.close()


def _has_gpu() -> bool:
    if shutil.which("nvidia-smi") is None:  # spare most machines the import of torch
        return False
    import torch

    return torch.cuda.is_available()


def _advertise_gpu(cluster: Any) -> None:
    async def advertise(dask_worker: Any) -> None:
        await dask_worker.set_resources(**{GPU: 1})

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(advertise, workers=[min(client.nthreads())])


@contextmanager
def _named_cluster(config: JobConfig) -> Iterator[Any]:
    name = config.cluster.kind or ""
    try:
        kind = from_qualified_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cluster.class: {name} cannot be imported: {error}") from None
    with cleaned_up():
        try:
            cluster = kind(**config.cluster.options)
        except Exception as error:
            raise PdtError(f"cluster.class: {name} did not start: {error}") from error
        with cluster:
            if config.cluster.adapt is not None:
                cluster.adapt(**config.cluster.adapt.model_dump())
            yield cluster


def _security(config: JobConfig) -> Any:
    files = config.cluster.tls.model_dump() if config.cluster.tls else {}
    paths = {
        key: str(config.folder / Path(name).expanduser()) for key, name in files.items() if name
    }
    for key, path in paths.items():
        if not Path(path).is_file():
            raise InputError(f"cluster.tls.{key}: {path} does not exist")
    return distributed.Security(
        tls_ca_file=paths["ca_file"],
        tls_client_cert=paths["cert"],
        tls_client_key=paths.get("key"),
        require_encryption=True,
    )
