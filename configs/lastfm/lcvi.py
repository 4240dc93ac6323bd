"""Loss-calibrated variational inference (LCVI), the rival method of the paper's Figure 2.

LCVI adds E_θ log E_y exp(−γ loss(y, h)) to the ELBO for each training cell, and maximises over the
decision h too. Its authors draw one y for each θ, which makes the term −γ E loss(y, h). At the best
h, that depends only on the predictive variance v: it is −γ v for the squared loss, and for the
tilted loss at level t, taking the predictive as Gaussian, −γ φ(Φ⁻¹(t)) √v. So LCVI only charges
more for variance, and the same coordinate updates fit it.
"""

from statistics import NormalDist

from model import MatrixFactorization


class CalibratedToSquared(MatrixFactorization):
    def __init__(self, gamma):
        self.gamma = gamma

    def variance_weights(self, counts, users, artists):
        return counts * (1 + 2 * self.gamma)


class CalibratedToTilted(MatrixFactorization):
    def __init__(self, level, gamma):
        self.price = gamma * NormalDist().pdf(NormalDist().inv_cdf(level))

    def variance_weights(self, counts, users, artists):
        """√v lies below its tangent, so updates that charge the tangent still raise the bound."""
        (z_mean, z_variance), (w_mean, w_variance) = users, artists
        variance = 1 + z_mean**2 @ w_variance.T + z_variance @ (w_mean**2 + w_variance).T
        return counts * (1 + self.price / variance.sqrt())


# The authors' values of γ. Name one as `model: {python: lcvi.py:tilted_50}`.
tilted_20 = CalibratedToTilted(0.2, gamma=1.62)
tilted_50 = CalibratedToTilted(0.5, gamma=1.0)
tilted_80 = CalibratedToTilted(0.8, gamma=1.62)
squared = CalibratedToSquared(gamma=0.3)
