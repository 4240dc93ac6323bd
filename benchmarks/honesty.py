"""Harm to a model that is right, and coverage of the report's interval, by simulation.

    python -m benchmarks.honesty

Outcomes are Gaussian, so the true risk of a decision is known exactly.
"""

import numpy as np
from scipy import stats

import pdt

N_DRAWS = 1000
LEVELS = (0.5, 0.9, None)
FLAWS = {
    "shifted by 0.3": lambda means, noise: means + 0.3 + noise,
    "shifted by 1": lambda means, noise: means + 1 + noise,
    "half as wide": lambda means, noise: means + noise / 2,
    "bent": lambda means, noise: means + 0.6 * np.sin(2 * means) + noise,
}


def exact(means, noise):
    return means + noise


def simulate(predictive, n_rows, rng):
    means = rng.normal(size=n_rows)
    draws = predictive(means[:, None], rng.standard_normal((n_rows, N_DRAWS)))
    return means, means + rng.normal(size=n_rows), draws


def true_risk(decisions, means, level):
    z = decisions - means
    if level is None:
        return np.mean(1 + z**2)
    return np.mean(stats.norm.pdf(z) + z * (stats.norm.cdf(z) - level))


def trials(predictive, n_rows, n_trials):
    """Yield the report, the true risk and the plug-in's, for new samples and each loss in turn."""
    new_means, _, new_draws = simulate(predictive, 3000, np.random.default_rng(0))
    for trial in range(n_trials):
        _, outcomes, draws = simulate(predictive, n_rows, np.random.default_rng([n_rows, trial]))
        level = LEVELS[trial % len(LEVELS)]
        loss = pdt.SquaredLoss() if level is None else pdt.TiltedLoss(level)
        maker = pdt.fit(draws, outcomes, loss, draw_axis=1)
        decided = maker.explain(new_draws, draw_axis=1)
        yield (
            maker.report,
            *(true_risk(decided[c], new_means, level) for c in ("decision", "plug_in")),
        )


def main():
    for n_rows in (100, 1000):
        results = list(trials(exact, n_rows, 90))
        harm = np.mean([ours / theirs - 1 for _, ours, theirs in results])
        kept = np.mean([report.kept_plug_in for report, _, _ in results])
        print(f"exact, {n_rows} rows: mean harm {harm:.2%}; kept the plug-in in {kept:.0%}")
        print_coverage("exact", n_rows, results)
    for name, predictive in FLAWS.items():
        for n_rows in (100, 1000):
            print_coverage(name, n_rows, list(trials(predictive, n_rows, 45)))


def print_coverage(name, n_rows, results):
    covered = [
        gain.low <= theirs - ours <= gain.high
        for report, ours, theirs in results
        for gain in [report.held_out.gain_over_plug_in]
    ]
    corrected = [hit for hit, (r, _, _) in zip(covered, results, strict=True) if not r.kept_plug_in]
    print(
        f"{name}, {n_rows} rows: covered {sum(covered)} of {len(covered)}, "
        f"and {sum(corrected)} of the {len(corrected)} corrected",
        flush=True,
    )


if __name__ == "__main__":
    main()
