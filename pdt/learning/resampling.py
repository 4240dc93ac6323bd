"""Which rows each refit learns from, and which rows judge it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pdt.arrays import Array, Indices
from pdt.errors import InputError
from pdt.randomness import Purpose, stream

SchemeName = Literal["folds", "bootstrap", "groups", "time"]


def assign_folds(clusters: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Deal whole clusters, numbered from zero, into at most ``count`` folds."""
    return (rng.permutation(int(clusters.max()) + 1) % count)[clusters]


@dataclass(frozen=True)
class Resample:
    """Positions among the training rows. ``seen`` repeats rows under the bootstrap."""

    seen: Indices
    held_out: Indices


@dataclass(frozen=True)
class Resampling:
    """How to draw ``count`` resamples, which is L in the paper.

    ``column`` holds the groups or the times. Under ``time``, the later half of the times is cut
    into ``count`` windows, and each is judged by a fit that ends ``gap`` distinct times before it.
    """

    scheme: SchemeName = "folds"
    count: int = 5
    column: str | None = None
    gap: int = 0

    def draw(self, clusters: Indices, replicate: int, seed: int) -> Resample:
        """Return resample ``replicate``, from 0. Under ``time``, clusters are in order of time."""
        if self.scheme == "time":
            edges = self._window_edges(int(clusters.max()) + 1)
            start, stop = edges[replicate : replicate + 2]
            window = (clusters >= start) & (clusters < stop)
            return Resample(np.flatnonzero(clusters < start - self.gap), np.flatnonzero(window))
        if self.scheme == "bootstrap":
            rng = stream(seed, Purpose.RESAMPLE, replicate)
            seen = np.sort(rng.integers(len(clusters), size=len(clusters)))
            return Resample(seen, np.setdiff1d(np.arange(len(clusters)), seen))
        left_out = assign_folds(clusters, self.count, stream(seed, Purpose.RESAMPLE)) == replicate
        return Resample(np.flatnonzero(~left_out), np.flatnonzero(left_out))

    def check(self, n_clusters: int) -> None:
        """Refuse a table that is too small to resample in this way."""
        things = {"groups": "groups", "time": "distinct times"}.get(self.scheme, "rows")
        needed = 2 * max(self.count, self.gap + 1) if self.scheme == "time" else self.count
        if n_clusters < needed:
            raise InputError(
                f"{self.count} resamples by {self.scheme} need at least {needed} {things} to "
                f"train on, but the table has {n_clusters}"
            )

    def _window_edges(self, n_times: int) -> Array:
        return np.linspace(n_times // 2, n_times, self.count + 1).round().astype(np.intp)
