"""Settings of a process that does the work. Nothing here imports NumPy, which reads some."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# Workers share the cores, and one thread also sums in the same order everywhere.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
MAY_START_PROCESSES = {"distributed.worker.daemon": False}  # as a model in PyMC does
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_blocks() -> None:
    """Otherwise the hot loop has the kernel supply its memory anew for each block."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)


@contextmanager
def uncollected() -> Iterator[None]:
    """What imports build all stays, so collecting it only slows the start, and later the exit."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
