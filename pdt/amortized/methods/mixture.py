"""The default for one target: learn its posterior, and integrate any cost over that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import CostTable
from pdt.amortized.methods.weighted import Weighted
from pdt.amortized.tails import is_defined
from pdt.arrays import Array

N_COMPONENTS = 5
LOG_DEVIATIONS = (-6.0, 3.0)
ROWS_IN_CACHE = 8
LARGEST_EXPONENT = 60.0  # beyond it float32 turns denormal, and many times slower


@dataclass(frozen=True)
class Mixture(Weighted):
    """Gaussians over a scale on which the target's ``values`` lie at evenly spaced ``points``.

    Any further ``values`` are atoms, and each of those has a probability of its own.
    """

    points: Array

    learns_cost: ClassVar[bool] = False

    def cost_table(self, cost: Cost, actions: Actions, theta: Array) -> CostTable:
        # The outermost values lie beyond the simulations, where the cost may be undefined.
        defined = is_defined(cost, self.values, actions.grid())[:, None]
        values = np.where(defined, self.values, self.values.clip(theta.min(), theta.max()))
        spread, atoms = np.split(values, [len(self.points)])
        return CostTable(
            cost, actions, actions.grid_for(cost, np.vstack([spread[::2], atoms])), values
        )

    def predict(self, x: Array) -> Array:
        """Return the probability of each value, (n_rows, n_values)."""
        logits, means, log_deviations, atoms = components(self.ensemble(x))
        logits = np.concatenate([logits, atoms], axis=1)
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        shares, atoms = np.split(shares, [N_COMPONENTS], axis=1)
        # A Gaussian narrower than the spacing, or beyond the ends, would miss every point.
        deviations = np.maximum(np.exp(log_deviations), (self.points[1] - self.points[0]) / 2)
        means = means.clip(self.points[0], self.points[-1])
        by_row = [part.reshape(-1, len(x)).T for part in (shares, means, deviations)]
        cuts = range(ROWS_IN_CACHE, len(x), ROWS_IN_CACHE)
        blocks = map(self._masses, *(np.split(part, cuts) for part in by_row))
        masses = np.hstack([np.concatenate(list(blocks)), atoms.sum(axis=0).T], dtype=np.float64)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def _masses(self, shares: Array, means: Array, deviations: Array) -> Array:
        heights = np.subtract(self.points, means[:, :, None], order="C")
        heights *= heights
        heights *= -0.5 / deviations[:, :, None] ** 2
        np.exp(np.maximum(heights, -LARGEST_EXPONENT, out=heights), out=heights)
        weights = np.maximum(shares / (heights @ np.ones_like(self.points)), 1e-10)
        return np.asarray((weights[:, None] @ heights)[:, 0])


def components(outputs: Any) -> Sequence[Any]:
    """Split outputs into the Gaussians' logits, means and log deviations, and the atoms' logits.

    Each is (n_members, n, n_rows).
    """
    logits, means, log_deviations = (
        outputs[:, start : start + N_COMPONENTS]
        for start in range(0, 3 * N_COMPONENTS, N_COMPONENTS)
    )
    return logits, means, log_deviations.clip(*LOG_DEVIATIONS), outputs[:, 3 * N_COMPONENTS :]
