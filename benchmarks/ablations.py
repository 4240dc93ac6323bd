"""What each rule and candidate is worth: turn it off, and learn every trial again.

    python -m benchmarks.ablations [PART OF A NAME...]

For each suite, the table gives the rise in true risk in percent, as a mean over its cases. "Worst"
is the largest rise in any one case, or in its smallest quarter of rows. "Covered" is how often
the verdict's interval covers the true gain, among the corrected trials of `draws` and `refits`.
"""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.suites import SUITES
from pdt.correctors import blend
from pdt.correctors.cross_fit import Family
from pdt.correctors.curves.candidates import CANDIDATES
from pdt.correctors.curves.corrector import CurveCorrector
from pdt.correctors.ratios import NAME
from pdt.decisions.constraints import BY_THE_MODEL
from pdt.decisions.support import Support
from pdt.storage.work import content_key

SEARCH, COMMITTEE = "pdt.correctors.curves", "pdt.learning.committee"
# For each rule, what stands in for the names that hold it.
RULES = {
    "the test of ranks": {"pdt.learning.gate.is_miscalibrated": lambda evidence: True},
    "outliers set aside": {"pdt.learning.screening.outliers": lambda e: np.zeros(len(e), bool)},
    "copies count once": {"pdt.evaluation.dependence._copies": lambda e: e.groups},
    "blocks of neighbours": {"pdt.evaluation.dependence._blocks": lambda e: e.groups},
    "fewer blocks for slow errors": {"pdt.evaluation.dependence._effective_rows": len},
    "unless sorted by outcome": {"pdt.evaluation.dependence._is_sorted_by_outcome": lambda e: 0},
    "blending": {"pdt.correctors.blend._weigh": lambda losses, _: _winner(losses)},
    "an equal say for each size": {"pdt.correctors.blend.N_BANDS": 1},
    "the outcomes' support": {"pdt.learning.proposal._best_support": lambda *_: Support()},
    "learned rounding": {"pdt.learning.proposal._best_rounding": lambda *_: BY_THE_MODEL},
    "a corrector for each refit": {f"{COMMITTEE}.Committee._cross_fit_each": lambda *_: {}},
    "telling fits that disagree": {"pdt.learning.committee.DISAGREEMENT": np.inf},
    "one corrector for refits that agree": {"pdt.learning.committee.DISAGREEMENT": 0},
    "dropping poor refits": {"pdt.learning.committee.DROP_SIGMAS": 30},
    "item shifts": {"pdt.correctors.items.PSEUDO_ROWS": (np.inf,)},
    "holding back": {"pdt.learning.backtests.MOST_HARM": np.inf},
    "judging against the main fit": {
        "pdt.learning.committee.against_main_fit": lambda proposal, *_: proposal.comparison
    },
    "intervals widened": {
        f"pdt.learning.{name}.CROSS_VALIDATION_ALLOWANCE": 1 for name in ("proposal", "main_fit")
    },
    "slow fading": {f"{SEARCH}.search.CurveCorrector": partial(CurveCorrector, fade_length=0)},
    "following only as far as the rows allow": {f"{SEARCH}.search._share_to_follow": lambda e: 1},
    "positions by rank": {f"{SEARCH}.features.RANK_SHARE": 0},
    "a floor under noisy features": {f"{SEARCH}.features.NOISE_FLOOR": 1e-9},
}


def _winner(losses):
    return np.eye(losses.shape[1])[losses.sum(axis=0).argmin()]


@dataclass(frozen=True)
class Without:
    """A family that hides some of its candidates."""

    family: Family
    names: tuple[str, ...]

    @property
    def held_out(self):
        return {name: each for name, each in self.family.held_out.items() if name not in self.names}

    def corrector(self, shares):
        shown = dict(zip(self.held_out, shares, strict=True))
        return self.family.corrector(np.array([shown.get(n, 0) for n in self.family.held_out]))


def remembered(train, memory, hidden):
    """Training takes nearly all the time, and most rules do not change it."""

    def recall(evidence, folds, rng, device):
        key = content_key(train.__name__, evidence.summary, evidence.outcomes, folds)
        key += str(evidence.loss)
        if key not in memory:
            memory[key] = train(evidence, folds, np.random.default_rng(0), device)
        return memory[key] and Without(memory[key], hidden)

    return recall


def results(trials, memory, patches=None, hidden=()):
    families = tuple(remembered(train, memory, hidden) for train in blend.FAMILIES)
    with ExitStack() as stack:
        for target, value in {"pdt.correctors.blend.FAMILIES": families, **(patches or {})}.items():
            stack.enter_context(patch(target, value))
        runs = [{"suite": suite, "case": case, **trial.run()} for suite, case, trial in trials]
    return pd.DataFrame(runs).groupby(["suite", "case"], sort=False).mean()


def worth(off, on):
    rise = 100 * (off / on - 1)[["risk", "smallest quarter"]]
    by_suite = rise["risk"].groupby("suite", sort=False).mean()
    worst = rise.max(axis=1)
    simulated = off.loc[["draws", "refits"]]
    covered = 1 - (1 - simulated["covered"]).sum() / (1 - simulated["kept"]).sum()
    suites = ", ".join(f"{suite} {value:.2f}" for suite, value in by_suite.items())
    return f"{suites}; worst {worst.max():.1f}, in {worst.idxmax()[1]}; covered {covered:.0%}"


def main(parts):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        trials = [(name, *each) for name, make in SUITES.items() for each in make(Path(scratch))]
    memory = {}
    on = results(trials, memory)
    print(f"all on: {worth(on, on)}")
    candidates = [*(each.name for each in CANDIDATES), NAME]
    for name in [*RULES, *candidates]:
        if not parts or any(part in name for part in parts):
            patches = RULES.get(name, {})
            retrains = any(target.startswith(SEARCH) for target in patches)
            off = results(trials, {} if retrains else memory, patches, hidden=(name,))
            print(f"{name}: {worth(off, on)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
