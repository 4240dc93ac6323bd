import numpy as np
import pytest
from gaussian import excess_risk, gaussian_rows

import pdt

NEWSVENDOR = pdt.ImbalancedLoss(under=9, over=1)


@pytest.mark.parametrize("sold_out", [np.greater_equal, np.greater])
@pytest.mark.parametrize("seed", range(3))
def test_sales_capped_below_the_best_order_do_not_pull_it_down(sold_out, seed):
    rng = np.random.default_rng(seed)
    draws, demand = rng.poisson(10, (2000, 1000)), rng.poisson(10, 2000)
    sales = np.minimum(demand, 9)

    aware = pdt.fit(draws, sales, NEWSVENDOR, draw_axis=1, censored=sold_out(demand, 9))

    assert aware.decide(draws, draw_axis=1).mean() == pytest.approx(14, abs=0.5)
    assert "censored" in str(aware.report)


def test_without_the_flags_the_order_falls_to_the_cap():
    rng = np.random.default_rng(0)
    draws, sales = rng.poisson(10, (1000, 400)), np.minimum(rng.poisson(10, 1000), 9)

    maker = pdt.fit(draws, sales, NEWSVENDOR, draw_axis=1)

    assert maker.decide(draws, draw_axis=1).mean() == pytest.approx(9, abs=0.2)


@pytest.mark.parametrize("shift", [-2, 2])
def test_a_biased_model_is_still_corrected_when_half_the_outcomes_are_censored(shift):
    rows, new = gaussian_rows(3000, 0, shift=shift), gaussian_rows(1000, 1, shift=shift)
    stock = rows.means + np.random.default_rng(2).normal(0, 1.5, 3000)
    sales, censored = np.minimum(rows.outcomes, stock), rows.outcomes > stock

    maker = pdt.fit(rows.draws, sales, NEWSVENDOR, draw_axis=1, censored=censored)

    assert excess_risk(maker.decide(new.draws, draw_axis=1), new.means, 0.9) < 0.03
