"""Time and memory of a function, or of a command with all the processes that it starts."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

GB = 1e9


@dataclass(frozen=True)
class Measured:
    """``memory`` counts shared pages once; ``largest`` is one process's resident size. In GB."""

    seconds: float
    memory: float
    largest: float
    output: str

    def stage(self, title):
        return float(re.search(rf"^{title} +([\d.]+) s", self.output, re.MULTILINE)[1])


def pdt_command(*arguments):
    return measure(Path(sys.executable).with_name("pdt"), *arguments)


def measure(*command):
    with tempfile.TemporaryFile("w+") as log:
        started, memory, largest = time.perf_counter(), 0, 0
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT)
        while _is_running(process):
            with contextlib.suppress(psutil.Error):
                sizes = [each.memory_full_info() for each in (process, *process.children(True))]
                memory = max(memory, sum(size.pss for size in sizes))
                largest = max(largest, *(size.rss for size in sizes))
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(output)
    return Measured(seconds, memory / GB, largest / GB, output)


def _is_running(process):
    try:
        process.wait(timeout=1)
    except psutil.TimeoutExpired:
        return True
    return False


def best_time(function, repeats=3):
    def once():
        started = time.perf_counter()
        function()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def show(what, ours, baseline, unit="s"):
    print(
        f"{what:<58}{ours:10.3g} {unit} {baseline:10.3g} {unit} {baseline / ours:7.1f}×", flush=True
    )
