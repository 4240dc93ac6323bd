"""On a GPU: the batched search against training the same models one by one, and the CPU.

    python -m benchmarks.gpu_speed

It needs only torch, NumPy, pandas, pyarrow and psutil.
"""

from functools import partial

import numpy as np
import torch

import pdt
from benchmarks.measuring import best_time, show
from pdt.correctors.curves.candidates import CANDIDATES
from pdt.correctors.curves.features import COLUMNS
from pdt.learning.learner import N_FOLDS

N_ROWS, N_STEPS, BATCH_SIZE = 2000, 300, 256


def one_by_one(device):
    """Train each candidate on each fold alone, in plain torch, for as many steps as the search."""
    inputs, outcomes = (
        torch.randn(N_ROWS, len(COLUMNS), device=device),
        torch.randn(N_ROWS, device=device),
    )
    for _ in range(len(CANDIDATES) * (N_FOLDS + 1)):
        model = torch.nn.Linear(len(COLUMNS), 1).to(device)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
        for rows in torch.randint(N_ROWS, (N_STEPS, BATCH_SIZE), device=device):
            optimiser.zero_grad()
            pdt.TiltedLoss(0.9)(outcomes[rows], model(inputs[rows])[:, 0]).mean().backward()
            optimiser.step()
    return model(inputs).sum().item()  # which waits for the device


def search(device, n_rows):
    rng = np.random.default_rng(0)
    draws, outcomes = 1 + rng.normal(size=(n_rows, 1000)), rng.normal(size=n_rows)
    return partial(pdt.fit, draws, outcomes, pdt.TiltedLoss(0.9), draw_axis=1, device=device)


def compare_devices():
    for n_rows in (200, N_ROWS, 50_000):
        times = [best_time(search(device, n_rows)) for device in ("cuda", "cpu")]
        show(f"the search on {n_rows:,} rows, against the CPU", *times)
    draws, levels = 1 + torch.randn(2_000_000, 1000, device="cuda"), np.arange(1, 21) / 21
    reduce = partial(pdt.quantiles, levels=levels, draw_axis=1)
    decide = partial(search("cuda", N_ROWS)().decide, draw_axis=1)
    on_host = draws.cpu()
    for name, function in (("quantiles", reduce), ("decisions", decide)):
        times = [best_time(partial(function, each), repeats=2) for each in (draws, on_host)]
        show(f"{name} of 2 M rows of a CUDA tensor, against the CPU", *times)


def main(device):
    first = best_time(search(device, N_ROWS), repeats=1)
    print(f"the first search of the process takes {first:.2f} s")
    alone = best_time(partial(one_by_one, device), repeats=1)
    ours = best_time(search(device, N_ROWS))
    show(f"the search on {device}, against its models one by one", ours, alone)
    if device == "cuda":
        compare_devices()


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
