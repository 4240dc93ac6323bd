"""The trainer's options against torch's own optimiser."""

import numpy as np
import pytest
import torch

from pdt.correctors.descent import Descent, train_while_improving

CPU = torch.device("cpu")


def objective(parameters, rows):
    return ((parameters[0] - 3) ** 4).sum()


def test_decay_clipping_and_averaging_match_adamw():
    start, rates = np.array([[0.0, 1.0, 5.0]]), np.full(50, 0.05)
    weights = torch.tensor(start, requires_grad=True)
    optimiser, average = torch.optim.AdamW([weights], lr=0.05, weight_decay=0.1), start
    for step in range(1, 51):
        optimiser.zero_grad()
        objective([weights], None).backward()
        torch.nn.utils.clip_grad_norm_([weights], 20.0)
        optimiser.step()
        average = average + 4 / (step + 3) * (weights.detach().numpy() - average)

    descent = Descent(objective, [start], CPU, weight_decay=0.1, max_norm=20.0, averaged=True)

    assert descent.run(rates, np.zeros((50, 1), np.intp))[0] == pytest.approx(average, abs=1e-4)


def test_each_model_keeps_its_own_best_round():
    descent = Descent(objective, [np.zeros((2, 1))], CPU)
    rounds = [(np.full(2, 0.01), np.zeros((2, 1), np.intp))] * 500
    ideal = torch.tensor([0.3, 0.8])

    (best,) = train_while_improving(descent, rounds, lambda each: abs(each[0][:, 0] - ideal), 3)

    assert best[:, 0] == pytest.approx([0.3, 0.8], abs=0.011)
    assert descent.n_steps < 200
