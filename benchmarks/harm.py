"""Inputs on which correcting is likely to do harm, and the true risk of PDT's decisions on them.

    python -m benchmarks.harm [N_SEEDS]

Risk is over the plug-in's, on fresh rows with hundreds of outcomes each.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy import signal

import pdt

N_DRAWS, N_FRESH, N_OUTCOMES = 1000, 1005, 400


@dataclass(frozen=True)
class Case:
    """``rows(rng, n)`` gives each row's parameter, which ``model`` and ``truth`` sample from.

    ``arrange`` may copy or reorder the training rows, or make their outcomes depend on each other.
    """

    loss: pdt.Loss
    n_rows: int
    rows: Callable
    model: Callable
    truth: Callable | None = None
    fresh: Callable | None = None
    arrange: Callable = lambda rng, rows, draws, outcomes: (draws, outcomes)
    options: dict = field(default_factory=dict, hash=False)

    def sample(self, rng, rows, n_outcomes):
        draws = self.model(rng, np.broadcast_to(rows[:, None], (len(rows), N_DRAWS)))
        truth = self.truth or self.model
        return draws, truth(rng, np.broadcast_to(rows[:, None], (len(rows), n_outcomes)))

    def training_rows(self, seed):
        rng = np.random.default_rng([self.n_rows, seed])
        rows = self.rows(rng, self.n_rows)
        draws, outcomes = self.sample(rng, rows, 1)
        return self.arrange(rng, rows, draws, outcomes[:, 0])

    def fit(self, seed):
        return pdt.fit(*self.training_rows(seed), self.loss, draw_axis=1, **self.options)

    @cache  # noqa: B019
    def fresh_rows(self):
        rng = np.random.default_rng(0)
        rows = np.sort((self.fresh or self.rows)(rng, N_FRESH))
        return self.sample(rng, rows, N_OUTCOMES)

    def judge(self, maker):
        """Return the risk over the plug-in's, in all and in the worst quarter by size."""
        draws, outcomes = self.fresh_rows()
        decided = maker.explain(draws, draw_axis=1)
        ours, theirs = (
            self.loss(outcomes, decided[[name]].to_numpy()).mean(axis=1)
            for name in ("decision", "plug_in")
        )
        quarters = np.array_split(np.arange(N_FRESH), 4)
        return {
            "risk": ours.mean() / theirs.mean(),
            "worst quarter": max(ours[rows].mean() / theirs[rows].mean() for rows in quarters),
            "negative": np.mean(decided["decision"] < 0) * (outcomes.min() >= 0),
            "kept": maker.report.kept_plug_in,
        }


def standard(rng, n):
    return rng.normal(size=n)


def rising(rng, n):
    return np.linspace(0, 6, n)


def near(level, spread=0.05):
    return lambda rng, n: level * rng.lognormal(0, spread, n)


def best_sellers(rng, n):
    return np.append(rng.gamma(16, 4 / 16, n - 5), np.full(5, 1000.0))


def sizes(rng, n):
    return 10 ** rng.uniform(0, 4, n)


def gaussian(rng, means):
    return rng.normal(means)


def poisson(rng, rates):
    return rng.poisson(rates)


def overdispersed(rng, rates):
    return rng.poisson(rates * rng.gamma(8, 1 / 8, rates.shape))


def lognormal(sigma, factor=1.0):
    return lambda rng, medians: factor * medians * rng.lognormal(0, sigma, medians.shape)


def event(rng, chances):
    return (rng.random(chances.shape) < chances).astype(float)


def copied(rng, rows, draws, outcomes):
    order = rng.permutation(np.repeat(np.arange(len(rows)), 5))
    return draws[order], outcomes[order]


def copied_with_new_draws(rng, rows, draws, outcomes):
    order = rng.permutation(np.repeat(np.arange(len(rows)), 5))
    return rng.normal(rows[order, None], size=(len(order), N_DRAWS)), outcomes[order]


def autocorrelated(rho, n_series=1):
    def arrange(rng, rows, draws, outcomes):
        shocks = rng.normal(size=(300 + len(rows) // n_series, n_series))
        errors = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks, axis=0)[300:]
        return draws, rows + errors.ravel()

    return arrange


def by_outcome(rng, rows, draws, outcomes):
    return draws[np.argsort(outcomes)], np.sort(outcomes)


def mistyped(rng, rows, draws, outcomes):
    return draws, np.append(1e4, outcomes[1:])


def absurd(rng, rows, draws, outcomes):
    return np.vstack([draws[0] + 1e6, draws[1:]]), outcomes


def too_high(rng, means):
    return rng.normal(means + 1)


def lumpy(rng, rates):
    return rng.poisson(2 * rates) * rng.integers(2, size=rates.shape)


def table_of_costs(outcome, decision):
    """Approve, review or decline. Anything but whole outcomes and actions is an error."""
    costs = pd.Series({(0, 0): 0, (0, 1): 1, (0, 2): 3, (1, 0): 10, (1, 1): 3, (1, 2): 0})
    pairs, places = np.unique(outcome + 1j * decision, return_inverse=True)
    return np.array([costs[pair.real, pair.imag] for pair in pairs], dtype=float)[places]


HIGH, SQUARED = pdt.TiltedLoss(0.9), pdt.SquaredLoss()
CASES = {
    "five best-sellers": Case(HIGH, 1005, best_sellers, poisson, overdispersed),
    "best-sellers only when deciding": Case(
        HIGH, 1000, near(4, 0.25), poisson, overdispersed, best_sellers,
    ),
    "promotion after equal rates": Case(HIGH, 1000, near(20, 0), poisson, overdispersed, near(80)),
    "promotion after like rates": Case(HIGH, 1000, near(20), poisson, overdispersed, near(80)),
    "slump after like rates": Case(HIGH, 1000, near(80), poisson, overdispersed, near(10)),
    "exact lognormal, level 0.995": Case(pdt.TiltedLoss(0.995), 300, near(1, 0.5), lognormal(1.5)),
    "exact lognormal, squared": Case(SQUARED, 300, near(1, 0.5), lognormal(1.5)),
    "exact 1.6% event, level 0.98": Case(pdt.TiltedLoss(0.98), 100, near(0.016, 0), event),
    "exact, LinEx, 50 rows": Case(pdt.LinExLoss(1), 50, standard, gaussian),
    "exact, five copies of each row": Case(HIGH, 100, standard, gaussian, arrange=copied),
    "the same, with new draws": Case(HIGH, 100, standard, gaussian, arrange=copied_with_new_draws),
    "the same, for counts": Case(HIGH, 100, near(10, 0.5), poisson, arrange=copied),
    "exact, autocorrelation 0.97": Case(HIGH, 730, rising, gaussian, arrange=autocorrelated(0.97)),
    "the same, 120 rows": Case(HIGH, 120, rising, gaussian, arrange=autocorrelated(0.97)),
    "exact, autocorrelation 0.8": Case(SQUARED, 365, rising, gaussian, arrange=autocorrelated(0.8)),
    "exact, five such series": Case(HIGH, 1500, rising, gaussian, arrange=autocorrelated(0.95, 5)),
    "biased, sorted by outcome": Case(HIGH, 500, standard, too_high, gaussian, arrange=by_outcome),
    "biased, a mistyped outcome": Case(SQUARED, 300, standard, too_high, gaussian, None, mistyped),
    "biased, an absurd forecast": Case(SQUARED, 300, standard, too_high, gaussian, None, absurd),
    "far too high, then larger rows": Case(
        HIGH, 300, near(1, 0.1), lambda rng, means: rng.normal(means + 5), gaussian, near(2, 0.1),
    ),
    "useless, then larger rows": Case(
        SQUARED, 300, standard, lambda rng, x: rng.normal(5 * x), lambda rng, x: rng.normal(0 * x),
        near(4, 0.2),
    ),
    "lumpy demand, level 0.4": Case(pdt.TiltedLoss(0.4), 500, near(3, 0.5), poisson, lumpy),
    "lumpy demand in packs": Case(
        pdt.TiltedLoss(0.7), 500, near(3, 0.5), poisson, lumpy, options={"step": 6},
    ),
    "mostly zero, far too high, in packs": Case(
        HIGH, 2000, near(0.3, 1.2), lambda rng, rates: rng.poisson(3 * rates), poisson,
        options={"step": 6},
    ),
    "overdispersed, in packs": Case(
        HIGH, 500, near(20, 0.5), poisson, overdispersed, options={"step": 12},
    ),
    "sizes to 10,000, 20% high, squared": Case(
        SQUARED, 500, sizes, lognormal(0.3, 1.2), lognormal(0.3),
    ),
    "the same, for counts, level 0.9": Case(
        HIGH, 500, sizes, lambda rng, rates: rng.poisson(1.2 * rates), poisson,
    ),
    "a table of costs": Case(
        pdt.CustomLoss(table_of_costs), 400, lambda rng, n: rng.beta(1, 3, n),
        lambda rng, p: event(rng, p / 2), event, options={"bounds": (0, 2), "step": 1},
    ),
}  # fmt: skip


def results(seeds):
    runs = [
        {"case": name, **case.judge(case.fit(seed))}
        for name, case in CASES.items()
        for seed in seeds
    ]
    by_case = pd.DataFrame(runs).groupby("case", sort=False)
    return by_case.mean().assign(**{"worst seed": by_case["risk"].max()})


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 16
    print(results(range(100, 100 + count)).round(3).to_string())  # settings were chosen from 0
