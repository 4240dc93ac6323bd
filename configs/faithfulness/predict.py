"""The predictive distribution of model.stan."""


def predict(posterior, inputs, rng):
    """Return draws of y, shape (n_rows, n_draws)."""
    noise = posterior["sigma"] * rng.standard_normal(len(posterior["sigma"]))
    return posterior["intercept"] + inputs["x"][:, None] * posterior["slope"] + noise
