"""What a job sets up in each worker process, also in those that join or restart later."""

import ctypes
import platform
from contextlib import ExitStack
from functools import cache

import distributed

from pdt_flows.janitor import cleaned_up

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


class PrepareWorker(distributed.WorkerPlugin):
    name = "pdt-prepare-worker"

    def setup(self, worker: object) -> None:
        _keep_freed_blocks()
        _end_children_with_us()


def _keep_freed_blocks() -> None:
    """Under Dask's settings, the hot loop has the kernel supply its memory anew for each block."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)


@cache
def _end_children_with_us() -> ExitStack:
    """The cache holds the stack open, so the watcher ends Stan only when this process dies."""
    stack = ExitStack()
    stack.enter_context(cleaned_up())
    return stack
