"""A scheme says which rows each fit sees and predicts, and learns from those predictions."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from pdt.arrays import Indices
from pdt.decisions.drift import TrainingRange
from pdt.decisions.rule import MAIN
from pdt.decisions.summary import stack
from pdt.evaluation.evidence import Evidence, pool
from pdt.learning.findings import Findings
from pdt.learning.learner import MAX_ROWS, Learner
from pdt.learning.resampling import Resample, Resampling
from pdt.learning.screening import require_judgeable, screen
from pdt.randomness import Purpose, at_most, stream

N_PROBE_ROWS = 2000

ByFit = Mapping[int, Evidence]


@dataclass(frozen=True)
class Scheme(ABC):
    """Fits are numbered: 0 is the main fit on all training rows, and 1 to L are the refits."""

    learner: Learner
    resampling: Resampling = field(default_factory=Resampling)

    refits_decide: ClassVar[bool] = False

    @property
    def n_refits(self) -> int:
        return self.resampling.count

    def split(self, groups: Indices, fit: int) -> Resample:
        """Return the training rows that a fit sees, and those that it predicts for learning."""
        if fit == MAIN:
            return Resample(np.arange(len(groups)), np.arange(0))
        clusters = np.unique(groups, return_inverse=True)[1]
        drawn = self.resampling.draw(clusters, fit - 1, self.learner.seed)
        return Resample(drawn.seen, self._sample(drawn.held_out, MAX_ROWS // self.n_refits, fit))

    def probe_rows(self, groups: Indices) -> Indices:
        """Return the training rows that all fits predict, to be compared with each other."""
        return self._sample(np.arange(len(groups)), N_PROBE_ROWS)

    def main_fit_strays(self, probes: ByFit) -> bool:
        """Tell whether the main fit has to be run again, on another seed."""
        return False

    @abstractmethod
    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        """Learn from what each fit said of its own rows to learn from, and of the probe rows."""

    def _sample(self, rows: Indices, count: int, *keys: int) -> Indices:
        return rows[at_most(count, len(rows), stream(self.learner.seed, Purpose.SUBSAMPLE, *keys))]

    def _pool(self, predicted: ByFit) -> tuple[Evidence, Indices, Counter[str]]:
        """Return all fits' screened rows together, the fit behind each, and the screens' counts."""
        screened = {fit: screen(each, self.learner.seed, fit) for fit, each in predicted.items()}
        parts, counts = zip(*screened.values(), strict=True)
        pooled = pool(parts)
        require_judgeable(pooled)
        return pooled, np.repeat(list(screened), list(map(len, parts))), sum(counts, Counter())


def with_range_of_all_fits(findings: Findings, pooled: Evidence, main: Evidence) -> Findings:
    """Drift is told from the main fit's forecasts, which may lie elsewhere than the refits'."""
    usable = screen(main, seed=0)[0].summary
    seen = TrainingRange.of(stack([pooled.summary, usable]), pooled.least_spread)
    return replace(findings, rule=replace(findings.rule, seen=seen))
