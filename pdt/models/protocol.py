"""What the pipeline asks of a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import pandas as pd

from pdt.arrays import Array
from pdt.models.diagnostics import Diagnostics

Posterior: TypeAlias = Mapping[str, Array]

FIT_SECONDS = 3600.0  # the default time limit


@dataclass(frozen=True)
class Fit:
    """A fitted model: its arrays, and how the fitting went."""

    posterior: Posterior = field(repr=False)
    diagnostics: Diagnostics


class Model(Protocol):
    """A model is a small frozen value: it travels to workers and is saved with a run."""

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The columns that predicting reads, or None if it may read any."""

    def prepare(self) -> None:
        """Do the slow set-up that all fits on this machine share, such as compiling."""

    def fit(self, rows: pd.DataFrame, seed: int) -> Fit:
        """Fit ``rows``, which hold the outcome. The same seed gives the same fit."""

    def fit_inputs(
        self, rows: pd.DataFrame, hidden: tuple[str, ...]
    ) -> tuple[object, pd.DataFrame]:
        """Return as much of the model and of ``rows`` as a fit can depend on, to key its reuse.

        ``hidden`` names the columns that only fitting sees.
        """

    def thin(self, posterior: Posterior, n_draws: int) -> Posterior:
        """Return a posterior that gives ``n_draws`` a row, if the model lets us choose."""

    def statuses(self, rows: pd.DataFrame) -> Array:
        """Return, for each row, ``"ok"`` or why it cannot be predicted."""

    def predict(self, posterior: Posterior, rows: pd.DataFrame, seed: int) -> Iterator[Array]:
        """Yield draws (n_block_rows, n_draws) for consecutive blocks of usable ``rows``.

        Blocks are fixed by row position, and each starts from the same random state. A
        ``predict`` that shares its noise between rows thus gives a row the same draws in any shard.
        """

    def verify(self, posterior: Posterior, rows: pd.DataFrame) -> None:
        """Raise an InputError if ``predict`` would be wrong. Called once, after the main fit.

        ``rows`` are the ones that were fitted, with their outcomes.
        """
