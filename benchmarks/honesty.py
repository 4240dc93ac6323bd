"""Harm to a model that is right, and coverage of the verdict's interval, by simulation.

    python -m benchmarks.honesty [draws] [refits]

Outcomes are Gaussian, so the true risk of a decision is known. The interval is that of a report
with no test rows, and should cover the gain over the published plug-in on fresh rows.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import pdt
from benchmarks.trials import Trial, evidence_of, of_draws, summary_of
from pdt.learning.committee import Committee
from pdt.learning.learner import Learner
from pdt.learning.resampling import Resampling

N_DRAWS, N_FRESH = 1000, 2000
NOISE = stats.norm.ppf((np.arange(200) + 0.5) / 200)
LOSSES = (pdt.TiltedLoss(0.5), pdt.TiltedLoss(0.9), pdt.SquaredLoss())
FLAWS = {
    "exact": lambda means, noise: means + noise,
    "shifted by 0.3": lambda means, noise: means + 0.3 + noise,
    "shifted by 1": lambda means, noise: means + 1 + noise,
    "half as wide": lambda means, noise: means + noise / 2,
    "bent": lambda means, noise: means + 0.6 * np.sin(2 * means) + noise,
}


def with_draws(flaw, n_rows, seed):
    rng = np.random.default_rng([n_rows, seed])
    means, new = rng.normal(size=n_rows), rng.normal(size=N_FRESH)
    draws, fresh = (
        FLAWS[flaw](each[:, None], rng.standard_normal((len(each), N_DRAWS)))
        for each in (means, new)
    )
    outcomes = means + rng.normal(size=n_rows)
    return of_draws(draws, outcomes, fresh, new[:, None] + NOISE, LOSSES[seed % len(LOSSES)])


@dataclass(frozen=True)
class Regression:
    """A Bayesian linear regression, whose fit goes astray on the share ``astray`` of its seeds."""

    n_inputs: int = 5
    bend: float = 0.0
    astray: float = 0.0
    width: float = 1.0
    signal: float = 1.0
    fails: float = 0.0  # the share of its seeds on which it learns nothing

    def rows(self, rng, n_rows):
        inputs = rng.normal(size=(n_rows, self.n_inputs))
        line = inputs.sum(axis=1) / np.sqrt(self.n_inputs)
        return np.column_stack([np.ones(n_rows), inputs]), self.signal * line + self.bend * line**2

    def fit(self, rng, design, outcomes):
        """Return a function from a design to its draws."""
        covariance = np.linalg.inv(design.T @ design + 0.1 * np.eye(design.shape[1]))
        mean = covariance @ design.T @ outcomes
        sigma = self.width * np.sqrt(
            ((outcomes - design @ mean) ** 2).sum() / (len(design) - len(mean))
        )
        if rng.random() < self.astray:
            mean = mean * rng.uniform(0.3, 1) + rng.normal(0, 0.3 / np.sqrt(len(mean)), len(mean))
            mean[0] += rng.normal()
            sigma *= rng.uniform(1, 2)
        if self.fails and rng.random() < self.fails:
            mean = rng.normal(size=len(mean))
        weights = rng.multivariate_normal(mean, sigma**2 * covariance, N_DRAWS // 2)
        return lambda new: new @ weights.T + sigma * rng.standard_normal((len(new), len(weights)))


MODELS = {
    "sound": Regression(),
    "sound, misses a bend": Regression(bend=0.3),
    "too narrow, 40 inputs": Regression(n_inputs=40, width=0.6),
    "astray on half of the seeds": Regression(astray=0.5),
    "the same, 40 inputs": Regression(n_inputs=40, astray=0.5),
    "fails on a third of the seeds": Regression(signal=5, fails=1 / 3),
    "always astray": Regression(astray=1),
}


def with_refits(name, n_rows, seed):
    rng, model, loss = (
        np.random.default_rng([n_rows, seed]),
        MODELS[name],
        LOSSES[seed % len(LOSSES)],
    )
    scheme = Committee(Learner(seed=seed), Resampling(("folds", "bootstrap")[seed % 2]))
    (design, means), (new, new_means) = model.rows(rng, n_rows), model.rows(rng, N_FRESH)
    outcomes, groups = means + rng.normal(size=n_rows), np.arange(n_rows)
    predicted, probes, fresh = {}, {}, {}
    for fit in range(1 + scheme.n_refits):
        split = scheme.split(groups, fit)
        predict = model.fit(rng, design[split.seen], outcomes[split.seen])
        everywhere = evidence_of(predict(design), outcomes, loss)
        probes[fit], fresh[fit] = (
            everywhere[scheme.probe_rows(groups)],
            summary_of(predict(new), loss),
        )
        if len(split.held_out):
            predicted[fit] = everywhere[split.held_out]
    return Trial(scheme, predicted, probes, fresh, new_means[:, None] + NOISE)


# For each part: how to make a trial, its cases, their sizes and the trials of each.
PARTS = {
    "draws": (with_draws, FLAWS, (100, 1000), 45),
    "refits": (with_refits, MODELS, (300, 1500), 18),
}


def show(results):
    by_case = results.groupby(["case", "rows"], sort=False)
    table = by_case[["gain", "claimed", "width", "covered", "kept"]].mean()
    corrected = results[~results["kept"]]
    print(table.round(2).to_string())
    print(
        f"Covered {results['covered'].mean():.1%} of {len(results)}, and "
        f"{corrected['covered'].mean():.1%} of the {len(corrected)} corrected",
        flush=True,
    )


def main(parts, first_seed=1000):  # settings were chosen on the seeds from 0
    for part in parts or PARTS:
        make, cases, sizes, count = PARTS[part]
        results = [
            {"case": case, "rows": n_rows, **make(case, n_rows, first_seed + seed).run()}
            for case in cases
            for n_rows in sizes
            for seed in range(count * (2 if case == "exact" else 1))
        ]
        show(pd.DataFrame(results))


if __name__ == "__main__":
    main(sys.argv[1:])
