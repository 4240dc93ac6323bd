"""Learn from rolling backtests: one corrector, from their later rows, for the latest fit."""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.items import add_item_shifts
from pdt.correctors.priors import kept_share
from pdt.decisions.rule import MAIN
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import NORMAL_95, Estimate
from pdt.evaluation.results import Comparison, ConfidenceInterval
from pdt.learning.findings import Findings
from pdt.learning.gate import gate
from pdt.learning.learner import enough_to_learn
from pdt.learning.proposal import Proposal, uncorrected
from pdt.learning.scheme import N_PROBE_ROWS, ByFit, Scheme, with_range_of_all_fits

CLEARLY_WORSE, CLEARLY_WIDER = 1.25, 3


@dataclass(frozen=True)
class Backtests(Scheme):
    """Each refit predicts the window of time that follows its rows."""

    def probe_rows(self, groups: Indices) -> Indices:
        return self._sample(self.split(groups, self.n_refits).held_out, N_PROBE_ROWS)

    def main_fit_strays(self, probes: ByFit) -> bool:
        """Tell whether the latest fit is far from the one before it, on the last window's rows.

        It has seen those rows and the other has not. So it may well move towards their outcomes,
        as after a shift in level, but a sound fit does not move away from them.
        """
        (error, spread), (error_before, spread_before) = (
            np.nanmean([np.abs(each.summary.location - each.outcomes), each.summary.spread], axis=1)
            for each in (probes[MAIN], probes[self.n_refits])
        )
        too_wide = spread > CLEARLY_WIDER * max(spread_before, error_before)
        return bool(too_wide or not error <= CLEARLY_WORSE * max(error_before, spread_before / 2))

    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        by_date, owners, counts = self._pool(predicted)
        evidence, learner = with_dependent_rows_grouped(by_date), self.learner
        # A correction has to hold in a window that it did not learn from.
        windows = np.unique(owners, return_inverse=True)[1]

        def propose(corrects: bool) -> Proposal:
            fit = learner.cross_fit(evidence, windows) if corrects else uncorrected(evidence)
            if corrects and enough_to_learn(evidence):
                recency = by_date.clusters / (by_date.n_clusters - 1)
                kept = kept_share(learner.prior_weight or 0)
                fit = add_item_shifts(evidence, fit, windows, recency, kept)
            proposal = Proposal.of(evidence, windows, fit, learner)
            comparison = _for_the_next_window(evidence, windows, proposal)
            return replace(proposal, comparison=comparison)

        findings = with_range_of_all_fits(gate(evidence, propose), evidence, probes[MAIN])
        return replace(findings, counts=dict(counts))


def _for_the_next_window(evidence: Evidence, windows: Indices, proposal: Proposal) -> Comparison:
    """Widen the gain's interval by how much it differs between windows, each with its own fit."""
    comparison, gain = proposal.comparison, proposal.comparison.gain_over_plug_in
    savings: Array = evidence.losses(evidence.plug_in) - evidence.losses(proposal.decisions)
    by_window = np.bincount(windows, savings) / np.bincount(windows)
    if len(by_window) < 2 or not np.isfinite(by_window).all():
        return comparison
    scatter = Estimate(gain.value, float(by_window.std(ddof=1)), len(by_window)).margin(NORMAL_95)
    margin = max(gain.high - gain.value, scatter)
    widened = ConfidenceInterval(gain.value, gain.value - margin, gain.value + margin)
    return replace(comparison, gain_over_plug_in=widened)
