"""On a GPU: the batched search against training the same models one by one, and quantiles.

    python -m benchmarks.gpu_speed

It needs only torch, NumPy, pandas, pyarrow and psutil.
"""

from functools import partial

import numpy as np
import torch

import pdt
from benchmarks.measuring import best_time, show
from pdt.correctors.candidates import CANDIDATES, N_NETWORKS
from pdt.correctors.features import COLUMNS
from pdt.learning import N_FOLDS

N_ROWS, N_STEPS, BATCH_SIZE = 2000, 300, 256


def one_by_one(device):
    """Train each candidate on each fold alone, in plain torch, for as many steps as the search."""
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    inputs, outcomes = (
        torch.randn(N_ROWS, len(COLUMNS), device=device),
        torch.randn(N_ROWS, device=device),
    )
    for candidate in list(range(len(CANDIDATES))) * (N_FOLDS + 1):
        layers = [linear(len(COLUMNS), 1)]
        if candidate < N_NETWORKS:
            layers = [
                linear(len(COLUMNS), 20),
                relu(),
                linear(20, 20),
                relu(),
                linear(20, 10),
                relu(),
                linear(10, 1),
            ]
        model = torch.nn.Sequential(*layers).to(device)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
        for rows in torch.randint(N_ROWS, (N_STEPS, BATCH_SIZE), device=device):
            optimiser.zero_grad()
            pdt.TiltedLoss(0.9)(outcomes[rows], model(inputs[rows])[:, 0]).mean().backward()
            optimiser.step()
    return model(inputs).sum().item()  # which waits for the device


def main(device):
    rng = np.random.default_rng(0)
    draws, outcomes = 1 + rng.normal(size=(N_ROWS, 1000)), rng.normal(size=N_ROWS)
    fit = partial(pdt.fit, draws, outcomes, pdt.TiltedLoss(0.9), draw_axis=1, device=device)
    alone = best_time(partial(one_by_one, device), repeats=1)
    show(f"the search on {device}, against its models one by one", best_time(fit), alone)
    if device == "cuda":
        there = torch.randn(200_000, 1000, device=device)
        reduce = partial(pdt.quantiles, levels=np.arange(1, 21) / 21, draw_axis=1)
        times = [best_time(partial(reduce, each)) for each in (there, there.cpu())]
        show("quantiles of a CUDA tensor, against the CPU", *times)


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
