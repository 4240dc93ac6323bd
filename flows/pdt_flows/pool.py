"""Submit Prefect tasks to Dask, and wait for them without ever hanging."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from typing import Any, ParamSpec, TypeVar

import distributed
from dask.base import annotate
from prefect import Task
from prefect.futures import PrefectFuture
from prefect.utilities.callables import get_call_parameters
from prefect_dask.task_runners import DaskTaskRunner

from pdt.errors import InputError, PdtError
from pdt.learning import Device
from pdt.storage.location import Location
from pdt_flows.cluster import GPU, dask_cluster
from pdt_flows.config import JobConfig
from pdt_flows.progress import stage
from pdt_flows.server import flush_to_server

P = ParamSpec("P")
R = TypeVar("R")

IN_FLIGHT_PER_THREAD = 3
MATCHED_PACKAGES = ("predictive-decisions", "prefect", "prefect-dask", "distributed", "pyarrow")


@dataclass(frozen=True)
class Pool:
    runner: DaskTaskRunner
    config: JobConfig

    @property
    def client(self) -> Any:
        return self.runner.client

    def submit(self, task: Task[P, R], *args: Any, **kwargs: Any) -> PrefectFuture[R]:
        """Start a task. Arguments may be futures, which makes them its edges in Prefect's graph."""
        return self.runner.submit(task, get_call_parameters(task.fn, args, kwargs))

    def submit_training(self, task: Task[P, R], *args: Any) -> PrefectFuture[R]:
        """Start a task whose last argument is the device, on a GPU worker if one is to be used."""
        device = self.device()
        with annotate(resources={} if device == "cpu" else {GPU: 1}):
            return self.submit(task, *args, device)

    def device(self) -> Device:
        """Dask would wait for ever for a resource that no worker has."""
        if any(worker["resources"].get(GPU) for worker in self._workers()):
            return self.config.device
        if self.config.device == "cuda":
            raise InputError(
                "device is cuda, but no worker advertises a GPU; start one with "
                '`dask worker --resources "GPU=1"`, or use device: auto'
            )
        return "cpu"

    def gather(
        self, title: str, futures: Iterable[PrefectFuture[R]], total: int | None = None
    ) -> list[R]:
        """Return the results in order, or raise the first failure, and show the stage meanwhile.

        From a generator, which needs its ``total``, only a few tasks a thread are in flight.
        """
        if isinstance(futures, Sequence):
            total = limit = len(futures)
        else:
            limit = IN_FLIGHT_PER_THREAD * max(sum(self.client.nthreads().values()), 1)
        waiting, results = enumerate(futures), dict[int, R]()
        running: dict[Any, tuple[int, Any]] = {}
        with stage(title, total or 0) as advance:
            while True:
                for entry in islice(waiting, max(limit - len(running), 0)):
                    running[entry[1].wrapped_future] = entry  # type: ignore[attr-defined]
                if not running:
                    return [results[place] for place in sorted(results)]
                for done in self._wait(list(running)):
                    place, future = running.pop(done)
                    results[place] = _result(future)
                    advance(getattr(results[place], "reused", False))

    def check_workers(self, *places: Location, writable: Location) -> None:
        """Refuse workers that run other versions, or that cannot see the job's storage."""
        self._await_a_worker()
        self.device()
        if self.config.cluster.address is None and self.config.cluster.kind is None:
            return
        ours = {name: version(name) for name in MATCHED_PACKAGES}
        for worker, theirs in self.client.run(_version_reader(), MATCHED_PACKAGES).items():
            if wrong := [f"{n} {theirs[n]}, not {ours[n]}" for n in ours if theirs[n] != ours[n]]:
                raise PdtError(f"worker {worker} has other versions: {'; '.join(wrong)}")
        probe = writable / f".probe-{uuid.uuid4().hex}"
        probe.write_bytes(b"")
        try:
            for place in (probe, *places):
                for worker, seen in self.client.run(place.exists, on_error="return").items():
                    if seen is not True:
                        raise PdtError(
                            f"worker {worker} cannot see {writable if place is probe else place}; "
                            "use a shared file system or an object store"
                            + (f" ({seen})" if seen else "")
                        )
        finally:
            probe.remove()

    def _workers(self) -> list[dict[str, Any]]:
        if self.client.status != "running":
            raise PdtError("the connection to the Dask scheduler was lost")
        return list(self.client.scheduler_info(n_workers=-1)["workers"].values())

    def _await_a_worker(self) -> None:
        deadline = time.monotonic() + self.config.cluster.timeout
        while not self._workers():
            if time.monotonic() > deadline:
                raise PdtError(
                    f"the Dask cluster has had no worker for {self.config.cluster.timeout:g} s"
                )
            time.sleep(0.2)

    def _wait(self, futures: list[Any]) -> list[Any]:
        while not (done := [future for future in futures if future.done()]):
            try:
                with self.client.as_current():
                    distributed.wait(futures, timeout=5, return_when="FIRST_COMPLETED")
            except TimeoutError:
                self._await_a_worker()
            except CancelledError:
                break
        return done or futures


@contextmanager
def task_pool(config: JobConfig) -> Iterator[Pool]:
    with ExitStack() as stack:
        runner = stack.enter_context(DaskTaskRunner(**stack.enter_context(dask_cluster(config))))
        try:
            client = runner.client
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            address = config.cluster.address
            raise PdtError(f"the Dask scheduler at {address} cannot be reached: {error}") from None
        yield Pool(runner, config)
        client.run(_flush_worker, on_error="ignore")


async def _flush_worker() -> None:
    await asyncio.to_thread(flush_to_server)


def _result(future: PrefectFuture[R]) -> R:
    try:
        return future.result()
    except distributed.KilledWorker as error:
        raise PdtError(f"a task killed each worker that ran it; is memory short? {error}") from None
    except CancelledError as error:
        raise PdtError(f"the Dask cluster gave up a task: {error}") from None


def _version_reader() -> Callable[[Sequence[str]], dict[str, str]]:
    """Return a function that is sent by value, so it runs even where PDT is not installed."""

    def read(names: Sequence[str]) -> dict[str, str]:
        from importlib.metadata import distributions

        found = {name: next(iter(distributions(name=name)), None) for name in names}
        return {name: each.version if each else "missing" for name, each in found.items()}

    return read
