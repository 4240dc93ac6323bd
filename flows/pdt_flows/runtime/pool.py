"""Submit Prefect tasks to Dask, and wait for them without ever hanging."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ParamSpec, TypeVar

import distributed
from dask.base import annotate
from distributed.comm.core import CommClosedError
from prefect import Task
from prefect.client.schemas.objects import TaskRunResult
from prefect.futures import PrefectFuture
from prefect.utilities.callables import get_call_parameters
from prefect_dask.task_runners import DaskTaskRunner

from pdt.arrays import Device
from pdt.errors import InputError, PdtError
from pdt.storage.access_keys import keys_hidden
from pdt.storage.location import Location
from pdt_flows.config import JobConfig
from pdt_flows.runtime import preflight, security
from pdt_flows.runtime.cluster import GPU, dask_cluster
from pdt_flows.runtime.plugin import PrepareWorker
from pdt_flows.runtime.progress import stage
from pdt_flows.runtime.server import flush_to_server

P = ParamSpec("P")
R = TypeVar("R")

IN_FLIGHT_PER_THREAD = 3
POLL_SECONDS = 5


@dataclass(frozen=True)
class Pool:
    runner: DaskTaskRunner
    config: JobConfig
    on_gpu: set[Any] = field(default_factory=set)  # the Dask futures that need a GPU worker

    @property
    def client(self) -> Any:
        return self.runner.client

    def submit(self, task: Task[P, R], *args: Any, **kwargs: Any) -> PrefectFuture[R]:
        """Start a task. Arguments may be futures, which makes them its edges in Prefect's graph."""
        return self._submit(task, get_call_parameters(task.fn, args, kwargs))

    def submit_after(
        self, source: PrefectFuture[Any] | None, task: Task[P, R], *args: Any
    ) -> PrefectFuture[R]:
        """Start a task whose first argument came from ``source``, and show that edge.

        Dask is not told, or it would redo ``source`` whenever the worker that ran it is lost.
        """
        parameters = get_call_parameters(task.fn, args, {})
        edges: set[Any] = {TaskRunResult(id=source.task_run_id)} if source else set()
        return self._submit(task, parameters, {next(iter(parameters)): edges})

    def submit_training(self, task: Task[P, R], *args: Any) -> PrefectFuture[R]:
        """Start a task whose last argument is the device, on a GPU worker if one is to be used."""
        device = self.device()
        if device == "cpu":
            return self.submit(task, *args, device)
        with annotate(resources={GPU: 1}):
            future = self.submit(task, *args, device)
        self.on_gpu.add(_in_dask(future))
        return future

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
                    running[_in_dask(entry[1])] = entry
                if not running:
                    return [results[place] for place in sorted(results)]
                for done in self._wait(list(running)):
                    place, future = running.pop(done)
                    results[place] = self._fetch(future)
                    advance(getattr(results[place], "reused", False))

    def check_workers(self, *places: Location, writable: Location) -> None:
        """Refuse workers that run other versions, or that cannot reach what the job uses."""
        self._await_a_worker()
        self.device()
        if self.config.cluster.address or self.config.cluster.kind:
            preflight.check_versions(self.client)
            preflight.check_prefect(self.client)
            preflight.check_storage(self.client, places, writable)
        self.client.register_plugin(PrepareWorker())

    def _submit(
        self, task: Task[P, R], parameters: dict[str, Any], edges: dict[str, Any] | None = None
    ) -> PrefectFuture[R]:
        """Without TLS, a task with secrets goes to no other machine, even one that joins later."""
        limits = {}
        if security.would_expose_secrets(self.client.scheduler.address):
            limits["workers"] = [*security.own_hosts(), *{x["host"] for x in self._workers()}]
        with annotate(**limits):
            return self.runner.submit(task, parameters, dependencies=edges)

    def _workers(self) -> list[dict[str, Any]]:
        if self.client.status != "running":
            raise PdtError("the connection to the Dask scheduler was lost")
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        security.check_secrets_stay_here([self.client.scheduler.address, *workers])
        return list(workers.values())

    def _await_a_worker(self, futures: Sequence[Any] = ()) -> None:
        timeout = self.config.cluster.timeout
        deadline = time.monotonic() + timeout
        while lack := self._lack(needs_gpu=not self.on_gpu.isdisjoint(futures)):
            if time.monotonic() > deadline:
                raise PdtError(f"the Dask cluster has had, for {timeout:g} s, {lack}")
            time.sleep(0.2)

    def _lack(self, needs_gpu: bool) -> str | None:
        """Say why no task could start or end, if that is so."""
        workers = [each for each in self._workers() if each["resources"].get(GPU) or not needs_gpu]
        if not workers:
            return "no worker with a GPU" if needs_gpu else "no worker"
        if all(map(_is_stalled, workers)):
            return "only workers that are paused for want of memory; raise their limit"
        return None

    def _fetch(self, future: PrefectFuture[R]) -> R:
        """A finished task's result can still be lost with its worker, and be made again."""
        while True:
            try:
                return _result(future)
            except TimeoutError as error:
                if str(future.task_run_id) not in str(error):
                    raise  # the task's own
                self._await_a_worker([_in_dask(future)])

    def _wait(self, futures: list[Any]) -> list[Any]:
        while not (done := [future for future in futures if future.done()]):
            try:
                with self.client.as_current():
                    distributed.wait(futures, timeout=POLL_SECONDS, return_when="FIRST_COMPLETED")
            except TimeoutError:
                self._await_a_worker(futures)
            except CancelledError:
                break
        return done or futures


@contextmanager
def task_pool(config: JobConfig) -> Iterator[Pool]:
    with keys_hidden(), ExitStack() as stack:
        target, options = stack.enter_context(dask_cluster(config))
        runner = stack.enter_context(DaskTaskRunner(client_kwargs=options))
        try:
            # The runner joins the current client's cluster, even the caller's, whatever it is told.
            with distributed.Client(target, **options) as ours, ours.as_current():
                client = runner.client
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            address = config.cluster.address
            raise PdtError(f"the Dask scheduler at {address} cannot be reached: {error}") from None
        stack.callback(_remove_plugin, client)
        try:
            yield Pool(runner, config)
        except CommClosedError as error:
            raise PdtError(f"the connection to the Dask scheduler was lost: {error}") from None
        client.run(_flush_worker, on_error="ignore")


def _remove_plugin(client: Any) -> None:
    """Leave a shared scheduler as it was. Another job may already have."""
    if client.status == "running":
        with suppress(ValueError, OSError):
            client.unregister_worker_plugin(PrepareWorker.name)


async def _flush_worker() -> None:
    await asyncio.to_thread(flush_to_server)


def _is_stalled(worker: dict[str, Any]) -> bool:
    return worker["status"] == "paused" and not worker["metrics"]["task_counts"].get("executing")


def _in_dask(future: Any) -> Any:
    return future.wrapped_future


def _result(future: PrefectFuture[R]) -> R:
    try:
        return future.result(timeout=POLL_SECONDS)
    except distributed.KilledWorker as error:
        raise PdtError(f"a task killed each worker that ran it; is memory short? {error}") from None
    except CancelledError as error:
        raise PdtError(f"the Dask cluster gave up a task: {error}") from None
