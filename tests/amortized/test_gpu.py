"""Training as a CUDA graph. Tests marked ``gpu`` skip without one."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pdt import amortized
from pdt.correctors.descent import Descent

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# The default has one trainer for a single parameter, and another for several.
TRAINERS = [("default", 1), ("default", 2), ("bam", 1), ("npe", 1), ("npe", 2)]


def squared(theta, action):
    return (theta.mean(axis=1) - action) ** 2


def wrong_sign(theta, action):
    return (theta.mean(axis=1) > 0) != (action == "up")


def squared_both_ways(theta, action):
    return squared(theta, action[:, 0]) + squared(-theta, action[:, 1])


@pytest.fixture(params=TRAINERS, ids=lambda trainer: "{}-{}".format(*trainer))
def train(request, conjugate):
    method, n_parameters = request.param
    if method == "npe":
        pytest.importorskip("zuko")
    theta, x = conjugate.simulate(2000, dimensions=n_parameters)
    return lambda cost, actions, device="cuda": amortized.fit(
        theta, x, cost, actions, method=method, device=device
    )


def decide(policy, posterior_means):
    """Decide where every parameter has these posterior means."""
    return policy.decide(np.outer(2 * posterior_means, np.ones(policy.training.theta.shape[1])))


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


@pytest.mark.gpu
@needs_cuda
def test_an_interval_gives_the_posterior_mean(train):
    means = np.linspace(-1, 1, 9)  # ignoring the data is off by 0.65
    policy = train(squared, amortized.Interval(-4, 4))

    assert error(decide(policy, means), means) < (0.3 if policy.method == "bam" else 0.15)


@pytest.mark.gpu
@needs_cuda
def test_choices_give_the_likelier_sign(train):
    policy = train(wrong_sign, amortized.Choices(["down", "up"]))

    assert decide(policy, np.array([-1, -0.4, 0.4, 1])).tolist() == ["down", "down", "up", "up"]


@pytest.mark.gpu
@needs_cuda
def test_a_box_gives_the_posterior_mean_of_each_side(train):
    means = np.linspace(-1, 1, 9)
    policy = train(squared_both_ways, amortized.Box([-3, -3], [3, 3]))

    truth = np.column_stack([means, -means])
    assert error(decide(policy, means), truth) < (0.45 if policy.method == "bam" else 0.15)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


def test_a_step_neither_reads_from_the_device_nor_makes_a_tensor_on_the_host(train, monkeypatch):
    update, operations = Descent._update, Operations()

    def record_one_step(*arguments):
        with operations:
            update(*arguments)
        raise InterruptedError

    monkeypatch.setattr(Descent, "_update", record_one_step)
    with pytest.raises(InterruptedError):
        train(squared, amortized.Interval(-4, 4), "cpu")

    assert "addcdiv_" in operations.names
    assert not operations.names & {"_local_scalar_dense", "lift_fresh", "masked_select", "nonzero"}
