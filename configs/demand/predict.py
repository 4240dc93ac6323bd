"""The predictive distribution of model.stan."""

import numpy as np


def predict(posterior, inputs, rng):
    """Return draws of demand in portions, shape (n_rows, n_draws)."""
    ingredient, weekday = inputs["ingredient"] - 1, inputs["weekday"] - 1
    effects = posterior["pattern"][:, ingredient, weekday].T + inputs["X"] @ posterior["beta"].T
    mean = inputs["usual"][:, None] * np.exp(effects)
    dispersion = posterior["dispersion"]
    return rng.negative_binomial(dispersion, dispersion / (dispersion + mean))
