import numpy as np
import pytest

from pdt import amortized


class Conjugate:
    """theta ~ N(0, 1) and x ~ N(theta, 1), so that theta | x ~ N(x / 2, 1 / 2)."""

    actions = amortized.Interval(-4, 4)
    observed = np.linspace(-2, 2, 9)[:, None]

    @staticmethod
    def simulate(n, seed=0, dimensions=1):
        rng = np.random.default_rng(seed)
        theta = rng.normal(size=(n, dimensions))
        return theta, theta + rng.normal(size=theta.shape)

    @staticmethod
    def squared(theta, action):
        return (theta[:, 0] - action) ** 2


@pytest.fixture(scope="session")
def conjugate():
    return Conjugate


@pytest.fixture(scope="session")
def policy(conjugate):
    return amortized.fit(*conjugate.simulate(4000), conjugate.squared, conjugate.actions)
