"""The diagnosis of skew."""

import numpy as np
import pytest
from scipy import stats

import pdt
from benchmarks.trials import evidence_of
from pdt.evaluation.measures import calibrate
from pdt.evaluation.results import LESS_SKEWED, MORE_SKEWED

N_ROWS, LOSS = 3000, pdt.TiltedLoss(0.9)
SYMMETRIC, SKEWED = stats.norm(2, 2**0.5), stats.gamma(2)  # of one mean and variance


def rows(predictive, truth):
    rng = np.random.default_rng(0)
    return predictive.rvs((N_ROWS, 200), rng).astype(float), truth.rvs(N_ROWS, rng).astype(float)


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
def test_only_a_wrong_skew_is_named(predictive, truth, faults):
    evidence = evidence_of(*rows(predictive, truth), LOSS)

    assert calibrate(evidence).faults == faults


def test_the_report_has_a_note_on_skew():
    report = pdt.fit(*rows(SYMMETRIC, SKEWED), LOSS, draw_axis=1, method="quantile").report

    assert any(LESS_SKEWED in note for note in report.notes)
