"""Everything that a command needs around a flow: a Prefect server and a Dask cluster."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pdt_flows.config import JobConfig
from pdt_flows.progress import stage
from pdt_flows.server import prefect_server


@contextmanager
def session(config: JobConfig) -> Iterator[None]:
    """Start both side by side, where they are not running already, and stop them afterwards."""
    with ExitStack() as stack:
        with stage("Start Prefect and Dask"), _uncollected():
            ready = stack.enter_context(prefect_server())
            from pdt_flows.cluster import dask_cluster

            stack.enter_context(dask_cluster(config))
            ready()
        yield


@contextmanager
def _uncollected() -> Iterator[None]:
    """What imports build all stays, so collecting it only slows the start, and later the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
