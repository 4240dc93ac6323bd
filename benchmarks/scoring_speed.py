"""The whole ``pdt score`` command against a plain job on the same cores.

    python -m benchmarks.scoring_speed [radon counts generated stored tiny_files store_items]

The plain job is timed on part of the rows, and its time scaled up: it has no start-up to spread.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

import pdt
from benchmarks import demand_tables, plain_job
from benchmarks.measuring import best_time, pdt_command, show
from benchmarks.models.counts import NegativeBinomial

MODELS = Path(__file__).parent / "models"
TWO_WORKERS = ("--set", "cluster.workers=2")


def trained(folder, example, *overrides):
    pdt_command("init", folder / example, "--example", example)
    options = [part for override in overrides for part in ("--set", override)]
    pdt_command("run", folder / example / "config.yaml", "--out", folder / "run", *options)
    return folder / "run"


def radon_rows(folder, n_rows):
    """Real houses drawn again and again, with their uranium jittered so that all are distinct."""
    rng, table = np.random.default_rng(0), pd.read_csv(folder / "radon" / "radon.csv")
    rows = table[["county", "floor", "log_uranium"]].iloc[rng.integers(len(table), size=n_rows)]
    return rows.assign(
        house=np.arange(n_rows), log_uranium=rows["log_uranium"] + rng.normal(0, 0.05, n_rows)
    )


def write(rows, path, row_group_size=None):
    table = rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
    parquet.write_table(table, path, row_group_size=row_group_size)
    return path


def score(run, rows, *options):
    with tempfile.TemporaryDirectory() as out:
        return pdt_command("score", run, rows, "--out", out, *options)


def compare(name, folder, run, rows, sample, posterior, n_plain=200_000):
    """Print the time against the plain job's, the growth of memory, and the gain of two workers."""
    part = write(rows[:n_plain], folder / "part.parquet", n_plain // 4)
    plain = best_time(partial(plain_job.score, sample, posterior, part, folder), repeats=1)
    whole, tenth = (
        write(rows[: len(rows) // k], folder / f"{k}.parquet", 100_000) for k in (1, 10)
    )
    # Naming the workers keeps a small job on the cluster, so that the memory compares.
    large, small = (score(run, each, *TWO_WORKERS) for each in (whole, tenth))
    show(f"{name}: {len(rows):,} rows", large.seconds, plain * len(rows) / n_plain)
    print(
        f"  memory {large.memory:.2f} GB, {large.memory / small.memory:.2f} times that of a tenth"
    )
    print(
        f"  largest process {large.largest:.2f} GB; a tenth of the rows takes {small.seconds:.1f} s"
    )
    alone = score(run, whole, "--set", "cluster.workers=1")
    show("  deciding on two workers, against one", large.stage("Decide"), alone.stage("Decide"))


def radon_posterior(run):
    loaded = pdt.load_run(run)
    return {**loaded.posteriors[0], "counties": loaded.model.inputs.variables["county"].levels}


def radon(folder):
    run = trained(folder, "radon")
    compare(
        "radon", folder, run, radon_rows(folder, 10_000_000), plain_job.radon, radon_posterior(run)
    )


def generated(folder):
    program = folder / "generated.stan"
    quantities = "array[N] real y_rep = normal_rng(a[county] + b[1] * u + b[2] * x, sigma_y);"
    source = Path(__file__).parents[1] / "configs" / "radon" / "model.stan"
    program.write_text(f"{source.read_text()}generated quantities {{ {quantities} }}\n")
    run = trained(
        folder, "radon", f"model.stan={program}", "model.predict=null", "model.generated=y_rep"
    )
    rows = radon_rows(folder, 65_536)
    compare(
        "radon by generated:", folder, run, rows, plain_job.radon, radon_posterior(run), len(rows)
    )


def run_on_demand(folder, table):
    """Train the negative-binomial model with time backtests; the last 90 days are the test."""
    is_test = table["date"] > str(pd.Timestamp(table["date"].max()) - pd.Timedelta(days=90))
    write(table.assign(split=np.where(is_test, "test", "train")), folder / "table.parquet")
    (folder / "config.yaml").write_text(
        "data: {path: table.parquet, id: [date, item], outcome: demand, split: split}\n"
        f"model: {{python: '{MODELS / 'counts.py'}:NegativeBinomial'}}\n"
        "resampling: {scheme: time, column: date}\n"
        "loss: {name: tilted, level: 0.9}\n"
    )
    return pdt_command("run", folder / "config.yaml", "--out", folder / "run")


def counts(folder):
    table = demand_tables.restaurant()
    run_on_demand(folder, table)
    rows = table.drop(columns="demand").sample(600_000, replace=True, random_state=0)
    posterior = pdt.load_run(folder / "run").posteriors[0]
    compare(
        "negative binomial",
        folder,
        folder / "run",
        rows,
        NegativeBinomial().predict,
        posterior,
        60_000,
    )


def stored(folder):
    rng, n_rows = np.random.default_rng(0), 500_000
    means = rng.normal(size=(n_rows, 1)).astype(np.float32)
    draws = means + 1 + rng.standard_normal((n_rows, 1000), dtype=np.float32)
    outcomes = means[:2000, 0] + rng.normal(size=2000)
    pdt.fit(draws[:2000], outcomes, pdt.TiltedLoss(0.5), draw_axis=1).save(folder / "maker")
    lists = pa.FixedSizeListArray.from_arrays(draws.ravel(), 1000)
    table = pa.table({"row": np.arange(n_rows), "draws": lists})
    compare("stored draws", folder, folder / "maker", table, plain_job.stored, None, 100_000)


def tiny_files(folder):
    run, rows = trained(folder, "radon"), radon_rows(folder, 200_000)
    for suffix, save in (("parquet", pd.DataFrame.to_parquet), ("csv", pd.DataFrame.to_csv)):
        (folder / suffix).mkdir()
        save(rows, folder / f"one.{suffix}", index=False)
        for start in range(0, len(rows), 100):
            save(rows[start : start + 100], folder / suffix / f"{start}.{suffix}", index=False)
        many, one = (score(run, folder / name, *TWO_WORKERS) for name in (suffix, f"one.{suffix}"))
        show(f"2,000 tiny {suffix} files, against one", many.seconds, one.seconds)


def store_items(folder):
    done = run_on_demand(folder, demand_tables.store_items())
    print(f"pdt run on 913,000 store-item rows: {done.seconds:.0f} s, {done.memory:.2f} GB")
    print(done.output)


def main(names=()):
    for case in (radon, counts, generated, stored, tiny_files, store_items):
        if not names or case.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                case(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
