"""Test risk of ``pdt.fit`` against five peers, on real tables.

python -m benchmarks.decisions [TABLE...]
"""

import sys

import numpy as np
import pandas as pd
import torch

import pdt
from benchmarks import peers
from benchmarks.real_tables import EVALUATION, make_split

SIZES = (200, 2000)
LEVELS = (0.2, 0.5, 0.9, None)
SEEDS = (0, 1, 2)


def risks(table, n_train):
    splits = [make_split(table, n_train, seed) for seed in SEEDS]
    cases = [(split, level) for split in splits for level in LEVELS]
    for (split, level), by_paper in zip(cases, peers.paper(cases), strict=True):
        loss = pdt.SquaredLoss() if level is None else pdt.TiltedLoss(level)
        maker = pdt.fit(split.train_draws, split.train_outcomes, loss, draw_axis=1)
        decisions = {
            "PDT": maker.decide(split.test_draws, draw_axis=1),
            "plug-in": peers.plug_in(split.test_draws, level),
            "paper": by_paper,
            **{
                peer.__name__: peer(split, level)
                for peer in (peers.conformal, peers.linear, peers.boosting)
            },
        }
        case = {"table": table.name, "rows": n_train, "loss": str(loss)}
        yield case | {
            name: loss(split.test_outcomes, each).mean() for name, each in decisions.items()
        }


def main(names):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    tables = [table for table in EVALUATION if not names or table.name in names]
    runs = pd.DataFrame([row for table in tables for size in SIZES for row in risks(table, size)])
    report(runs)
    return runs


def report(runs):
    cases = runs.groupby(["table", "rows", "loss"]).mean()
    best_peer = cases.drop(columns="PDT").min(axis=1)
    above = 100 * (cases.div(best_peer, axis=0) - 1)
    print("PDT's risk above that of the best peer in each case, in percent")
    print(above["PDT"].unstack(["rows", "loss"]).round(1).to_string())
    print("\nEach method's, over all cases")
    print(above.agg(["mean", "median", "max"]).round(1).to_string())
    print(above.groupby("rows").mean().round(1).to_string())
    print(f"\nPDT is best in {np.mean(above['PDT'] < 0):.0%} of {len(above)} cases")


if __name__ == "__main__":
    main(sys.argv[1:])
