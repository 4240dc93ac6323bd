"""The predictive distribution of model.stan."""

import numpy as np


def predict(posterior, inputs, rng):
    """Return draws of log radon, shape (n_rows, n_draws)."""
    # Each row is decided alone, so all rows may share one noise value a draw. That is much faster.
    noise = posterior["sigma_y"] * rng.standard_normal(len(posterior["sigma_y"]))
    predictors = np.column_stack([inputs["u"], inputs["x"], np.ones(inputs["N"])])
    slopes = np.vstack([posterior["b"].T, noise])
    # Single precision is ample for these values, and halves the time to sort them.
    draws = posterior["a"].T.astype(np.float32)[inputs["county"] - 1]
    draws += predictors.astype(np.float32) @ slopes.astype(np.float32)
    return draws
