"""What any way of learning a corrector hands back."""

from dataclasses import dataclass, field

import numpy as np

from pdt.arrays import Array, Indices
from pdt.decisions.corrector import Corrector


@dataclass(frozen=True)
class Lesson:
    """A corrector, with decisions for the training rows that were made without their outcomes.

    In ``held_out``, neither the training nor the choice among candidates saw the row. In
    ``hopeful`` the choice did, so it is less noisy and slightly flattering: it may decide whether
    to correct at all, but is never reported.
    """

    corrector: Corrector
    held_out: Array
    hopeful: Array
    chosen: dict[str, float]
    risk_by_prior_weight: dict[float, float] = field(default_factory=dict)


def choose(losses: Array, folds: Indices) -> tuple[int, Indices]:
    """Return the column of least loss, and for each row the one that the other folds choose."""
    others = [losses[folds != fold].sum(axis=0).argmin() for fold in range(folds.max() + 1)]
    return int(losses.sum(axis=0).argmin()), np.array(others)[folds]
