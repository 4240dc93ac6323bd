"""The virtual epileptic patient: name one brain region's zone from 50 summaries of its activity."""

import numpy as np

from pdt.amortized.actions import Choices
from pdt.amortized.problems.problem import DecisionProblem, Problem
from pdt.arrays import Array

STEP, N_POINTS, NOISE = 0.1, 1001, 0.1
SAMPLING_RATE = 1e4
NO_PEAK = 100_000
ZONE_EDGES = (-3.05, -2.05)


def prior(n: int, rng: np.random.Generator) -> Array:
    """Draw the excitability, the time constant and the two initial states."""
    return rng.uniform([-5, 0.1, -5, 0], [0, 50, 0, 5], (n, 4))


def simulator(theta: Array, rng: np.random.Generator) -> Array:
    with np.errstate(all="ignore"):
        series = activity(theta, rng)
        stable = (np.abs(series) < 1e3).all(axis=1)
    x = np.full((len(theta), 50), np.nan)
    if stable.any():
        x[stable] = summarise(series[stable])
    return x


def activity(theta: Array, rng: np.random.Generator) -> Array:
    """Return the Epileptor's fast variable, (n, 1001), by Euler-Maruyama."""
    eta, tau, fast, slow = theta.T
    series = [fast]
    for kick, slow_kick in rng.normal(0, NOISE * STEP**0.5, (N_POINTS - 1, 2, len(theta))):
        fast, slow = (
            fast + STEP * (4.1 - fast * fast * (fast + 2) - slow) + kick,
            slow + STEP * (4 * (fast - eta) - slow) / tau + slow_kick,
        )
        series.append(fast)
    return np.column_stack(series)


def summarise(series: Array) -> Array:
    from scipy import signal

    _, power = signal.periodogram(series, SAMPLING_RATE)
    analytic = signal.hilbert(series)
    power_moments = _central_moments(power, 10)
    columns = [
        *_basic_five(series),
        *_central_moments(series, 10),
        np.trapezoid(series, dx=1 / SAMPLING_RATE),
        (series**2).sum(axis=1),
        np.ones(len(series)),
        *_peaks(series),
        power.max(axis=1),
        *_basic_five(power),
        *power_moments[:5],
        *power_moments,
        (power**2).sum(axis=1),
        *_basic_five(np.abs(analytic)),
        *_basic_five(np.unwrap(np.angle(analytic))),
    ]
    return np.column_stack(columns)


def cost(target: Array, action: Array) -> Array:
    return np.asarray(np.digitize(target[:, 0], ZONE_EDGES) != action, dtype=np.float64)


def _central_moments(series: Array, highest: int) -> list[Array]:
    """Return the moments from the second on."""
    centred = series - series.mean(axis=1, keepdims=True)
    power, moments = centred.copy(), []
    for _ in range(2, highest + 1):
        power *= centred
        moments.append(power.mean(axis=1))
    return moments


def _basic_five(series: Array) -> list[Array]:
    variance, third, fourth = _central_moments(series, 4)
    centres = series.mean(axis=1), np.median(series, axis=1)
    return [*centres, np.sqrt(variance), third / variance**1.5, fourth / variance**2 - 3]


def _peaks(series: Array) -> Array:
    """Return the number of peaks of each row, and the place of its first."""
    from scipy import signal

    smooth = signal.savgol_filter(series, 11, 3)
    found = (signal.find_peaks(row, height=0, width=5, rel_height=0.3)[0] for row in smooth)
    return np.array([(len(peaks), peaks[0] if len(peaks) else NO_PEAK) for peaks in found]).T


DECISION = DecisionProblem(lambda theta: theta[:, 0], cost, Choices((0, 1, 2)))
PROBLEM = Problem(prior, simulator, {"bvep": DECISION})
