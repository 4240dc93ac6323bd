"""Random streams that belong to a unit of work, whichever worker or retry runs it."""

from enum import IntEnum

import numpy as np

from pdt.arrays import Indices


class Purpose(IntEnum):
    """What a random stream is for. No two purposes share a stream."""

    RESAMPLE = 0
    FIT = 1
    PREDICT = 2
    LEARN = 3
    IMPUTE = 4
    SUBSAMPLE = 5
    SIMULATE = 6


def stream(seed: int, *keys: int) -> np.random.Generator:
    """Return the random stream of one unit of work, whichever worker or retry runs it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=keys))


def derive_seed(seed: int, *keys: int) -> int:
    return int(stream(seed, *keys).integers(2**31 - 1))


def at_most(count: int, n_rows: int, rng: np.random.Generator) -> Indices:
    """Return all of ``n_rows`` rows, or a random ``count`` of them in order."""
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, count, replace=False))
