"""Test risk of ``pdt.fit`` against five peers, on real tables.

python -m benchmarks.decisions [TABLE...]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import pdt
from benchmarks import peers, real_tables
from benchmarks.real_tables import EVALUATION, make_split
from pdt.models.cache import cache_folder
from pdt.storage import saved
from pdt.storage.location import Location
from pdt.storage.work import Work, content_key

SIZES = (200, 2000)
LEVELS = (0.2, 0.5, 0.9, None)
SEEDS = (0, 1, 2)


def loss_of(level):
    return pdt.SquaredLoss() if level is None else pdt.TiltedLoss(level)


def risks(table, n_train):
    splits = [make_split(table, n_train, seed) for seed in SEEDS]
    cases = [(split, level) for split in splits for level in LEVELS]
    # The peers take most of the time, and their risks change only with their code.
    code = [Path(module.__file__).read_text() for module in (peers, real_tables)]
    key = content_key(code, table.name, n_train, SEEDS, LEVELS)
    work = Work(Location.of(cache_folder("benchmarks")))
    by_peers = saved.load(work.once("peers", key, lambda: peer_risks(cases)))
    for (split, level), others in zip(cases, by_peers, strict=True):
        loss = loss_of(level)
        maker = pdt.fit(split.train_draws, split.train_outcomes, loss, draw_axis=1)
        risk = loss(split.test_outcomes, maker.decide(split.test_draws, draw_axis=1)).mean()
        yield {"table": table.name, "rows": n_train, "loss": str(loss), "PDT": risk, **others}


def peer_risks(cases):
    def of_case(split, level, by_paper):
        decisions = {"plug-in": peers.plug_in(split.test_draws, level), "paper": by_paper}
        for peer in (peers.conformal, peers.linear, peers.boosting):
            decisions[peer.__name__] = peer(split, level)
        return {
            name: loss_of(level)(split.test_outcomes, each).mean()
            for name, each in decisions.items()
        }

    return [
        of_case(*case, by_paper) for case, by_paper in zip(cases, peers.paper(cases), strict=True)
    ]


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
