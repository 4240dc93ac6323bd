"""What all our tasks share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from pdt.errors import FitError
from pdt.storage.access_keys import keys_hidden

P = ParamSpec("P")
R = TypeVar("R")


def step(
    name: str, run_name: str | Callable[..., str] | None = None, retries: int = 2
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Make a task. ``run_name`` may hold its parameters in braces.

    Prefect's own cache is off: it cannot see a file's content. Tasks reuse work through
    ``pdt.storage.work`` instead.
    """
    make = task(
        name=name,
        task_run_name=run_name or name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=retries,
        retry_delay_seconds=[0, 2],  # the last try outlasts a short fault of the storage
        retry_condition_fn=_may_pass_next_time,
    )

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            with keys_hidden():  # Prefect stores and logs a failure's text
                return function(*args, **kwargs)

        return make(run)

    return decorate


def _may_pass_next_time(_task: Any, _run: Any, state: Any) -> bool:
    """A failed fit has already been tried on several seeds."""
    return not isinstance(state.data, FitError)
