"""The verdict opens with what matters most, and claims no more than the rows show."""

from dataclasses import replace

import numpy as np
import pytest
from gaussian import gaussian_rows

import pdt
from benchmarks.trials import evidence_of
from pdt.evaluation.gains import compare
from pdt.evaluation.measures import look_closer
from pdt.learning.backtests import Backtests
from pdt.learning.learner import Learner
from pdt.learning.one_fit import OneFit
from pdt.learning.resampling import Resampling
from pdt.report.verdict import write_report

LOSS = pdt.TiltedLoss(0.8)
ROWS = gaussian_rows(200, 0, shift=1)
EVIDENCE = evidence_of(ROWS.draws, ROWS.outcomes, LOSS)


@pytest.fixture(scope="module")
def findings():
    return OneFit(Learner()).learn({0: EVIDENCE}, {})


def report_with_test_rows(findings, evidence, decisions):
    test = compare(evidence, decisions, np.full(200, 1.2)), look_closer(evidence, decisions)
    return write_report(findings, Backtests(Learner(), Resampling("time")), test=test)


def test_the_gain_in_the_json_is_the_verdicts(findings):
    report = write_report(findings, OneFit(Learner()))

    gain = report.to_dict()["gain"]

    assert (
        "by {value:.1f}% (95% interval {low:.1f}% to {high:.1f}%)".format(**gain) in report.verdict
    )
    assert gain["value"] == pytest.approx(
        100 - 100 * report.held_out.risk / report.held_out.plug_in_risk
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_good_model_at_a_far_level_is_not_called_useless(seed):
    rng = np.random.default_rng(seed)
    draws = 3 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 1001))

    verdict = pdt.fit(draws[:, 1:], draws[:, 0], pdt.TiltedLoss(0.995), draw_axis=1).report.verdict

    assert "adds nothing" not in verdict
    assert seed or "Too few rows to tell" in verdict


@pytest.mark.parametrize(
    ("of_draws", "of_outcomes"), [(np.log, abs), (abs, np.log), (abs, lambda y: 100 * y)]
)
def test_draws_on_another_scale_open_with_the_mismatch(of_draws, of_outcomes):
    draws, dollars = np.exp(3 + (ROWS.draws - 1) / 2), np.exp(3 + ROWS.outcomes / 2)

    report = pdt.fit(of_draws(draws), of_outcomes(dollars), LOSS, draw_axis=1).report

    assert report.verdict.startswith("The draws do not match the outcomes")


def test_a_correction_with_a_higher_held_out_risk_is_not_used(monkeypatch):
    cross_fit = Learner.cross_fit
    monkeypatch.setattr(
        Learner,
        "cross_fit",
        lambda *given: replace(cross_fit(*given), held_out=EVIDENCE.plug_in + 0.1),
    )

    maker = pdt.fit(ROWS.draws, ROWS.outcomes, LOSS, draw_axis=1)

    assert maker.report.verdict.startswith("PDT kept the plug-in: no correction lowered its risk")
    assert maker.decide(ROWS.draws, draw_axis=1) == pytest.approx(LOSS.plug_in(ROWS.draws))


def test_a_run_that_is_worse_than_the_constant_opens_with_the_refusal(findings):
    far_off = evidence_of(ROWS.draws + 9, ROWS.outcomes, LOSS)

    report = report_with_test_rows(findings, far_off, far_off.plug_in - 2)

    assert report.gain.low > 0
    assert report.verdict.startswith("Do not use these decisions")


def test_one_test_date_gives_no_interval(findings):
    one_date = replace(EVIDENCE, groups=np.zeros(200, dtype=int))

    report = report_with_test_rows(findings, one_date, one_date.plug_in - 1)

    assert "one date gives no interval" in report.verdict
    assert "inf" not in str(report)
    assert report.to_dict()["gain"]["low"] is None
