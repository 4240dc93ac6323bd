"""Train a corrector by one of the methods, with cross-fitting."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pdt.arrays import Array, Device, Indices
from pdt.correctors.cross_fit import CrossFit
from pdt.correctors.priors import Prior, plug_in_prior, weights_to_try
from pdt.correctors.simple import ConstantCorrector
from pdt.errors import InputError
from pdt.evaluation.evidence import Evidence
from pdt.learning.resampling import assign_folds
from pdt.randomness import Purpose, stream

Method = Literal["committee", "paper", "quantile"]

N_FOLDS = 10
MIN_ROWS = 30
MIN_GROUPS = 5
MAX_ROWS = 60_000


@dataclass(frozen=True)
class Learner:
    """How correctors are learned. ``prior_weight`` is λ, or None to choose it on held-out rows."""

    method: Method = "committee"
    prior_weight: float | None = None
    seed: int = 0
    device: Device = "auto"

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"method must be committee, paper or quantile, not {self.method!r}")
        if not (isinstance(self.seed, int | np.integer) and self.seed >= 0):
            raise InputError(f"seed must be a whole number from 0 up, not {self.seed!r}")
        if self.device not in ("auto", "cpu"):  # refused now, as a sound model trains nothing
            from pdt.correctors.descent import find_device

            find_device(self.device)
        weights_to_try(self.prior_weight)

    def folds(self, evidence: Evidence) -> Indices:
        return assign_folds(evidence.clusters, N_FOLDS, stream(self.seed, Purpose.LEARN))

    def cross_fit(self, evidence: Evidence, folds: Indices, prior: Prior | None = None) -> CrossFit:
        """Learn by this method. With too few rows for that, learn only the best constant."""
        if not enough_to_learn(evidence):
            corrector = ConstantCorrector(evidence.best_constant())
            return CrossFit(corrector, held_out_constant(evidence, folds), {"constant": 1.0})

        # Torch takes a second and 200 MB to import, and only training needs it.
        from pdt.correctors.blend import learn_blend
        from pdt.correctors.descent import find_device, training_mode
        from pdt.correctors.paper import learn_level, learn_network

        rng = stream(self.seed, Purpose.LEARN, 1)
        device = find_device(self.device if evidence.loss.runs_on_gpu else "cpu")
        with training_mode():
            if self.method == "quantile":
                return learn_level(evidence, folds)
            if self.method == "paper":
                prior = prior or plug_in_prior(evidence.summary.plug_in)
                return learn_network(evidence, folds, prior, self.prior_weight, rng, device)
            return learn_blend(evidence, folds, self.prior_weight, rng, device)


def enough_to_learn(evidence: Evidence) -> bool:
    return len(evidence) >= MIN_ROWS and evidence.n_clusters >= MIN_GROUPS


def held_out_constant(evidence: Evidence, folds: Indices) -> Array:
    """Return, for each row, the best constant of the other folds."""
    if folds.max() == 0:
        return np.full(len(evidence), evidence.best_constant())
    others = [evidence[folds != fold].best_constant() for fold in range(folds.max() + 1)]
    return np.array(others)[folds]
