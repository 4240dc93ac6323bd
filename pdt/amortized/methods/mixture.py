"""The default for one target: learn its posterior, and integrate any cost over that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pdt.amortized.actions import Actions
from pdt.amortized.costs import Cost
from pdt.amortized.methods.protocol import Menu
from pdt.amortized.methods.weighted import Weighted
from pdt.arrays import Array

N_COMPONENTS = 5
LOG_DEVIATIONS = (-6.0, 3.0)
ROWS_IN_CACHE = 8
LARGEST_EXPONENT = 60.0  # beyond it float32 turns denormal, and many times slower


@dataclass(frozen=True)
class Mixture(Weighted):
    """Gaussians over a scale on which the target's ``values`` lie at evenly spaced ``points``."""

    points: Array

    learns_cost: ClassVar[bool] = False

    def menu(self, cost: Cost, actions: Actions, theta: Array) -> Menu:
        return Menu(cost, actions, actions.grid_for(cost, self.values[::2]), self.values)

    def believe(self, x: Array) -> Array:
        """Return the probability of each value, (n_rows, n_values)."""
        logits, means, log_deviations = components(self.ensemble(x))
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        # A Gaussian narrower than the spacing, or beyond the ends, would miss every point.
        deviations = np.maximum(np.exp(log_deviations), (self.points[1] - self.points[0]) / 2)
        means = means.clip(self.points[0], self.points[-1])
        by_row = [part.reshape(-1, len(x)).T for part in (shares, means, deviations)]
        cuts = range(ROWS_IN_CACHE, len(x), ROWS_IN_CACHE)
        blocks = map(self._masses, *(np.split(part, cuts) for part in by_row))
        masses = np.concatenate(list(blocks), dtype=np.float64)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def _masses(self, shares: Array, means: Array, deviations: Array) -> Array:
        heights = np.subtract(self.points, means[:, :, None], order="C")
        heights *= heights
        heights *= -0.5 / deviations[:, :, None] ** 2
        np.exp(np.maximum(heights, -LARGEST_EXPONENT, out=heights), out=heights)
        weights = np.maximum(shares / (heights @ np.ones_like(self.points)), 1e-10)
        return np.asarray((weights[:, None] @ heights)[:, 0])


def components(outputs: Any) -> Sequence[Any]:
    """Split outputs into logits, means and log deviations, (n_members, n_components, n_rows)."""
    logits, means, log_deviations = (
        outputs[:, start : start + N_COMPONENTS]
        for start in range(0, 3 * N_COMPONENTS, N_COMPONENTS)
    )
    return logits, means, log_deviations.clip(*LOG_DEVIATIONS)
