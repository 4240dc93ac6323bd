"""The code for a GPU. Tests marked ``gpu`` skip without one; the others run it on CPU tensors."""

import numpy as np
import pytest
import torch
from gaussian import excess_risk, gaussian_rows

import pdt
from pdt.draws import Draws
from pdt.on_device import DeviceDraws

HAS_GPU = torch.cuda.is_available()
GPU = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a CUDA device")]
CUDA = pytest.param("cuda", marks=GPU)
ROWS = gaussian_rows(1000, 0, shift=2, n_draws=100)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("has_bad_draws", [False, True])
@pytest.mark.parametrize(
    "loss",
    [
        pdt.ImbalancedLoss("under", 1),
        pdt.SquaredLoss(),
        pdt.LinExLoss(1),
        pdt.CustomLoss(pdt.AbsoluteLoss()),
    ],
)
def test_draws_reduced_by_torch_give_the_decisions_of_numpy(device, has_bad_draws, loss):
    draws, columns = ROWS.draws[:100].copy(), {"under": np.linspace(1, 9, 100)}
    draws[3, :5] = np.nan if has_bad_draws else 0
    tensor = torch.tensor(draws, device=device)
    maker = pdt.fit(
        draws, ROWS.outcomes[:100], loss, draw_axis=1, columns=columns, method="quantile"
    )

    kept_there = tensor if device == "cuda" else Draws(DeviceDraws(tensor))
    there, here = (
        maker.explain(each, draw_axis=1, columns=columns) for each in (kept_there, draws)
    )

    for column in ("decision", "plug_in"):
        np.testing.assert_allclose(there[column], here[column], rtol=1e-9)


@pytest.mark.parametrize("device", [CUDA])
@pytest.mark.parametrize("method", ["committee", "paper"])
def test_a_maker_trained_on_a_gpu_loads_and_decides_on_the_cpu(device, method, tmp_path):
    loss = pdt.TiltedLoss(0.9)
    pdt.fit(ROWS.draws, ROWS.outcomes, loss, draw_axis=1, method=method, device=device).save(
        tmp_path
    )

    assert excess_risk(pdt.load(tmp_path).decide(ROWS.draws, draw_axis=1), ROWS.means, 0.9) < 0.08


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no CUDA device")
def test_asking_for_a_gpu_that_is_not_there_fails():
    with pytest.raises(ValueError, match="no GPU"):
        pdt.fit(ROWS.draws, ROWS.outcomes, pdt.SquaredLoss(), draw_axis=1, device="cuda")
