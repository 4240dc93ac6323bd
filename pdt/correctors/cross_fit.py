"""What any way of learning a corrector returns."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from pdt.arrays import Array, Indices
from pdt.decisions.corrector import Corrector


@dataclass(frozen=True)
class CrossFit:
    """A corrector trained on all rows, and the decisions of its like on rows that it had not seen.

    Neither the training nor the choice among candidates saw a row of ``held_out``. ``chosen``
    gives each candidate's share of the decision.
    """

    corrector: Corrector
    held_out: Array
    chosen: dict[str, float]
    risk_by_prior_weight: dict[float, float] = field(default_factory=dict)


class Family(Protocol):
    """Candidate correctors, trained on all rows and without each fold. The blend needs no more."""

    @property
    def held_out(self) -> dict[str, Array]:
        """Each candidate's decisions, by its name, from the fold that left the row out."""

    def corrector(self, shares: Array) -> Corrector:
        """Return the candidates' average by ``shares``. The rest goes to the plug-in."""


def training_rows(folds: Indices) -> Array:
    """Mark the rows outside each fold, and then all rows: (n_rows, n_folds + 1)."""
    return np.asarray(folds[:, None] != np.arange(folds.max() + 2))


def choose(losses: Array, folds: Indices) -> tuple[int, Indices]:
    """Return the column of least loss, and for each row the one that the other folds choose."""
    *others, best = (losses[rows].sum(axis=0).argmin() for rows in training_rows(folds).T)
    return int(best), np.array(others)[folds]
