"""Kill jobs at random moments, and check what readers see and what a rerun gives.

Run as ``python -m benchmarks.kills FOLDER [N_KILLS]``. Each trial starts from a published old
result, starts the job that replaces it, and kills the command, or all its processes at once.
"""

import io
import os
import shutil
import signal
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import pdt
from pdt_flows.cli import app
from pdt_flows.config import JobConfig
from pdt_flows.runtime.session import session

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from flows.conftest import Job, make_rows
from operating import Running, wait_for

STARTED = "Start Prefect and Dask"
ROWS_A_FILE = 65_500


def prepare(folder):
    """Return the arguments of the old and the new job, for training and for scoring."""
    job = Job.write(folder / "job")
    for name, n_files in (("old", 2), ("new", 4)):
        rows = make_rows(n_files * ROWS_A_FILE, seed=n_files)[["id", "x"]]
        (folder / name).mkdir()
        for i in range(n_files):
            rows[i::n_files].to_parquet(folder / name / f"{i}.parquet", index=False)
    train = ["run", job.config]
    run_here([*train, "--set", "method=quantile"], folder / "scorer")
    score = ["score", folder / "scorer", "--date", "2027-01-31"]
    return {
        "run": (train, [*train, "--set", "seed=1"]),
        "score": ([*score, folder / "old"], [*score, folder / "new"]),
    }


def start(arguments, out):
    running = Running("pdt", *arguments, "--out", out, log=out.with_suffix(".log"))
    running.until(lambda: STARTED in running.output)
    return running


def cpu_seconds(running):
    """The job's clock, which other load on the machine does not stretch."""
    total = 0.0
    with suppress(psutil.Error):
        command = psutil.Process(running.process.pid)
        for process in (command, *command.children(recursive=True)):
            total += sum(process.cpu_times()[:2])
    return total


def time_undisturbed(arguments, out):
    """Return the CPU seconds from the end of start-up to the end of publishing."""
    with start(arguments, out) as running:
        began = cpu_seconds(running)
        running.until(lambda: "Publish" in running.output)
        seconds = cpu_seconds(running) - began
        assert running.process.wait() == 0, running.output
    return seconds


def run_here(arguments, out):
    """Run the command on this process's cluster, which spares a start-up. Return its output."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        app([*map(str, arguments), "--out", str(out)], standalone_mode=False)
    return output.getvalue()


def read(out):
    """Read as pandas does, which must agree with PDT's own reader."""
    table = pd.read_parquet(out / "decisions")
    assert table["decision"].equals(pdt.read_decisions(out)["decision"])
    return table


def kill(arguments, out, delay, whole_group):
    with start(arguments, out) as running:
        moment = cpu_seconds(running) + delay
        wait_for(lambda: running.process.poll() is not None or cpu_seconds(running) >= moment)
        was_running = running.process.poll() is None
        if was_running:
            (os.killpg if whole_group else os.kill)(running.process.pid, signal.SIGKILL)
        wait_for(lambda: not running.family(), seconds=30)
    return was_running


def trial(folder, kind, arguments, delay, whole_group):
    """Return what the kill left and whether the rerun reused work, or None if it came too late."""
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(folder / f"{kind}-old", out, symlinks=True)
    if not kill(arguments, out, delay, whole_group):
        return None
    [left] = [age for age in ("old", "new") if read(out).equals(read(folder / f"{kind}-{age}"))]
    output = run_here(arguments, out)
    pd.testing.assert_frame_equal(read(out), read(folder / f"{kind}-new"), check_exact=True)
    return left, "reused" in output


def main(folder, n_kills=50):
    folder, rng, results = Path(folder).absolute(), np.random.default_rng(0), Counter()
    with session(JobConfig()):
        jobs, seconds = prepare(folder), {}
        for kind, (old, new) in jobs.items():
            run_here(old, folder / f"{kind}-old")
            seconds[kind] = time_undisturbed(new, folder / f"{kind}-new")
        while (done := results.total()) < int(n_kills):
            kind = "run" if done % 5 < 2 else "score"
            delay = rng.uniform(0, 1.05 * seconds[kind])
            if result := trial(folder, kind, jobs[kind][1], delay, whole_group=done % 2):
                results[kind, *result] += 1
                print(f"{done + 1}: {kind} killed after {delay:.2f} CPU s: {result}", flush=True)
    for (kind, left, reused), count in sorted(results.items()):
        print(f"{count:3} × {kind}: readers saw the {left} result; work was reused: {reused}")


if __name__ == "__main__":
    main(*sys.argv[1:])
