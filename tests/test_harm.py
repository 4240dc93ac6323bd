"""One seed of each kind of input on which correcting could do harm. See benchmarks/harm.py."""

import numpy as np
import pytest
from gaussian import gaussian_rows

import pdt
from benchmarks.harm import CASES, HIGH, SQUARED
from benchmarks.trials import evidence_of
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.evaluation.ranks import is_miscalibrated, z_scores


@pytest.mark.parametrize(
    "name", [name for name in CASES if name.startswith(("exact", "the same, w"))]
)
def test_exact_draws_are_kept_and_no_fault_is_named(name):
    report = CASES[name].fit(0).report

    assert report.kept_plug_in
    assert report.to_dict()["gain"] == {"value": 0, "low": 0, "high": 0}
    assert report.notes == ()


@pytest.mark.parametrize(
    ("name", "most_risk"),
    [
        ("promotion after like rates", 1.02),
        ("slump after like rates", 1.02),
        ("biased, sorted by outcome", 0.8),
        ("sizes to 10,000, 20% high, squared", 0.8),
        ("a table of costs", 0.95),
        ("biased, a mistyped outcome", 0.55),
        ("biased, an absurd forecast", 0.55),
    ],
)
def test_no_quarter_by_size_is_harmed(name, most_risk):
    result = CASES[name].judge(CASES[name].fit(0))

    assert result["risk"] <= most_risk
    assert result["worst quarter"] <= 1.1
    assert result["negative"] == 0


def test_a_model_that_doubles_all_differences_is_followed_about_half_way():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(2000, 1))
    draws, outcomes = rng.normal(2 * means, size=(2000, 200)), rng.normal(means[:, 0])
    maker = pdt.fit(draws, outcomes, SQUARED, draw_axis=1)

    far = maker.decide(rng.normal([[-100], [100]], size=(2, 200)), draw_axis=1)

    assert far == pytest.approx([-50, 50], rel=0.15)


def test_best_sellers_get_large_decisions_and_count_in_the_report():
    case = CASES["five best-sellers"]
    maker = case.fit(0)

    assert maker.decide(case.fresh_rows()[0][-5:], draw_axis=1).min() > 1000
    assert maker.report.held_out.n_rows == 1005


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("exact, five copies of each row", 100, 100),
        ("the same, with new draws", 100, 100),
        ("the same, for counts", 80, 100),
        ("exact, autocorrelation 0.97", 5, 12),
        ("the same, 120 rows", 2, 4),
        ("exact, five such series", 8, 40),
        ("exact 1.6% event, level 0.98", 100, 100),
        ("promotion after equal rates", 1000, 1000),
        ("the same, for counts, level 0.9", 500, 500),
        ("biased, sorted by outcome", 500, 500),
    ],
)
def test_only_rows_that_depend_on_each_other_are_grouped(name, least, most):
    evidence = evidence_of(*CASES[name].training_rows(0), HIGH)

    assert least <= with_dependent_rows_grouped(evidence).n_clusters <= most


def test_rows_sorted_by_an_input_that_the_model_misreads_are_independent():
    rng, means = np.random.default_rng(0), np.linspace(-3, 3, 500)
    outcomes = means + np.sin(2 * means) + rng.normal(0, 0.5, 500)
    evidence = evidence_of(rng.normal(means[:, None], size=(500, 200)), outcomes, HIGH)

    assert with_dependent_rows_grouped(evidence).n_clusters == 500


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, size, shape: rng.lognormal(size, 1.5, shape),
        lambda rng, size, shape: rng.poisson(np.exp(size - 1), shape),
    ],
)
def test_the_ranks_z_scores_are_standard_normal_for_exact_draws(sample):
    rng = np.random.default_rng(0)

    def exact():
        draws = sample(rng, rng.normal(size=(200, 1)), (200, 301))
        return evidence_of(draws[:, 1:], draws[:, 0], HIGH)

    trials = [exact() for _ in range(100)]

    assert np.mean([z_scores(each) ** 2 for each in trials]) == pytest.approx(1, abs=0.15)
    assert sum(map(is_miscalibrated, trials)) <= 4


@pytest.mark.parametrize("step", [None, 0.25])
def test_a_custom_loss_meets_only_feasible_decisions(step):
    rows, met = gaussian_rows(200, 0, shift=1, n_draws=50), []

    def cost(outcome, decision):
        met.append(np.unique(decision))
        return np.abs(outcome - decision)

    loss = pdt.CustomLoss(cost)
    maker = pdt.fit(rows.draws, rows.outcomes, loss, draw_axis=1, bounds=(-1, 20), step=step)
    maker.decide(rows.draws - 3, draw_axis=1)

    decisions = np.concatenate(met)
    assert decisions.min() == -1
    assert decisions.max() <= 20
    assert step is None or (decisions % step == 0).all()


@pytest.mark.parametrize("shift", [0, 1])
def test_an_absurd_row_is_marked_whether_or_not_the_plug_in_is_kept(shift):
    rows, new = (gaussian_rows(500, seed, shift=shift) for seed in (0, 1))
    new.draws[3] += 1000
    new.draws[7, 0] = 1e9

    maker = pdt.fit(rows.draws, rows.outcomes, SQUARED, draw_axis=1)

    assert maker.report.kept_plug_in == (shift == 0)
    assert np.flatnonzero(maker.explain(new.draws, draw_axis=1)["drifted"]).tolist() == [3, 7]
