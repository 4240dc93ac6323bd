"""An SIR epidemic among a million people, of whom 1,000 are tested every 17 days."""

import numpy as np

from pdt.amortized.problems.sir import infected_share


def prior(n, rng):
    """Draw the contact rate beta and the recovery rate gamma: shape (n, 2)."""
    return rng.lognormal(np.log([0.4, 0.125]), [0.5, 0.2], size=(n, 2))


def simulator(theta, rng):
    """Count the positive tests in each survey: shape (n, 10)."""
    return rng.binomial(1000, infected_share(theta))
