"""The committee and the backtests, on fits whose flaws are set by hand."""

from dataclasses import replace

import numpy as np
import pytest
from gaussian import excess_risk

import pdt
from benchmarks import honesty, trials
from pdt.learning.backtests import Backtests
from pdt.learning.committee import Committee
from pdt.learning.learner import Learner
from pdt.learning.resampling import Resampling

LOSS = pdt.TiltedLoss(0.7)
NEW = np.random.default_rng(99).normal(size=1000)


def evidence_of(locations, outcomes, rng, groups=None):
    draws = locations[:, None] + rng.standard_normal((len(locations), 400))
    return trials.evidence_of(draws, outcomes, LOSS, groups)


def summary_of(locations, rng):
    return evidence_of(locations, locations, rng).summary


def committee(fits, n_rows=300):
    """``fits`` map true means to predicted ones; the first is the main fit."""
    rng, scheme = np.random.default_rng(0), Committee(Learner(), Resampling(count=len(fits) - 1))
    means = rng.normal(size=n_rows * scheme.n_refits)
    outcomes, groups = means + rng.normal(size=len(means)), np.arange(len(means))
    probes = {index: evidence_of(fit(means), outcomes, rng) for index, fit in enumerate(fits)}
    held_out = {fit: probes[fit][scheme.split(groups, fit).held_out] for fit in range(1, len(fits))}
    findings = scheme.learn(held_out, probes)
    new = {index: summary_of(fit(NEW), rng) for index, fit in enumerate(fits)}
    return findings, findings.rule.decide(new).decision


def shifted(by):
    return lambda means: means + by


def useless(means):
    return 20 * np.cos(1000 * means)


def test_fits_that_are_each_wrong_in_their_own_way_get_a_corrector_each():
    findings, decisions = committee([shifted(by) for by in (1, 3, -2, 0.5)])

    assert [member.fits for member in findings.rule.members] == [(1,), (2,), (3,)]
    assert excess_risk(decisions, NEW, 0.7) < 0.02


def test_fits_that_share_a_flaw_share_one_corrector():
    findings, decisions = committee([shifted(2)] * 4)

    assert [member.fits for member in findings.rule.members] == [(0, 1, 2, 3)]
    assert excess_risk(decisions, NEW, 0.7) < 0.02


def test_fits_that_differ_slightly_get_a_corrector_each_where_that_matters():
    rng, scheme = np.random.default_rng(0), Committee(Learner(), Resampling(count=3))
    inputs, rows = rng.uniform(-1, 1, 1500), np.arange(1500)
    outcomes = 3 * np.sin(9 * inputs) + rng.normal(0, 0.5, 1500)
    probes = {
        fit: evidence_of(2 * inputs + by, outcomes, rng) for fit, by in enumerate((0, 0.3, -0.3, 0))
    }
    held_out = {fit: probes[fit][scheme.split(rows, fit).held_out] for fit in (1, 2, 3)}

    assert len(scheme.learn(held_out, probes).rule.members) == 3


def test_sound_fits_leave_the_main_fits_plug_in():
    findings, _ = committee([shifted(0)] * 4)

    assert findings.rule.fits == [0]
    assert findings.chosen == {"plug-in": 1.0}


def test_an_absurd_main_fit_is_outvoted_by_sound_refits():
    findings, decisions = committee([useless, *[shifted(0)] * 3])

    assert all(0 not in member.fits for member in findings.rule.members)
    assert excess_risk(decisions, NEW, 0.7) < 0.02


def test_a_few_rows_of_one_refit_do_not_vouch_for_the_main_fit():
    findings, _ = committee([shifted(by) for by in (0, 0, 9, 9, 9, 9)], n_rows=8)

    assert findings.ruling != "calibrated"


def test_a_correction_that_did_much_harm_in_one_window_is_held_back():
    rng, scheme = np.random.default_rng(0), Backtests(Learner(), Resampling("time"))
    dates = np.arange(4000) // 20
    outcomes = np.where((dates >= 140) & (dates < 160), -0.3, 1) + rng.normal(size=4000)
    rows = evidence_of(np.zeros(4000), outcomes, rng, dates)
    windows = {fit: rows[scheme.split(dates, fit).held_out] for fit in range(1, 6)}

    decided = scheme.learn(windows, {0: rows}).rule.decide({0: rows.summary})

    assert 0 < np.mean(decided.decision - decided.plug_in) < 0.3  # most windows ask for 1


def test_a_sound_main_fit_among_poor_refits_earns_no_claim():
    findings, _ = committee([shifted(by) for by in (0, 3, -2, 1.5)])

    gain, risk = findings.held_out.gain_over_plug_in, findings.held_out.plug_in_risk
    assert -0.1 * risk < gain.low <= 0 <= gain.high < 0.1 * risk
    assert risk == pytest.approx(0.348, rel=0.15)  # the density at the level's quantile


@pytest.mark.parametrize("seed", range(4))
def test_the_interval_covers_the_gain_over_the_main_fit_however_that_went(seed):
    result = honesty.with_refits("astray on half of the seeds", 300, seed).run()

    assert result["covered"]
    assert result["width"] < 40


def test_a_useless_member_is_dropped():
    findings, decisions = committee([shifted(1), shifted(1), useless, shifted(1)])

    assert 2 not in findings.rule.fits
    assert excess_risk(decisions, NEW, 0.7) < 0.02


@pytest.mark.parametrize("flaws", [(1, 3, -2, 0.5), (2, 2, 2, 2)])
def test_a_row_that_some_fits_cannot_predict_is_decided_by_the_others(flaws):
    findings, _ = committee([shifted(by) for by in flaws])
    rng = np.random.default_rng(0)
    new = {fit: summary_of(np.zeros(2) + by, rng) for fit, by in enumerate(flaws)}
    for fit, summary in new.items():
        summary.plug_in[[0, 1] if fit < 2 else [1]] = np.nan

    decided = findings.rule.decide(new)

    assert decided.decision[0] == pytest.approx(0.5244, abs=0.25)
    assert decided.status.tolist() == ["ok", "no usable draws"]


def test_eight_rows_a_member_are_enough_to_rescue_absurd_fits():
    _, decisions = committee([lambda m, k=k: useless(m + k) + 9 * k for k in range(6)], n_rows=8)

    constant = np.full(len(NEW), np.sqrt(2) * 0.5244)
    assert 1 + excess_risk(decisions, NEW, 0.7) < 1.1 * (1 + excess_risk(constant, NEW, 0.7))


def backtests(drift_of, n_days=40, n_items=12):
    """Return the rule, and tomorrow's predictive and true means, for items that drift."""
    rng = np.random.default_rng(0)

    def rows(days):
        items = np.tile(np.arange(n_items, dtype=np.uint64), len(days))
        means = rng.normal(size=len(items))
        true = means + drift_of(items)
        seen = evidence_of(means, true + rng.normal(size=len(items)), rng, days.repeat(n_items))
        return replace(seen, summary=replace(seen.summary, items=items)), true

    windows = {fit: rows(np.arange(n_days) + fit * n_days)[0] for fit in range(1, 6)}
    latest, means = rows(np.arange(50))
    return Backtests(Learner()).learn(windows, {0: latest}).rule, latest.summary, means


def test_items_that_have_drifted_apart_get_a_shift_each():
    rule, summary, means = backtests(lambda items: np.where(items % 2, 1.0, -1.0))

    assert excess_risk(summary.plug_in, means, 0.7) > 0.4
    assert excess_risk(rule.decide({0: summary}).decision, means, 0.7) < 0.06


def test_items_that_have_not_drifted_are_left_alone():
    rule, summary, means = backtests(lambda items: 0)

    assert excess_risk(rule.decide({0: summary}).decision, means, 0.7) < 0.01


@pytest.mark.parametrize(
    ("latest", "before", "strays"), [(0.1, 0, False), (0, 3, False), (3, 0, True)]
)
def test_the_latest_fit_may_move_towards_the_outcomes_but_not_away(latest, before, strays):
    rng = np.random.default_rng(0)
    outcomes = NEW + rng.normal(size=len(NEW))

    probes = {fit: evidence_of(NEW + by, outcomes, rng) for fit, by in ((0, latest), (5, before))}

    assert Backtests(Learner()).main_fit_strays(probes) == strays
