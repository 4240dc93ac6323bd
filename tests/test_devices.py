"""The code for a GPU. Tests marked ``gpu`` skip without one; the others run it on CPU tensors."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from gaussian import excess_risk, gaussian_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import pdt
from pdt.correctors.descent import Descent, cosine_rates, shuffled_batches
from pdt.forecasts.draws import Draws
from pdt.forecasts.on_device import DeviceArray

HAS_GPU = torch.cuda.is_available()
GPU = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a CUDA device")]
CUDA = pytest.param("cuda", marks=GPU)
ROWS = gaussian_rows(1000, 0, shift=2, n_draws=100)


def kept_on(device, draws):
    tensor = torch.as_tensor(draws, device=device)
    return tensor if device == "cuda" else Draws(DeviceArray(tensor))


@pytest.fixture
def fetched(monkeypatch):
    """The size of each array that is brought to the host."""
    sizes, fetch = [], DeviceArray.__array__

    def counting(self, *arguments, **options):
        sizes.append(self.tensor.numel())
        return fetch(self, *arguments, **options)

    monkeypatch.setattr(DeviceArray, "__array__", counting)
    return sizes


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    ("loss", "options"),
    [
        (pdt.ImbalancedLoss("under", 1), {"method": "quantile"}),
        (pdt.ImbalancedLoss("under", 1), {"step": 0.5, "bounds": (-1, None)}),
        (pdt.SquaredLoss(), {"bounds": (-1, 2)}),
        (pdt.LinExLoss(1), {"step": 0.25}),
        (pdt.CustomLoss(pdt.AbsoluteLoss()), {}),
    ],
)
def test_tensors_get_the_decisions_of_numpy_without_leaving_their_device(
    device, loss, options, fetched
):
    draws, columns = ROWS.draws[:300].copy(), {"under": np.linspace(1, 9, 300)}
    maker = pdt.fit(draws, ROWS.outcomes[:300], loss, draw_axis=1, columns=columns, **options)
    draws[3, :5], draws[4], draws[5] = np.nan, np.inf, 40 + draws[5]

    there, here = (
        maker.explain(each, draw_axis=1, columns=columns)
        for each in (kept_on(device, draws), draws)
    )

    assert maker.rule.members
    pd.testing.assert_frame_equal(there, here, rtol=1e-5, atol=1e-5)
    # A custom loss is the user's NumPy code. Otherwise only a few numbers a row may come back.
    assert not loss.runs_on_gpu or sum(fetched) <= 7 * len(draws)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_amounts_of_all_sizes_are_decided_as_in_numpy(device):
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform(0, 3, (300, 1))
    draws, outcomes = 2 * sizes * rng.lognormal(0, 0.2, (300, 100)), rng.normal(sizes, sizes / 9)
    maker = pdt.fit(draws, outcomes[:, 0], pdt.SquaredLoss(), draw_axis=1)

    there = maker.decide(kept_on(device, 5 * draws), draw_axis=1)

    assert maker.report.chosen["multiple"] > 0
    assert there == pytest.approx(maker.decide(5 * draws, draw_axis=1), rel=1e-5)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_counts_in_a_tensor_are_learned_from_and_decided_as_in_numpy(device):
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, 1, 600)
    draws, outcomes = rng.poisson(2 * rates[:, None], (600, 100)), rng.poisson(rates)
    learn = partial(pdt.fit, outcomes=outcomes, loss=pdt.TiltedLoss(0.7), draw_axis=1, device="cpu")

    there, here = (
        learn(each).decide(each, draw_axis=1) for each in (kept_on(device, draws), draws)
    )

    assert there.mean() < 0.8 * np.quantile(draws, 0.7, axis=1).mean()
    np.testing.assert_allclose(there, here, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.int32])
def test_quantiles_of_a_tensor_are_numpys(device, dtype):
    draws, levels = torch.tensor(10 * ROWS.draws[:50]).to(dtype), [0, 0.13, 0.5, 1]

    found = pdt.quantiles(kept_on(device, draws), levels, draw_axis=1)

    np.testing.assert_allclose(found, np.quantile(draws.double().numpy(), levels, axis=1).T)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=8), st.integers(0, 99))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_interpolation_on_a_device_is_numpys_even_where_knots_repeat(knots, seed):
    knots, values = np.sort(knots).astype(float), np.linspace(-4, 4, 33)
    heights = np.random.default_rng(seed).normal(size=7)[knots.astype(int)]

    found = np.interp(DeviceArray(torch.tensor(values)), knots, heights)

    np.testing.assert_allclose(found, np.interp(values, knots, heights), atol=1e-12)


@pytest.mark.parametrize("device", [CUDA])
def test_a_graph_takes_the_steps_that_the_cpu_takes(device):
    def train(where):
        target = torch.linspace(-1, 1, 50, device=where)
        descent = Descent(
            lambda weights, rows: ((weights[0] - target[rows, None]) ** 2).mean(),
            [np.arange(3.0)],
            torch.device(where),
            weight_decay=0.1,
            max_norm=1.0,
            averaged=True,
        )
        batches = shuffled_batches(50, 8, 40, np.random.default_rng(0))
        return [descent.run(cosine_rates(0.1, 40), batches)[0] for _ in range(2)]

    np.testing.assert_allclose(train(device), train("cpu"), atol=1e-4)


@pytest.mark.parametrize("device", [CUDA])
# The plug-in's excess risk is 0.85. The paper's network overfits these rows on any device.
@pytest.mark.parametrize(("method", "most_excess"), [("committee", 0.08), ("paper", 0.5)])
def test_a_maker_trained_on_a_gpu_loads_and_decides_on_either_device(
    device, method, most_excess, tmp_path
):
    loss = pdt.TiltedLoss(0.9)
    pdt.fit(ROWS.draws, ROWS.outcomes, loss, draw_axis=1, method=method, device=device).save(
        tmp_path
    )

    maker = pdt.load(tmp_path)
    decisions = maker.decide(ROWS.draws, draw_axis=1)
    assert excess_risk(decisions, ROWS.means, 0.9) < most_excess
    draws_first = torch.tensor(ROWS.draws.T, device=device)
    np.testing.assert_allclose(maker.decide(draws_first, draw_axis=0), decisions, atol=1e-4)


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no CUDA device")
def test_asking_for_a_gpu_that_is_not_there_fails():
    with pytest.raises(ValueError, match="no GPU"):
        pdt.fit(ROWS.draws, ROWS.outcomes, pdt.SquaredLoss(), draw_axis=1, device="cuda")
