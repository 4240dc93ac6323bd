"""A scale on which a target is easy for Gaussians, and the values at which costs are taken."""

from typing import NamedTuple

import numpy as np
import torch
from torch.special import ndtr, ndtri

from pdt.arrays import Array

N_VALUES = 512
MOST_LEVELS = 64
LEVEL_BLUR = 0.1
EDGE_MARGIN = 0.005  # of the range; a smaller one would spend most values on the edges
HEAD_START = 0.02  # of the unchanged target, in log likelihood a row


class _Warp(NamedTuple):
    """The warped target, the warp's mean log slope, and the target at evenly spaced points."""

    warped: Array
    log_slope: float
    values: Array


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
    """Choose the warp under which the target is likeliest to be Gaussian."""
    warps = [_unchanged, _heavy_tailed, _bounded, *[_logarithmic] * bool(target.min() > 0)]
    warp = max((each(target) for each in warps), key=lambda w: w.log_slope - np.log(w.warped.std()))
    values = warp.values.clip(target.min(), target.max())
    values[[0, -1]] = target.min(), target.max()
    return warp.warped, _spanned(warp.warped), values


def _spanned(values: Array) -> Array:
    return np.linspace(values.min(), values.max(), N_VALUES)


def _unchanged(target: Array) -> _Warp:
    span = np.ptp(target)
    return _Warp((target - target.min()) / span, HEAD_START - np.log(span), _spanned(target))


def _logarithmic(target: Array) -> _Warp:
    warped = np.log(target)
    return _Warp(warped, -warped.mean(), np.exp(_spanned(warped)))


def _heavy_tailed(target: Array) -> _Warp:
    centre = np.median(target)
    width = np.median(np.abs(target - centre)[target != centre])
    warped = np.arcsinh((target - centre) / width)
    log_slope = -np.log(np.hypot(width, target - centre)).mean()
    return _Warp(warped, log_slope, centre + width * np.sinh(_spanned(warped)))


def _bounded(target: Array) -> _Warp:
    """Make a uniform prior Gaussian: a mixture fits its sharp edges badly."""
    margin = EDGE_MARGIN * np.ptp(target)
    low, span = target.min() - margin, np.ptp(target) + 2 * margin
    warped = ndtri(torch.from_numpy((target - low) / span)).numpy()
    log_slope = (np.mean(warped**2) + np.log(2 * np.pi)) / 2 - np.log(span)
    return _Warp(warped, log_slope, low + span * ndtr(torch.from_numpy(_spanned(warped))).numpy())
