"""The right response grows with the reproduction number, and must be closest when that is low."""

import numpy as np

LARGEST = 23.8148  # the reproduction number that calls for a response of 100


def reproduction_number(theta):
    return theta[:, 0] / theta[:, 1]


def cost(target, action):
    """``target`` has shape (m, 1), and ``action`` and the result have shape (m,)."""
    number = target[:, 0]
    tolerance = 20 / (np.abs(10 - 10 * np.abs(number - 1) / LARGEST) + 0.1)
    return 1 - np.exp(-(((100 * number / LARGEST - action) / tolerance) ** 2))
