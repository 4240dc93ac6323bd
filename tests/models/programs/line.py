def predict(posterior, inputs, rng):
    intercept, slope = posterior["beta"].T
    return intercept + inputs["x"][:, None] * slope + rng.standard_normal(len(slope))
