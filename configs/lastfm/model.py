"""Matrix factorization, Y ~ N(ZW, 1), under a mean-field Gaussian approximation."""

import numpy as np

SIZES = {"user": 992, "artist": 100}  # ids run from 0 to one less than these
RANK = 20
PRIOR_SD = 10.0
N_SWEEPS = 100
N_DRAWS = 1000


class MatrixFactorization:
    def fit(self, rows, seed):
        import torch  # here, so that checking a config and scoring do not wait for it

        counts, totals = (torch.tensor(each, dtype=torch.float32) for each in cell_sums(rows))
        generator = torch.Generator().manual_seed(seed)
        means = torch.randn(SIZES["artist"], RANK, generator=generator)
        artists = means, torch.ones_like(means)
        weights = counts
        for _ in range(N_SWEEPS):
            users = best_factors(counts, totals, weights, *artists)
            artists = best_factors(counts.T, totals.T, weights.T, *users)
            weights = self.variance_weights(counts, users, artists)
        return {
            "user_mean": users[0],
            "user_sd": users[1].sqrt(),
            "artist_mean": artists[0],
            "artist_sd": artists[1].sqrt(),
            "noise": shared_noise(seed),
        }

    def variance_weights(self, counts, users, artists):
        """The ELBO charges a cell's variance as it does its squared error: once for each row."""
        return counts

    def predict(self, posterior, rows, rng):
        """Expand (m + s e)(m' + s' e'), so that all draws are one matrix product."""
        user, artist = ids(rows, "user"), ids(rows, "artist")
        z_mean, z_sd = posterior["user_mean"][user], posterior["user_sd"][user]
        w_mean, w_sd = posterior["artist_mean"][artist], posterior["artist_sd"][artist]
        mean = (z_mean * w_mean).sum(axis=1, keepdims=True)
        weights = np.hstack([z_sd * w_mean, z_mean * w_sd, z_sd * w_sd, np.ones_like(mean), mean])
        return weights @ posterior["noise"]

    def statuses(self, rows):
        statuses = np.full(len(rows), "ok", dtype=object)
        for column, size in SIZES.items():
            known = [*range(size), *map(str, range(size))]
            statuses[~rows[column].isin(known)] = f"unknown {column}"
        return statuses


def ids(rows, column):
    """Ids are text in a CSV table, and integers in Parquet."""
    return rows[column].to_numpy().astype(np.intp)


def cell_sums(rows):
    """Return each cell's number of rows and their sum. A bootstrap resample repeats rows."""
    cells = ids(rows, "user"), ids(rows, "artist")
    counts, totals = np.zeros((2, SIZES["user"], SIZES["artist"]))
    np.add.at(counts, cells, 1)
    np.add.at(totals, cells, rows["log_plays"].to_numpy(dtype=float))
    return counts, totals


def best_factors(counts, totals, weights, other_means, other_variances):
    """Return the means and variances of one side that maximise the ELBO, given the other's."""
    import torch

    products = (other_means[:, :, None] * other_means[:, None]).flatten(1)
    ridge = weights @ other_variances + 1 / PRIOR_SD**2
    precisions = (counts @ products).view(-1, RANK, RANK) + ridge.diag_embed()
    means = torch.linalg.solve(precisions, totals @ other_means)
    return means, 1 / (weights @ other_means**2 + ridge)


def shared_noise(seed):
    """Return the terms e, e', e e', the outcome's noise and 1, as rows of N_DRAWS values.

    Each row of the table is decided alone, so all may share their noise. They then share its Monte
    Carlo error too, which scrambled Sobol points keep small.
    """
    import torch

    sobol = torch.quasirandom.SobolEngine(2 * RANK + 1, scramble=True, seed=seed)
    normals = torch.special.ndtri(sobol.draw(N_DRAWS, dtype=torch.float64).clamp(min=1e-10))
    outcome, user, artist = normals.float().T.split([1, RANK, RANK])
    return torch.cat([user, artist, user * artist, outcome, torch.ones_like(outcome)])
