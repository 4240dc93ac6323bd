"""The usual way to score: a process for each core, fresh draws for each row, and ``np.quantile``.

It stops at the 20 quantiles that any corrector needs, and writes their median.
"""

import multiprocessing
import os
from functools import partial

import numpy as np
import pandas as pd
from pyarrow import parquet
from threadpoolctl import threadpool_limits

LEVELS = np.arange(1, 21) / 21
BLOCK_ROWS = 256


def radon(posterior, rows, rng):
    counties = pd.Index(posterior["counties"]).get_indexer(rows["county"])
    predictors = rows[["log_uranium", "floor"]].to_numpy(dtype=float)
    return rng.normal(
        posterior["a"].T[counties] + predictors @ posterior["b"].T, posterior["sigma_y"]
    )


def stored(_posterior, rows, _rng):
    return np.stack(rows["draws"].to_numpy())


def _score_group(sample, posterior, path, out, group):
    rng, decisions = np.random.default_rng(group), []
    for batch in parquet.ParquetFile(path).iter_batches(BLOCK_ROWS, [group], use_threads=False):
        draws = sample(posterior, batch.to_pandas(), rng)
        decisions.append(np.quantile(draws, LEVELS, axis=1)[9:11].mean(axis=0))
    pd.DataFrame({"decision": np.concatenate(decisions)}).to_parquet(out / f"plain-{group}.parquet")


def score(sample, posterior, path, out):
    """``sample(posterior, rows, rng)`` gives draws (n_rows, 1000)."""
    groups = range(parquet.ParquetFile(path).num_row_groups)
    n_cores = len(os.sched_getaffinity(0))
    # One thread a process, or they would compete for the cores.
    with multiprocessing.get_context("fork").Pool(n_cores, threadpool_limits, [1]) as pool:
        pool.map(partial(_score_group, sample, posterior, path, out), groups, chunksize=1)
