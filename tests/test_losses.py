import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pdt

LOSSES = [
    pdt.SquaredLoss(),
    pdt.AbsoluteLoss(),
    pdt.TiltedLoss(0.9),
    pdt.ImbalancedLoss(2, 7),
    pdt.LinExLoss(0.7),
    pdt.LinExLoss(-1.2),
]
EVEN_GAUSSIAN = 3 + 2 * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)[None]


@pytest.mark.parametrize(
    ("loss", "best"),
    [
        (pdt.SquaredLoss(), 3),
        (pdt.AbsoluteLoss(), 3),
        (pdt.TiltedLoss(0.995), stats.norm.ppf(0.995, 3, 2)),
        (pdt.ImbalancedLoss(under=9, over=1), stats.norm.ppf(0.9, 3, 2)),
        (pdt.LinExLoss(0.5), 3 - 0.5 * 2**2 / 2),
        (
            pdt.CustomLoss(lambda y, h: np.where(y > h, 4 * (y - h), h - y)),
            stats.norm.ppf(0.8, 3, 2),
        ),
        (pdt.CustomLoss(lambda y, h: torch.square(y - h)), 3),
        (pdt.CustomLoss(lambda y, h: (h - y - 100) ** 2), 103),
    ],
)
def test_the_plug_in_is_the_bayes_decision_for_a_gaussian(loss, best):
    assert loss.plug_in(EVEN_GAUSSIAN) == pytest.approx([best], abs=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(loss=st.sampled_from(LOSSES), seed=st.integers(0, 1000))
def test_a_custom_copy_of_a_loss_decides_at_least_as_well(loss, seed):
    draws = np.random.default_rng(seed).gamma(2, size=(4, 101))

    exact, numeric = loss.plug_in(draws), pdt.CustomLoss(loss).plug_in(draws)

    risks = [loss(draws, decisions[:, None]).mean(axis=1) for decisions in (numeric, exact)]
    assert (risks[0] <= risks[1] + 1e-5).all()


@pytest.mark.parametrize("loss", [*LOSSES, pdt.CustomLoss(pdt.TiltedLoss(0.3))])
def test_the_slope_is_the_derivative(loss):
    outcome, excess = torch.tensor([1.0, 5.0]).double(), torch.tensor([-0.8, 0.6]).double()
    step = 1e-5
    rise = loss(outcome, outcome + excess + step) - loss(outcome, outcome + excess - step)

    slope = loss.slope(outcome, excess.clone(), torch.tensor(1e-3).double())

    assert slope.numpy() == pytest.approx(rise.numpy() / (2 * step), rel=1e-4)


def test_a_loss_with_a_jump_is_least_exactly_at_a_draw():
    fine_if_short = pdt.CustomLoss(lambda y, h: 10.0 * (y > h) + 0.1 * h)

    assert fine_if_short.plug_in([[1.0, 2.0, 2.0, 5.0]]).tolist() == [5.0]


def test_linex_does_not_overflow_on_large_outcomes():
    assert pdt.LinExLoss(-1).plug_in([[1e6, 1e6]]) == pytest.approx([1e6])


@pytest.mark.parametrize(
    "make",
    [
        lambda: pdt.TiltedLoss(1),
        lambda: pdt.TiltedLoss(90),
        lambda: pdt.TiltedLoss(float("nan")),
        lambda: pdt.ImbalancedLoss(0, 1),
        lambda: pdt.ImbalancedLoss(1, -2),
        lambda: pdt.LinExLoss(0),
        lambda: pdt.CustomLoss(3),
    ],
)
def test_an_impossible_loss_is_refused(make):
    with pytest.raises(ValueError, match=r"must|needs"):
        make()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda y, h: np.mean((y - h) ** 2), "one loss for each"),
        (lambda y, h: y - h, "no minimum"),
        (lambda y: y, "takes 1 positional argument"),
    ],
)
def test_a_faulty_custom_loss_is_named(function, cause):
    with pytest.raises(ValueError, match=cause):
        pdt.CustomLoss(function).plug_in([[1.0, 2.0, 3.0]])
