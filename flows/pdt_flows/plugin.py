"""What a job sets up in each worker process, also in those that join or restart later."""

from contextlib import ExitStack
from functools import cache

import distributed

from pdt_flows.janitor import cleaned_up


class EndChildren(distributed.WorkerPlugin):
    """End a worker's Stan processes when the worker dies, however it does."""

    name = "pdt-end-children"

    def setup(self, worker: object) -> None:
        _watch_for_life()


@cache
def _watch_for_life() -> ExitStack:
    """The cache holds the stack open, so only the end of the process wakes the watcher."""
    stack = ExitStack()
    stack.enter_context(cleaned_up())
    return stack
