"""Everything that a command needs around a flow: a Prefect server and a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pdt_flows.config import JobConfig
from pdt_flows.runtime.progress import stage
from pdt_flows.runtime.server import prefect_server
from pdt_flows.runtime.tuning import uncollected


@contextmanager
def session(config: JobConfig, *, trains: bool = True) -> Iterator[None]:
    """Start both side by side, where they are not running already, and stop them afterwards."""
    config, preload = (config, ["torch"]) if trains else (config.without_gpu(), [])
    with ExitStack() as stack:
        with stage("Start Prefect and Dask"), uncollected():
            ready = stack.enter_context(prefect_server())
            from pdt_flows.runtime.cluster import dask_cluster

            stack.enter_context(dask_cluster(config, preload))
            ready()
        yield
