"""A straight line with Gaussian noise, which costs almost nothing to fit or to sample."""

import numpy as np


class Line:
    def fit(self, rows, seed):
        line = np.polyfit(rows["x"], rows["y"], 1)
        return {"line": line, "sd": np.std(rows["y"] - np.polyval(line, rows["x"]))}

    def predict(self, posterior, rows, rng):
        mean = np.polyval(posterior["line"], rows["x"].to_numpy()).astype(np.float32)
        return mean[:, None] + (posterior["sd"] * rng.standard_normal(1000)).astype(np.float32)
