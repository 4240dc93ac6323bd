"""Learn one corrector for the main fit: from rows that it has not seen, or as the paper does."""

from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Indices
from pdt.correctors.priors import bootstrap_prior
from pdt.decisions.rule import MAIN
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.learning.findings import Findings
from pdt.learning.gate import gate
from pdt.learning.learner import MAX_ROWS, enough_to_learn
from pdt.learning.proposal import Proposal, uncorrected
from pdt.learning.resampling import Resample
from pdt.learning.scheme import ByFit, Scheme
from pdt.learning.screening import complete, require_judgeable


@dataclass(frozen=True)
class OneFit(Scheme):
    """For draws that were made elsewhere, without these rows."""

    @property
    def n_refits(self) -> int:
        return 0

    def split(self, groups: Indices, fit: int) -> Resample:
        rows = np.arange(len(groups))
        return Resample(rows, self._sample(rows, MAX_ROWS))

    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        evidence, _, counts = self._pool(predicted)
        evidence, learner = with_dependent_rows_grouped(evidence), self.learner
        folds = learner.folds(evidence)

        def propose(corrects: bool) -> Proposal:
            fit = learner.cross_fit(evidence, folds) if corrects else uncorrected(evidence)
            return Proposal.of(evidence, folds, fit, learner)

        # The paper's decision makers are used as the paper uses them, whatever they gain.
        if learner.method != "committee" and enough_to_learn(evidence):
            return replace(Findings.of(evidence, propose(True), "corrected"), counts=dict(counts))
        return replace(gate(evidence, propose), counts=dict(counts))


@dataclass(frozen=True)
class InSample(OneFit):
    """The paper's way: learn from the rows that the main fit saw. Refits only set the prior."""

    bootstraps: bool = False

    @property
    def n_refits(self) -> int:
        return self.resampling.count if self.bootstraps else 0

    def split(self, groups: Indices, fit: int) -> Resample:
        return Resample(Scheme.split(self, groups, fit).seen, super().split(groups, fit).held_out)

    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        evidence, counts = complete(predicted[MAIN], self.learner.seed)
        require_judgeable(evidence)
        prior, usable = None, predicted[MAIN].usable
        if refits := [
            each.summary.plug_in[usable] for fit, each in predicted.items() if fit != MAIN
        ]:
            prior = bootstrap_prior(
                list(np.where(np.isnan(refits), evidence.summary.plug_in, refits))
            )
        folds = self.learner.folds(evidence)
        fit = self.learner.cross_fit(evidence, folds, prior)
        findings = Findings.of(
            evidence, Proposal.of(evidence, folds, fit, self.learner), "corrected"
        )
        return replace(findings, held_out=None, detail=None, counts=dict(counts))
