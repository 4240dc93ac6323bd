"""What a job sets up in each worker process, also in those that join or restart later."""

from contextlib import ExitStack
from functools import cache

import distributed

from pdt_flows.runtime.janitor import cleaned_up
from pdt_flows.runtime.tuning import keep_freed_blocks


class PrepareWorker(distributed.WorkerPlugin):
    name = "pdt-prepare-worker"

    def setup(self, worker: object) -> None:
        keep_freed_blocks()
        _end_children_with_us()


@cache
def _end_children_with_us() -> ExitStack:
    """The cache holds the stack open, so the watcher ends Stan only when this process dies."""
    stack = ExitStack()
    stack.enter_context(cleaned_up())
    return stack
