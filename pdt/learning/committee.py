"""Learn from refits: each is judged, and corrected, on the rows that it left out."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.correctors.cross_fit import CrossFit
from pdt.decisions.rule import MAIN, Member
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import estimate_mean, gain
from pdt.evaluation.robust import robust_scale
from pdt.learning.findings import Findings
from pdt.learning.gate import gate
from pdt.learning.learner import enough_to_learn
from pdt.learning.main_fit import against_main_fit
from pdt.learning.proposal import Proposal, uncorrected
from pdt.learning.scheme import ByFit, Scheme, with_range_of_all_fits

DISAGREEMENT = 0.4  # of a typical error
DROP_SIGMAS = 2.0
DROPPED = "refits dropped"


@dataclass(frozen=True)
class Committee(Scheme):
    """Poor fits are each wrong in their own way, and need a corrector each.

    Fits that agree may be better served by one corrector, which learns from all their rows and
    reads their average predictive. Held-out rows choose.
    """

    refits_decide = True

    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        as_given, owners, counts = self._pool(predicted)
        evidence = with_dependent_rows_grouped(as_given)
        folds = self.learner.folds(evidence)
        like_main = _agrees_with_main(evidence, owners, probes)

        def propose(corrects: bool) -> Proposal:
            fit, own = uncorrected(evidence), dict[int, CrossFit]()
            if corrects:
                fit, own = self._cross_fit(evidence, owners, folds, agree=bool(like_main.all()))
            kept = _competitive(evidence, owners, fit.held_out)
            members = [Member((each,), own[each].corrector) for each in kept if own]
            members = members or [Member((MAIN, *kept), fit.corrector)]
            proposal = Proposal.of(evidence, folds, fit, self.learner, tuple(members))
            comparison = against_main_fit(proposal, evidence, owners, probes, as_given.groups)
            return replace(proposal, comparison=comparison)

        findings = gate(evidence, propose, like_main)
        findings = with_range_of_all_fits(findings, evidence, probes[MAIN])
        if findings.rule.members:
            counts += Counter({DROPPED: len(set(owners) - set(findings.rule.fits))})
        return replace(findings, counts=dict(counts))

    def _cross_fit(
        self, evidence: Evidence, owners: Indices, folds: Indices, *, agree: bool
    ) -> tuple[CrossFit, dict[int, CrossFit]]:
        """Return the held-out decisions, and each refit's corrector unless all share one."""
        own = self._cross_fit_each(evidence, owners, folds)
        if own and not agree:
            return _joined(own), own
        shared = self.learner.cross_fit(evidence, folds)
        if own and gain(evidence, _joined(own).held_out, shared.held_out).value > 0:
            return _joined(own), own
        return shared, {} if agree else dict.fromkeys(np.unique(owners).tolist(), shared)

    def _cross_fit_each(
        self, evidence: Evidence, owners: Indices, folds: Indices
    ) -> dict[int, CrossFit]:
        """Return a corrector for each refit, or none if any has too few rows."""
        parts = {
            int(fit): (
                evidence[owners == fit],
                np.unique(folds[owners == fit], return_inverse=True)[1],
            )
            for fit in np.unique(owners)
        }
        if not all(enough_to_learn(rows) and own_folds.any() for rows, own_folds in parts.values()):
            return {}
        return {fit: self.learner.cross_fit(*part) for fit, part in parts.items()}


def _joined(own: dict[int, CrossFit]) -> CrossFit:
    """Put the members' held-out decisions end to end, and average the rest."""
    fits = list(own.values())
    chosen: Counter[str] = Counter()
    for each in fits:
        chosen.update(each.chosen)
    return CrossFit(
        fits[0].corrector,
        np.concatenate([each.held_out for each in fits]),
        {name: share / len(fits) for name, share in chosen.items()},
        {
            weight: float(np.mean([each.risk_by_prior_weight[weight] for each in fits]))
            for weight in fits[0].risk_by_prior_weight
        },
    )


def _competitive(evidence: Evidence, owners: Indices, decisions: Array) -> list[int]:
    """Return the refits whose held-out risk is not plainly worse than the best one's."""
    losses = evidence.losses(evidence.choose(decisions))
    risks = {
        int(fit): estimate_mean(losses[owners == fit], evidence[owners == fit].clusters)
        for fit in np.unique(owners)
    }
    best = min(risks.values(), key=lambda risk: risk.value)
    return [
        fit
        for fit, risk in risks.items()
        if not risk.value
        > best.value + np.hypot(risk.margin(DROP_SIGMAS), best.margin(DROP_SIGMAS))
    ]


def _agrees_with_main(evidence: Evidence, owners: Indices, probes: ByFit) -> Mask:
    """Mark the rows of the refits that lie near the main fit, beside the best refit's errors."""
    refits = np.unique(owners)
    errors = evidence.outcomes - evidence.summary.location
    reach = DISAGREEMENT * min(robust_scale(errors[owners == fit]) for fit in refits)
    gaps = np.abs([probes[fit].summary.plug_in - probes[MAIN].summary.plug_in for fit in refits])
    distances = np.ma.masked_invalid(gaps).mean(axis=1).filled(np.inf)
    return np.isin(owners, refits[distances <= reach])
