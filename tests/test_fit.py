"""What ``pdt.fit`` learns, judged by the exact risk of Gaussian and Poisson outcomes."""

import numpy as np
import pytest
import torch
from gaussian import excess_risk, gaussian_rows, tilted_risk
from scipy import stats

import pdt

HIGH = pdt.TiltedLoss(0.9)


def fit(rows, loss=HIGH, **options):
    return pdt.fit(rows.draws, rows.outcomes, loss, draw_axis=1, **options)


def decide(maker, rows, **options):
    return maker.decide(rows.draws, draw_axis=1, **options)


@pytest.mark.parametrize(
    ("flaw", "fault"),
    [
        ({"shift": 5}, "biased"),
        ({"shift": -500}, "biased"),
        ({"width": 0.3}, "too narrow"),
        ({"width": 3}, "too wide"),
    ],
)
def test_a_flawed_predictive_is_corrected_to_near_the_oracle_and_named(flaw, fault):
    maker, new = fit(gaussian_rows(2000, 0, **flaw)), gaussian_rows(2000, 1, **flaw)

    assert excess_risk(decide(maker, new), new.means, 0.9) < 0.03
    assert maker.report.detail.calibration.faults == (fault,)
    assert fault in str(maker.report)


def test_an_exact_predictive_is_kept_or_matched():
    makers = [fit(gaussian_rows(1000, seed)) for seed in range(5)]
    new = gaussian_rows(2000, 99)
    plug_in = excess_risk(HIGH.plug_in(new.draws), new.means, 0.9)

    assert (
        max(excess_risk(decide(maker, new), new.means, 0.9) for maker in makers) < plug_in + 0.015
    )
    assert any("kept the plug-in" in maker.report.verdict for maker in makers)


def test_a_curve_that_the_model_missed_is_learned():
    def bent(seed):
        rows = gaussian_rows(2000, seed)
        return rows, rows.means + np.sin(2 * rows.means)

    (rows, means), (new, new_means) = bent(0), bent(1)
    maker = pdt.fit(rows.draws, rows.outcomes - rows.means + means, HIGH, draw_axis=1)

    assert excess_risk(decide(maker, new), new_means, 0.9) < 0.04


def test_a_useless_model_is_called_so_and_gives_way_to_the_constant():
    rng = np.random.default_rng(0)
    draws = rng.normal(0, 30, (900, 1)) + rng.normal(size=(900, 200))
    maker = pdt.fit(draws, rng.normal(7, 1, 900), pdt.AbsoluteLoss(), draw_axis=1)

    assert "the model adds nothing over a constant" in maker.report.verdict
    assert maker.decide(10 * draws, draw_axis=1) == pytest.approx(7, abs=0.6)


@pytest.mark.parametrize(
    ("loss", "offset"),
    [
        (pdt.SquaredLoss(), 0),
        (pdt.AbsoluteLoss(), 0),
        (pdt.LinExLoss(0.8), -0.4),
        (pdt.ImbalancedLoss(30, 10), stats.norm.ppf(0.75)),
        (pdt.CustomLoss(lambda y, h: np.maximum(3 * (y - h), h - y)), stats.norm.ppf(0.75)),
        (pdt.CustomLoss(lambda y, h: torch.maximum(3 * (y - h), h - y)), stats.norm.ppf(0.75)),
    ],
)
def test_each_loss_leads_to_its_own_bayes_decision(loss, offset):
    rows, new = (gaussian_rows(n, n, shift=2, width=0.5, n_draws=200) for n in (1500, 300))

    errors = decide(fit(rows, loss), new) - (new.means + offset)

    assert np.sqrt(np.mean(errors**2)) < 0.15


def test_level_0995_is_corrected_when_wrong_and_not_lowered_for_lack_of_rare_outcomes():
    loss, new = pdt.TiltedLoss(0.995), gaussian_rows(1000, 99, width=0.5, n_draws=1000)
    narrow = fit(gaussian_rows(4000, 0, width=0.5, n_draws=1000), loss)
    exact = [fit(gaussian_rows(150, seed, n_draws=1000), loss) for seed in range(6)]

    assert excess_risk(decide(narrow, new), new.means, 0.995) < 0.05
    assert sum(maker.report.kept_plug_in for maker in exact) >= 5


def test_one_maker_serves_rows_whose_costs_differ():
    def priced(seed):
        under = np.random.default_rng(seed).choice([0.2, 1, 4, 19], 3000)
        return gaussian_rows(3000, seed, width=0.4), {"margin": under}, under / (under + 1)

    (rows, costs, _), (new, new_costs, levels) = priced(0), priced(1)
    maker = fit(rows, pdt.ImbalancedLoss("margin", 1), columns=costs)

    offsets = decide(maker, new, columns=new_costs) - new.means
    for level in np.unique(levels):
        assert offsets[levels == level].mean() == pytest.approx(stats.norm.ppf(level), abs=0.15)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9), (250, -3e5)])
@pytest.mark.parametrize("loss", [HIGH, pdt.SquaredLoss()])
def test_units_and_offsets_change_nothing(loss, scale, offset):
    rows = gaussian_rows(500, 0, shift=1, width=0.5)
    draws = rows.draws * scale + offset

    moved = pdt.fit(draws, rows.outcomes * scale + offset, loss, draw_axis=1)

    decisions = (moved.decide(draws, draw_axis=1) - offset) / scale
    assert decisions == pytest.approx(decide(fit(rows, loss), rows), abs=2e-3)


def test_a_stronger_prior_stays_closer_to_the_plug_in():
    rows = gaussian_rows(500, 0, shift=2)
    plug_in = HIGH.plug_in(rows.draws)

    moves = [np.abs(decide(fit(rows, prior_weight=w), rows) - plug_in).mean() for w in (0, 1, 1e4)]

    assert moves == pytest.approx([2, 1, 0], abs=0.2)
    assert moves[2] < 1e-3


def test_far_outside_the_training_range_decisions_follow_the_model():
    maker = fit(gaussian_rows(1000, 0, shift=1))
    near, far = gaussian_rows(50, 1, shift=1), gaussian_rows(50, 1, centre=200)

    table = maker.explain(np.vstack([near.draws, far.draws]), draw_axis=1)

    assert table["drifted"].tolist() == [False] * 50 + [True] * 50
    assert table["decision"][50:].to_numpy() == pytest.approx(HIGH.plug_in(far.draws))


def test_the_quantile_only_maker_finds_the_level_that_undoes_a_narrow_predictive():
    rows, new = (gaussian_rows(4000, seed, width=0.7, n_draws=1000) for seed in (0, 1))
    maker = fit(rows, pdt.TiltedLoss(0.8), method="quantile")

    [chosen] = maker.report.chosen
    assert float(chosen.split()[-1]) == pytest.approx(stats.norm.cdf(0.8416 / 0.7), abs=0.02)
    assert excess_risk(decide(maker, new), new.means, 0.8) < 0.01


def test_the_papers_network_minimises_the_loss_plus_its_prior():
    rows = gaussian_rows(400, 0, shift=2)

    maker = fit(rows, pdt.SquaredLoss(), method="paper", prior_weight=2)

    # (h - y)² + (h - plug-in)² is least half way between the two.
    assert np.mean(decide(maker, rows) - rows.means) == pytest.approx(1, abs=0.2)


def test_rows_that_share_a_day_do_not_make_a_right_model_look_wrong():
    def kept(seed):
        rng, days = np.random.default_rng(seed), np.repeat(np.arange(20), 40)
        means = rng.normal(size=800)
        outcomes = means + 0.8 * rng.normal(size=20)[days] + 0.6 * rng.normal(size=800)
        draws = means[:, None] + rng.normal(size=(800, 400))
        return pdt.fit(draws, outcomes, HIGH, draw_axis=1, groups=days).report.kept_plug_in

    assert sum(map(kept, range(12))) >= 9


@pytest.mark.parametrize("spoil", ["outcome", "predictive"])
def test_one_outlier_is_set_aside(spoil):
    rows, new = gaussian_rows(600, 0, shift=2), gaussian_rows(600, 1, shift=2)
    (rows.outcomes if spoil == "outcome" else rows.draws)[17] = 1e6

    maker = fit(rows, pdt.SquaredLoss())

    assert np.abs(decide(maker, new) - new.means).mean() < 0.15
    assert maker.report.counts["outliers set aside"] == 1


def test_small_items_gain_as_well_as_large_ones():
    def items(seed):
        rows, size = gaussian_rows(2000, seed, width=0.5, centre=6), np.tile([1, 100], 1000)
        return rows, size[:, None] * rows.draws, size

    (rows, draws, size), (new, new_draws, _) = items(0), items(1)
    maker = pdt.fit(draws, size * rows.outcomes, HIGH, draw_axis=1)

    decisions = maker.decide(new_draws, draw_axis=1) / size
    for item in (1, 100):
        assert excess_risk(decisions[size == item], new.means[size == item], 0.9) < 0.04


def test_the_reported_gain_is_the_true_one():
    rows, new = gaussian_rows(3000, 0, shift=1), gaussian_rows(3000, 1, shift=1)
    maker = fit(rows)

    risks = [
        tilted_risk(d, new.means, 0.9).mean() for d in (HIGH.plug_in(new.draws), decide(maker, new))
    ]

    interval = maker.report.held_out.gain_over_plug_in
    assert 0 < interval.low < risks[0] - risks[1] < interval.high


@pytest.mark.parametrize("n_rows", [1, 2, 12])
def test_with_too_few_rows_the_plug_in_is_kept_and_the_report_says_why(n_rows):
    rows = gaussian_rows(n_rows, 0, shift=0.3)
    maker = fit(rows)

    assert "kept the plug-in" in maker.report.verdict
    assert "too few" in maker.report.verdict
    assert decide(maker, rows) == pytest.approx(HIGH.plug_in(rows.draws))


def test_with_too_few_rows_a_wild_plug_in_still_gives_way_to_the_constant():
    rows = gaussian_rows(12, 0, shift=50)

    decisions = decide(fit(rows, pdt.SquaredLoss()), rows)

    assert decisions == pytest.approx(rows.outcomes.mean(), abs=1e-3)


@pytest.mark.parametrize("width", [0.0, 1.0])
def test_outcomes_that_never_vary_are_decided_exactly(width):
    rows = gaussian_rows(100, 0, width=width)

    maker = pdt.fit(rows.draws, np.full(100, 4.0), HIGH, draw_axis=1)

    assert decide(maker, rows) == pytest.approx(4, abs=0.05)
