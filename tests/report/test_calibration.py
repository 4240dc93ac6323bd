"""The diagnosis of skew, which the report gives and training does not go by."""

import numpy as np
import pytest
from scipy import stats

import pdt
from pdt.decisions.constraints import Feasible
from pdt.decisions.summary import summarise
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.measures import calibrate, look_closer
from pdt.evaluation.results import LESS_SKEWED, MORE_SKEWED

N_ROWS, LOSS = 3000, pdt.TiltedLoss(0.9)
SYMMETRIC, SKEWED = stats.norm(2, 2**0.5), stats.gamma(2)  # of one mean and variance


def rows(predictive, truth):
    rng = np.random.default_rng(0)
    return predictive.rvs((N_ROWS, 200), rng).astype(float), truth.rvs(N_ROWS, rng).astype(float)


def evidence_of(draws, outcomes):
    summary = summarise([draws], LOSS, np.zeros((N_ROWS, 0)), 20)
    return Evidence(summary, outcomes, np.arange(N_ROWS), LOSS, Feasible())


@pytest.mark.parametrize(
    ("predictive", "truth", "faults"),
    [
        (SYMMETRIC, SKEWED, (LESS_SKEWED,)),
        (SKEWED, SYMMETRIC, (MORE_SKEWED,)),
        (SKEWED, SKEWED, ()),
        (SYMMETRIC, SYMMETRIC, ()),
        (stats.poisson(0.3), stats.poisson(0.3), ()),
        (stats.bernoulli(0.9), stats.bernoulli(0.9), ()),
        (stats.bernoulli(0), stats.bernoulli(0), ()),
    ],
)
def test_only_a_wrong_skew_is_named_and_training_is_not_told(predictive, truth, faults):
    evidence = evidence_of(*rows(predictive, truth))

    assert look_closer(evidence, evidence.plug_in).calibration.faults == faults
    assert calibrate(evidence).faults == ()


def test_the_report_has_a_note_on_skew():
    report = pdt.fit(*rows(SYMMETRIC, SKEWED), LOSS, draw_axis=1, method="quantile").report

    assert any(LESS_SKEWED in note for note in report.notes)
