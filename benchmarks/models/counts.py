"""Daily demand as a rate for each item and weekday, times shared effects of the calendar."""

import numpy as np
import pandas as pd

N_DRAWS = 1000


class Poisson:
    """Gamma posteriors for the rates. It knows nothing of trends, and is too narrow."""

    def fit(self, rows, seed):
        cells, names = pd.factorize(cell_names(rows))
        demand, special = rows["demand"].to_numpy(), rows["holiday"].to_numpy() > 0
        totals, days = np.bincount(cells, demand), np.bincount(cells)
        mean = (totals / days)[cells]
        lift = (demand[special].sum() + 1) / (mean[special].sum() + 1)
        mean = mean * np.where(special, lift, 1)
        excess = np.bincount(cells, (demand - mean) ** 2 - mean) / np.bincount(cells, mean**2 + 1)
        rng = np.random.default_rng(seed)
        return {
            "names": np.asarray(names, dtype=str),
            "rate": rng.gamma(totals[:, None] + 0.5, 1 / days[:, None], (len(names), N_DRAWS)),
            "lift": np.array(lift),
            "shape": 1 / excess.clip(0.005, 5),
        }

    def predict(self, posterior, rows, rng):
        cells = pd.Index(posterior["names"]).get_indexer(cell_names(rows))
        lift = np.where(rows["holiday"] > 0, posterior["lift"], 1)
        rates = posterior["rate"][cells] * lift[:, None]
        return np.where(
            cells[:, None] < 0, np.nan, self.sample(rates, posterior["shape"][cells], rng)
        )

    def sample(self, rates, shape, rng):
        return rng.poisson(rates)


class NegativeBinomial(Poisson):
    """The same rates, with each cell's overdispersion estimated by moments."""

    def sample(self, rates, shape, rng):
        return rng.negative_binomial(shape[:, None], shape[:, None] / (shape[:, None] + rates))


def cell_names(rows):
    return rows["item"].astype(str) + " " + rows["weekday"].astype(str)
