import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pdt
from pdt.decisions.constraints import Feasible
from pdt.decisions.summary import summarise

NEWSVENDOR = pdt.ImbalancedLoss(under=9, over=1)


def poisson_risk(orders, rates):
    demand = np.arange(200)[:, None]
    return (stats.poisson.pmf(demand, rates) * NEWSVENDOR(demand, orders)).sum(axis=0)


@pytest.mark.parametrize("flaw", [1.0, 0.4])
def test_mostly_zero_demand_gets_whole_packs_near_the_best_ones(flaw):
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-1.2, 1.3, 3000)).clip(max=20)
    draws, demand = rng.poisson(flaw * rates[:, None], (3000, 1000)), rng.poisson(rates)

    maker = pdt.fit(draws, demand, NEWSVENDOR, draw_axis=1, bounds=(0, None), step=6)
    orders = maker.decide(draws, draw_axis=1)

    best = np.min([poisson_risk(np.full(3000, 6 * packs), rates) for packs in range(8)], axis=0)
    assert orders.min() == 0
    assert (orders % 6 == 0).all()
    assert poisson_risk(orders, rates).mean() < 1.04 * best.mean()
    assert maker.report.held_out.risk == pytest.approx(NEWSVENDOR(demand, orders).mean(), rel=0.04)


def test_the_neighbour_is_chosen_by_expected_loss_and_not_by_distance():
    summary = summarise([np.full((1, 50), 7.0)], NEWSVENDOR, np.zeros((1, 0)), 20)

    # Six is nearer, but one unit short costs 9, and five too many cost 5.
    assert Feasible(step=6).choose(summary.plug_in, summary, NEWSVENDOR).tolist() == [12]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(low=st.floats(-9, 0), span=st.floats(3, 20), step=st.sampled_from([None, 0.1, 1, 2.5]))
def test_decisions_are_always_feasible(low, span, step):
    rng = np.random.default_rng(0)
    summary = summarise(
        [rng.normal(0, 9, (40, 1)) + rng.normal(size=(40, 30))], NEWSVENDOR, np.zeros((40, 0)), 20
    )

    chosen = Feasible(low, low + span, step).choose(summary.plug_in, summary, NEWSVENDOR)

    assert (low - 1e-8 <= chosen).all()
    assert (chosen <= low + span + 1e-8).all()
    if step:
        assert chosen / step == pytest.approx(np.round(chosen / step))


@pytest.mark.parametrize(
    "limits", [(3, 1, None), (1, 5, 6), (0, 9, 0), (0, 9, -1), (np.nan, 1, None)]
)
def test_limits_that_leave_no_decision_are_refused(limits):
    with pytest.raises(ValueError, match=r"feasible|positive"):
        Feasible(*limits)
