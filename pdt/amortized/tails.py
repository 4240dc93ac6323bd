"""Extrapolate the prior's tails, where a cost may bite that no simulation has met.

A new draw lies beyond the greatest of n simulations once in n + 1 times. A cost of 1,000 there adds
0.5 to the risk of a policy that learned from 2,000, unless the policy allows for it.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdt.amortized.costs import Cost
from pdt.arrays import Array, Mask
from pdt.errors import InputError

TAIL_SIZE = 20
LEAST_GROWTH = 0.1  # with less, the simulations crowd against an edge that they must not pass
FAR_WORSE = 10  # times the range of a decision's simulated costs; smooth costs grow less
N_DECISIONS = 50  # that unseen_risk tries
USUAL_LIMITS = np.array([-np.inf, -1, 0, 1, np.inf])


@dataclass(frozen=True)
class Tails:
    """Stretches parameters away from their ``centre``, as far as an exponential tail would reach.

    One step takes the ``size``-th most extreme value of a column to where the most extreme one is
    expected, so a stretched simulation is ``size`` times rarer than the original. ``growth`` and
    ``limits`` are (2, d), for the lower and the upper side.
    """

    centre: Array
    growth: Array
    limits: Array
    repeated: tuple[Array, ...]
    size: int

    @classmethod
    def learn(cls, theta: Array) -> Self:
        ordered, centre = np.sort(theta, axis=0), np.median(theta, axis=0)
        size = int(np.clip(len(theta) // 4, 1, TAIL_SIZE))
        distances = np.abs(np.stack([ordered[: size + 1], ordered[: -size - 2 : -1]]) - centre)
        threshold = distances[:, -1]
        step = (distances[:, :-1].mean(axis=1) - threshold) * np.log(size)
        growth = np.divide(step, threshold, out=np.zeros_like(step), where=threshold > 0)
        # Rates, shares and correlations must stay valid: go at most half way to such a limit.
        below = USUAL_LIMITS[np.searchsorted(USUAL_LIMITS, ordered[0], "right") - 1]
        above = USUAL_LIMITS[np.searchsorted(USUAL_LIMITS, ordered[-1], "left")]
        edges = ordered[[0, -1]]
        limits = np.where(growth > LEAST_GROWTH, (edges + np.stack([below, above])) / 2, edges)
        repeated = tuple(each[1:][np.diff(each) == 0] for each in ordered.T)
        return cls(centre, growth, limits, repeated, size)

    def stretch(self, theta: Array, steps: float = 1) -> Array:
        """Return ``theta`` farther out. A value that repeats is an atom or a level, and stays."""
        growth = np.where(theta < self.centre, self.growth[0], self.growth[1])
        stretched = (theta + steps * growth * (theta - self.centre)).clip(*self.limits)
        stays = np.column_stack(list(map(np.isin, theta.T, self.repeated))) | (growth == 0)
        return np.where(stays, theta, stretched)


def is_defined(cost: Cost, theta: Array, actions: Array) -> Mask:
    """Tell under which rows of ``theta`` the cost is finite. A stretched one may be impossible."""
    with suppress(InputError), np.errstate(all="ignore"):
        cost.table(theta, actions)
        return np.ones(len(theta), dtype=bool)
    if len(theta) == 1:
        return np.zeros(1, dtype=bool)
    return np.concatenate([is_defined(cost, half, actions) for half in np.array_split(theta, 2)])


def unseen_risk(cost: Cost, theta: Array, decisions: Array) -> float:
    """Estimate what ``decisions`` cost, on average, in outcomes far worse than under ``theta``.

    ``theta`` is stretched by up to four steps, and each excess is weighed by how rare it would be.
    """
    tails, decisions = Tails.learn(theta), decisions[:N_DECISIONS]
    simulated, risks = cost.table(theta, decisions), [0.0]
    ordinary = simulated.max(axis=0) + FAR_WORSE * np.ptp(simulated, axis=0)
    for steps in (0.5, 1, 1.5, 2, 3, 4):
        stretched = tails.stretch(theta, steps)
        if (valid := is_defined(cost, stretched, decisions)).any():
            excess = np.maximum(cost.table(stretched[valid], decisions) - ordinary, 0)
            risks.append(excess.mean(axis=1).sum() / len(theta) / tails.size**steps)
    return max(risks)
