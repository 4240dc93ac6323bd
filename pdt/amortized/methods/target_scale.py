"""A scale on which a target is easy for Gaussians, and the values at which costs are taken."""

import numpy as np

from pdt.arrays import Array

N_VALUES = 512
MOST_LEVELS = 64
LEVEL_BLUR = 0.1
NOTABLE_GAIN = 0.02  # in log likelihood a row


def target_scale(target: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the target's z-scores, evenly spaced points among them, and the target at each."""
    levels, ranks = np.unique(target, return_inverse=True)
    if len(levels) <= min(MOST_LEVELS, len(target) / 4) or _repeated_counts(levels, len(target)):
        # A discrete target, such as a model's index: the cost sees only values that occur.
        warped = ranks + LEVEL_BLUR * rng.standard_normal(len(target))
        points = np.linspace(-0.49, len(levels) - 0.51, N_VALUES)
        values = levels[np.rint(points).astype(np.intp)]
    else:
        warped, points, values = _continuous(target)
    mean, deviation = warped.mean(), warped.std()
    return (warped - mean) / deviation, (points - mean) / deviation, values


def _repeated_counts(levels: Array, n_rows: int) -> bool:
    return len(levels) <= n_rows / 4 and np.array_equal(levels, levels.round())


def _continuous(target: Array) -> tuple[Array, Array, Array]:
    """Keep the target, or take its logarithm or its asinh, whichever looks most Gaussian."""
    low, high, centre = target.min(), target.max(), np.median(target)
    width = np.median(np.abs(target - centre)[target != centre])
    scaled = (target - centre) / width

    def spanned(warped: Array) -> Array:
        return np.linspace(warped.min(), warped.max(), N_VALUES)

    # Each holds the warped target, the warp's log slope, and the target at evenly spaced points.
    warps = [(scaled, NOTABLE_GAIN - np.log(width), spanned(target))]
    squeezed = np.arcsinh(scaled)
    slope = -np.log(width * np.hypot(1, scaled)).mean()
    warps.append((squeezed, slope, centre + width * np.sinh(spanned(squeezed))))
    if low > 0:
        logged = np.log(target)
        warps.append((logged, -logged.mean(), np.exp(spanned(logged))))
    warped, _, values = max(warps, key=lambda warp: warp[1] - np.log(warp[0].std()))
    values[[0, -1]] = low, high
    return warped, spanned(warped), values.clip(low, high)
