"""The design matrix and the predictive distribution of model.stan."""

import numpy as np


def spectra(rows):
    """Return the columns nm1100 to nm2498, as they were measured."""
    return rows.filter(regex=r"^nm\d+$").to_numpy(dtype=float)


def predict(posterior, inputs, rng):
    """Return draws of starch content, shape (n_rows, n_draws)."""
    sigma = np.exp(posterior["log_sigma"])
    mean = posterior["intercept"] + inputs["X"] @ posterior["beta"].T
    return mean + sigma * rng.standard_normal(len(sigma))
