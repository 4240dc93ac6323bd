"""The library on one thread: quantiles, the search, and a million memory-mapped rows.

python -m benchmarks.library_speed
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import pdt
from benchmarks import peers
from benchmarks.measuring import best_time, measure, show
from benchmarks.real_tables import EVALUATION, make_split

MAPPED_FIT = """
import sys, threading, time, numpy as np, psutil, pdt
peak = 0
def watch():
    global peak
    while True:
        memory = psutil.Process().memory_info()
        peak = max(peak, memory.rss - memory.shared)  # mapped pages are the file's, not ours
        time.sleep(0.02)
threading.Thread(target=watch, daemon=True).start()
draws, outcomes = np.load(sys.argv[1], mmap_mode="r"), np.load(sys.argv[2])
pdt.fit(draws, outcomes, pdt.TiltedLoss(0.9), draw_axis=1).decide(draws, draw_axis=1)
print(peak / 1e9)
"""


def quantiles():
    rng = np.random.default_rng(0)
    for n_draws, dtype in [
        (1000, "float32"),
        (1000, "float64"),
        (100, "float32"),
        (4000, "float32"),
    ]:
        rows_first = rng.normal(size=(10_000_000 // n_draws, n_draws)).astype(dtype)
        for axis, draws in ((1, rows_first), (0, np.ascontiguousarray(rows_first.T))):
            show(
                f"quantiles: {n_draws} {dtype} draws, draw_axis={axis}",
                best_time(partial(pdt.quantiles, draws, peers.LEVELS, draw_axis=axis)),
                best_time(partial(np.quantile, draws, peers.LEVELS, axis=axis), repeats=2),
            )


def search():
    for n_rows in (200, 2000):
        split = make_split(EVALUATION[0], n_rows, seed=0)
        fit = partial(
            pdt.fit, split.train_draws, split.train_outcomes, pdt.TiltedLoss(0.9), draw_axis=1
        )
        paper = best_time(partial(peers.paper, [(split, 0.9)]), repeats=1)
        show(f"pdt.fit against the paper's network: {n_rows} rows", best_time(fit), paper)


def million_rows():
    rng, n_rows = np.random.default_rng(0), 1_000_000
    means = rng.normal(size=n_rows)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "draws.npy"), Path(folder, "outcomes.npy")
        draws = np.lib.format.open_memmap(paths[0], "w+", np.float32, (n_rows, 1000))
        noise = rng.standard_normal((10_000, 1000), dtype=np.float32)
        for start in range(0, n_rows, len(noise)):
            draws[start : start + len(noise)] = means[start : start + len(noise), None] + 1 + noise
        np.save(paths[1], means + rng.normal(size=n_rows))
        done = measure(sys.executable, "-c", MAPPED_FIT, *paths)
    print(
        f"fit and decide 1 M mapped rows: {done.seconds:.1f} s, {float(done.output):.2f} GB besides"
    )


def main():
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    quantiles()
    search()
    million_rows()


if __name__ == "__main__":
    main()
