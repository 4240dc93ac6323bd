"""A scale on which a target is easy for Gaussians, and the values at which costs are taken."""

from typing import NamedTuple

import numpy as np
import torch
from torch.special import ndtr, ndtri

from pdt.amortized.tails import Tails
from pdt.arrays import Array

N_VALUES = 512
MOST_LEVELS = 64
MOST_ATOMS = 32
ATOM_EXCESS = 3  # times as frequent as a typical value
LEVEL_BLUR = 0.1
EDGE_MARGIN = 0.005  # of the range; a smaller one would spend most values on the edges
PEAK_SHARE = 0.1
HEAD_START = 0.02  # of the unchanged target, in log likelihood a row


class _Warp(NamedTuple):
    """The warped target, the warp's mean log slope, and even ``points`` with the target at each."""

    warped: Array
    log_slope: float
    points: Array
    values: Array


def find_atoms(target: Array) -> Array:
    """Return the values that hold a mass of their own in a target that is otherwise continuous."""
    levels, counts = np.unique(target, return_counts=True)
    if _is_discrete(levels, len(target)):
        return levels[:0]
    commonest = np.argsort(-counts, kind="stable")[:MOST_ATOMS]
    return np.asarray(levels[commonest[counts[commonest] > ATOM_EXCESS * np.median(counts)]])


def target_scale(target: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the target's z-scores, evenly spaced points among them, and the target at each."""
    levels, ranks = np.unique(target, return_inverse=True)
    if _is_discrete(levels, len(target)):
        # A discrete target, such as a model's index: the cost sees only values that occur.
        warped = ranks + LEVEL_BLUR * rng.standard_normal(len(target))
        points = np.linspace(-0.49, len(levels) - 0.51, N_VALUES)
        values = levels[np.rint(points).astype(np.intp)]
    else:
        warped, points, values = _continuous(target)
    mean, deviation = warped.mean(), warped.std()
    return (warped - mean) / deviation, (points - mean) / deviation, values


def _is_discrete(levels: Array, n_rows: int) -> bool:
    few_or_whole = len(levels) <= MOST_LEVELS or np.array_equal(levels, levels.round())
    return few_or_whole and len(levels) <= n_rows / 4


def _continuous(target: Array) -> tuple[Array, Array, Array]:
    """Choose the warp under which the target is likeliest to be Gaussian."""
    ends = Tails.learn(target[:, None]).stretch(np.array([[target.min()], [target.max()]]))[:, 0]
    kinds = [_unchanged, _heavy_tailed, _peaked, _bounded, *[_logarithmic] * bool(target.min() > 0)]
    warps = (kind(target, ends) for kind in kinds)
    warp = max(warps, key=lambda each: each.log_slope - np.log(each.warped.std()))
    return warp.warped, warp.points, warp.values.clip(*ends)


def _spanned(values: Array) -> Array:
    return np.linspace(values.min(), values.max(), N_VALUES)


def _unchanged(target: Array, ends: Array) -> _Warp:
    low, span, values = target.min(), np.ptp(target), _spanned(ends)
    return _Warp((target - low) / span, HEAD_START - np.log(span), (values - low) / span, values)


def _logarithmic(target: Array, ends: Array) -> _Warp:
    warped, points = np.log(target), _spanned(np.log(ends))
    return _Warp(warped, -warped.mean(), points, np.exp(points))


def _heavy_tailed(target: Array, ends: Array) -> _Warp:
    centre = np.median(target)
    return _asinh(target, ends, centre, np.median(np.abs(target - centre)[target != centre]))


def _peaked(target: Array, ends: Array) -> _Warp:
    """Magnify the densest values: a narrow spike would fall between evenly spaced ones."""
    levels = np.unique(target)
    count = max(int(PEAK_SHARE * len(levels)), 1)
    widths = levels[count:] - levels[:-count]
    return _asinh(target, ends, levels[widths.argmin() + count // 2], widths.min())


def _asinh(target: Array, ends: Array, centre: float, width: float) -> _Warp:
    warped, points = (np.arcsinh((each - centre) / width) for each in (target, ends))
    log_slope, points = -np.log(np.hypot(width, target - centre)).mean(), _spanned(points)
    return _Warp(warped, log_slope, points, centre + width * np.sinh(points))


def _bounded(target: Array, ends: Array) -> _Warp:
    """Make a uniform prior Gaussian: a mixture fits its sharp edges badly. It has no tails."""
    margin = EDGE_MARGIN * np.ptp(target)
    low, span = target.min() - margin, np.ptp(target) + 2 * margin
    warped = ndtri(torch.from_numpy((target - low) / span)).numpy()
    log_slope, points = (
        (np.mean(warped**2) + np.log(2 * np.pi)) / 2 - np.log(span),
        _spanned(warped),
    )
    values = low + span * ndtr(torch.from_numpy(points)).numpy()
    return _Warp(warped, log_slope, points, values.clip(target.min(), target.max()))
