"""Time an unchanged rerun of the radon example: ``python -m benchmarks.rerun FOLDER``."""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from pdt_flows.examples import write_example

N_RERUNS = 3


def timed_run(config):
    """Return the seconds that Prefect and Dask took to start, all the others, and the stages."""
    command = [Path(sys.executable).with_name("pdt"), "run", config, "--out", config.parent / "run"]
    began = time.monotonic()
    stages = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    total = time.monotonic() - began
    start_up = float(re.search(r"Start Prefect and Dask +(\S+) s", stages)[1])
    return start_up, total - start_up, stages


def main(folder):
    config = write_example("radon", Path(folder), None)
    if not (config.parent / "run").exists():
        timed_run(config)
    start_ups, rests, stages = zip(*(timed_run(config) for _ in range(N_RERUNS)), strict=True)
    print(stages[-1])
    for name, seconds in (("start-up", start_ups), ("all the rest", rests)):
        print(
            f"{name}: {statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
