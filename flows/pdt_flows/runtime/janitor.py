"""Leave no process and no scratch file behind, even when this process is killed outright.

Every process started inside ``cleaned_up`` inherits a mark in its environment. A small watcher
waits for our end of a pipe to close, for whatever reason, and then ends all that bear the mark.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from multiprocessing import resource_tracker
from pathlib import Path


@contextlib.contextmanager
def cleaned_up() -> Iterator[Path]:
    """Give a scratch folder. On exit it goes, with every process that was started meanwhile."""
    resource_tracker.ensure_running()  # Python's own watcher has to outlive ours
    mark, scratch = f"PDT_JOB_{uuid.uuid4().hex}", tempfile.mkdtemp(prefix="pdt-")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PDT_JOB_")}
    watcher = subprocess.Popen(
        [sys.executable, "-P", __file__, mark, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=inherited,
        start_new_session=True,
    )
    with watcher, environment({mark: "1"}):
        yield Path(scratch)


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, for the processes that are started meanwhile."""
    before = {key: os.environ.get(key) for key in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for key, value in before.items():
            os.environ.pop(key, None)
            if value is not None:
                os.environ[key] = value


def _watch(mark: str, scratch: str) -> None:
    import psutil

    sys.stdin.read()
    # A process may start another just as it is ended, so look until none is left.
    for _ in range(20):
        marked = [p for p in psutil.process_iter(["environ"]) if mark in (p.info["environ"] or {})]
        if not marked:
            break
        for process in marked:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(marked, timeout=0.02)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
