"""The paper's priors on decisions, which keep a corrector faithful to the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdt.arrays import Array
from pdt.errors import InputError

PRIOR_WEIGHTS = (0.0, 0.1, 0.3, 1.0, 5.0)
LEAST_SCALE = 0.1


@dataclass(frozen=True)
class Prior:
    """A Gaussian on each row's decision. It adds ``λ (h − centre)² / (2 scale²)`` to its loss."""

    centre: Array
    scale: Array


def plug_in_prior(plug_in: Array) -> Prior:
    """Return Eq. 4: the plug-in decisions, with unit variance."""
    return Prior(plug_in, np.ones(len(plug_in)))


def bootstrap_prior(refit_plug_ins: Sequence[Array]) -> Prior:
    """Return Eq. 5: the mean and standard deviation of the refits' plug-in decisions.

    Refits can agree exactly, so the deviation has a floor, at a tenth of its mean over rows.
    """
    centre, scale = np.mean(refit_plug_ins, axis=0), np.std(refit_plug_ins, axis=0)
    return Prior(centre, np.maximum(scale, LEAST_SCALE * (float(scale.mean()) or 1.0)))


def kept_share(prior_weight: float) -> float:
    """Return the share of a correction that survives Eq. 4 at weight λ.

    In standardised units, risk near its minimum m is (h − m)² / 2. Adding λ (h − plug-in)² / 2
    moves the minimum to this share of the way from the plug-in, so one training serves every λ.
    """
    return 1 / (1 + prior_weight)


def weights_to_try(prior_weight: float | None) -> tuple[float, ...]:
    if prior_weight is None:
        return PRIOR_WEIGHTS
    if not 0 <= prior_weight < math.inf:
        raise InputError(f"prior_weight must be None or a number from 0 up, not {prior_weight!r}")
    return (float(prior_weight),)
