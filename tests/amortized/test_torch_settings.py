"""The caller's torch settings change no result, and are left as they were."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

import pdt
from pdt import amortized


def settings():
    flushes = torch.tensor(1e-30, dtype=torch.float32).mul(1e-10).item() == 0
    state = torch.get_rng_state().tolist()
    return flushes, torch.get_default_dtype(), torch.get_num_threads(), state


@contextmanager
def unusual_settings():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    torch.set_flush_denormal(True)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu"):
            torch.manual_seed(123)
            yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def npe(theta, x):
    policy = amortized.fit(
        theta, x, lambda t, a: abs(t[:, 0] - a), amortized.Interval(-4, 4), method="npe"
    )
    return policy.decide(x[:3])


def corrector(theta, x):
    draws = 3 + x + np.linspace(-1, 1, 50)
    return pdt.fit(draws, theta[:, 0], pdt.TiltedLoss(0.8), draw_axis=1).decide(draws, draw_axis=1)


@pytest.mark.parametrize("decide", [npe, corrector])
def test_settings_are_neither_felt_nor_changed(decide, conjugate):
    theta, x = conjugate.simulate(45)
    before = settings()
    usual = decide(theta, x)
    assert settings() == before

    with unusual_settings():
        before = settings()
        assert np.array_equal(decide(theta, x), usual)
        assert settings() == before
