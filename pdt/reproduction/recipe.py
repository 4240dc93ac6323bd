"""The paper's recipe at several values of λ, trained as one batch."""

from collections.abc import Sequence

import numpy as np

from pdt.arrays import Array
from pdt.correctors.priors import Prior
from pdt.correctors.simple import NetworkCorrector
from pdt.evaluation.evidence import Evidence
from pdt.randomness import Purpose, stream


def sweep_networks(
    evidence: Evidence, prior: Prior, prior_weights: Sequence[float], n_steps: int, seed: int
) -> list[NetworkCorrector]:
    """Train a network for each λ on all rows. The paper holds none out."""
    from pdt.correctors.descent import find_device, training_mode
    from pdt.correctors.paper import train_networks

    trains = np.ones((len(evidence), len(prior_weights)), dtype=bool)
    rng, device = stream(seed, Purpose.LEARN), find_device("cpu")
    with training_mode():
        return train_networks(evidence, prior, prior_weights, trains, rng, device, n_steps)


def fewer_draws(draws: Array, n_draws: int, rng: np.random.Generator) -> Array:
    """Resample each row's draws apart, so that rows do not share their Monte Carlo error."""
    if n_draws >= draws.shape[1]:
        return draws
    return np.take_along_axis(draws, rng.integers(draws.shape[1], size=(len(draws), n_draws)), 1)
