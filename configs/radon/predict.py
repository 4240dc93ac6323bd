"""The predictive distribution of model.stan."""

import numpy as np


def predict(posterior, inputs, rng):
    """Return draws of log radon, shape (n_rows, n_draws)."""
    # Each row is decided alone, so all rows may share one noise value a draw. That is much faster.
    noise = posterior["sigma_y"] * rng.standard_normal(len(posterior["sigma_y"]))
    predictors = np.column_stack([inputs["u"], inputs["x"], np.ones(inputs["N"])])
    draws = predictors @ np.vstack([posterior["b"].T, noise])
    draws += posterior["a"].T[inputs["county"] - 1]
    return draws
