"""Time deciding under a Dask worker's memory settings, and then under PDT's.

Run as ``OMP_NUM_THREADS=1 MALLOC_TRIM_THRESHOLD_=65536 python -m benchmarks.worker_memory RUN``,
with a run of the radon example.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import pdt
from pdt_flows.runtime.plugin import PrepareWorker


def cpu_seconds(run, rows):
    run.decide(rows[:2000])
    began = time.process_time()
    run.decide(rows)
    return time.process_time() - began


if __name__ == "__main__":
    houses = pd.read_csv(Path(__file__).parents[1] / "data" / "radon.csv", dtype={"county": str})
    work = pdt.load_run(sys.argv[1]), houses.sample(40_000, replace=True, random_state=0)
    print(f"Dask's settings: {cpu_seconds(*work):.2f} s")
    PrepareWorker().setup(None)
    print(f"PDT's settings: {cpu_seconds(*work):.2f} s")
