"""The correctors that compete, from a plain shift to a detailed curve."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pdt.arrays import Array
from pdt.correctors.curves.features import COLUMNS, FREQUENCIES

FREE = 1e4


class Start(IntEnum):
    """The decisions from which a candidate sets out, and towards which its curves are shrunk."""

    PLUG_IN = 0
    CONSTANT = 1
    CENTRE = 2


class Unit(IntEnum):
    """What a candidate's correction is a multiple of."""

    FIXED = 0
    SPREAD = 1
    SCALE = 2


def prior_variances(by_column: Mapping[str, float], smoothness: float = 2) -> Array:
    """Return a prior variance for each column of the basis; zero leaves a column out.

    A cosine's variance falls with its frequency to the power ``smoothness``.
    """
    variances = {"constant": FREE, **by_column}
    return np.asarray([variances.get(name, 0.0) for name in COLUMNS] / FREQUENCIES**smoothness)


@dataclass(frozen=True)
class Candidate:
    """A corrector that decides ``start + unit × (basis @ weights)``."""

    name: str
    start: Start
    unit: Unit
    terms: Mapping[str, float] = field(default_factory=dict)
    smoothness: float = 2

    @property
    def variances(self) -> Array:
        # Rows with other cost ratios need other corrections, whatever else is learned.
        costs = {"odds": 1.0, "odds cosine": 0.01}
        return prior_variances({**costs, **self.terms}, self.smoothness)


def _curve(strength: float) -> dict[str, float]:
    shares = {
        "location": 1,
        "location cosine": 1,
        "spread": 0.3,
        "spread cosine": 0.3,
        "shape": 0.05,
    }
    return {name: share * strength for name, share in shares.items()}


CANDIDATES = (
    Candidate("constant", Start.CONSTANT, Unit.FIXED),
    Candidate("shift", Start.PLUG_IN, Unit.FIXED),
    Candidate("shift in units of spread", Start.PLUG_IN, Unit.SPREAD),
    Candidate("curve from the constant", Start.CONSTANT, Unit.FIXED, _curve(0.1), 3),
    Candidate("centre and scale with a curve", Start.CENTRE, Unit.SCALE, _curve(0.2), 3),
    Candidate("centre and scale with a detailed curve", Start.CENTRE, Unit.SCALE, _curve(0.2), 1.5),
)
