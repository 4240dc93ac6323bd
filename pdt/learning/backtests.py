"""Learn from rolling backtests: one corrector, from their later rows, for the latest fit."""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import CrossFit
from pdt.correctors.items import ItemCorrector, add_item_shifts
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
MOST_HARM = 0.1  # of the plug-in's risk, in any window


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
                fit = _held_back(evidence, windows, fit)
            proposal = Proposal.of(evidence, windows, fit, learner)
            comparison = _for_the_next_window(evidence, windows, proposal)
            return replace(proposal, comparison=comparison)

        findings = with_range_of_all_fits(gate(evidence, propose), evidence, probes[MAIN])
        return replace(findings, counts=dict(counts))


def _held_back(evidence: Evidence, windows: Indices, fit: CrossFit) -> CrossFit:
    """Shrink a correction that did much harm in some window, as when a season turns."""
    theirs = evidence.losses(evidence.plug_in)
    excess = evidence.losses(evidence.choose(fit.held_out)) - theirs
    harm = (np.bincount(windows, excess) / np.bincount(windows)).max()
    allowed = MOST_HARM * abs(theirs.mean())
    if not harm > allowed:
        return fit
    assert isinstance(fit.corrector, ItemCorrector)
    share, plug_in = float(allowed / harm), evidence.summary.plug_in
    held_out = plug_in + share * (fit.held_out - plug_in)
    return replace(fit, corrector=replace(fit.corrector, kept=share), held_out=held_out)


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
