"""Time ``pdt score`` here against another checkout, such as a release with fewer checks.

    python -m benchmarks.scoring_change OTHER_CHECKOUT [N_ROWS]

Both score the same radon rows with a run that the other trained, by turns, with whole numbers and
with text as ids. A tenth of the rows shows whether memory grows.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import measure
from benchmarks.scoring_speed import TWO_WORKERS, radon_rows, write

HERE = Path(__file__).parents[1]
N_ROUNDS = 3


def pdt_in(checkout, *arguments):
    """Workers import from the working folder first, so that has to be the checkout too."""
    path = ":".join(str(checkout / package) for package in ("", "tasks", "flows"))
    command = Path(sys.executable).with_name("pdt")
    return measure("env", "-C", checkout, f"PYTHONPATH={path}", command, *arguments)


def score(checkout, run, rows):
    with tempfile.TemporaryDirectory() as out:
        return pdt_in(checkout, "score", run, rows, "--out", out, *TWO_WORKERS)


def compare(title, other, run, rows):
    whole = write(rows, run.parent / "whole.parquet", 100_000)
    tenth = write(rows[: len(rows) // 10], run.parent / "tenth.parquet", 100_000)
    small = score(HERE, run, tenth)
    rounds = [(score(HERE, run, whole), score(other, run, whole)) for _ in range(N_ROUNDS)]
    print(f"{len(rows):,} rows, ids as {title}")
    medians = []
    for name, runs in zip(("here", "other"), zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(each.seconds for each in runs))
        times = ", ".join(f"{each.seconds:.1f}" for each in runs)
        print(f"  {name:<6}{times} s; {max(each.memory for each in runs):.2f} GB")
    print(f"  the median here differs by {medians[0] / medians[1] - 1:+.1%}")
    print(f"  a tenth of the rows takes {small.memory:.2f} GB here", flush=True)


def main(other, n_rows=10_000_000):
    other = Path(other).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pdt_in(other, "init", folder / "radon")
        pdt_in(other, "run", folder / "radon" / "config.yaml", "--out", folder / "run")
        rows = radon_rows(folder, int(n_rows))
        compare("whole numbers", other, folder / "run", rows)
        named = rows.assign(house="house-" + rows["house"].astype(str))
        compare("text", other, folder / "run", named)


if __name__ == "__main__":
    main(*sys.argv[1:])
