"""Learn from refits: each is judged, and corrected, on the rows that it left out."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.correctors.cross_fit import CrossFit
from pdt.decisions.rule import MAIN, Member
from pdt.evaluation.dependence import with_dependent_rows_grouped
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import estimate_mean, gain
from pdt.learning.findings import Findings
from pdt.learning.gate import gate
from pdt.learning.learner import enough_to_learn
from pdt.learning.main_fit import against_main_fit
from pdt.learning.proposal import Proposal, uncorrected
from pdt.learning.scheme import ByFit, Scheme, with_range_of_all_fits

APART_SIGMAS, DROP_SIGMAS = 0.5, 2.0
ABOUT_AS_CLOSE = 1.5
DROPPED = "refits dropped"


@dataclass(frozen=True)
class Committee(Scheme):
    """Poor fits are each wrong in their own way, and need a corrector each.

    Fits that agree are better served by one corrector, which learns from all their rows and reads
    their average predictive.
    """

    refits_decide = True

    def learn(self, predicted: ByFit, probes: ByFit) -> Findings:
        as_given, owners, counts = self._pool(predicted)
        evidence = with_dependent_rows_grouped(as_given)
        folds = self.learner.folds(evidence)

        def propose(corrects: bool) -> Proposal:
            fit = self.learner.cross_fit(evidence, folds) if corrects else uncorrected(evidence)
            own = self._cross_fit_each(evidence, owners, folds) if corrects else {}
            apart = bool(own) and gain(evidence, _joined(own).held_out, fit.held_out).exceeds(
                APART_SIGMAS
            )
            fit = _joined(own) if apart else fit
            kept = _competitive(evidence, owners, fit.held_out)
            if apart or (corrects and not own):  # with few rows, nothing shows that the fits agree
                members = [
                    Member((each,), (own[each] if apart else fit).corrector) for each in kept
                ]
            else:
                main = [MAIN] if _main_agrees(probes, kept) else []
                members = [Member((*main, *kept), fit.corrector)]
            proposal = Proposal.of(evidence, folds, fit, self.learner, tuple(members))
            comparison = against_main_fit(proposal, evidence, owners, probes, as_given.groups)
            return replace(proposal, comparison=comparison)

        findings = with_range_of_all_fits(gate(evidence, propose), evidence, probes[MAIN])
        if findings.rule.members:
            counts += Counter({DROPPED: len(set(owners) - set(findings.rule.fits))})
        return replace(findings, counts=dict(counts))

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


def _main_agrees(probes: ByFit, kept: list[int]) -> bool:
    """Tell whether the main fit lies about as close to the members as they do to each other.

    Each is measured from the median of the others, so that one stray member does not hide it.
    """
    plug_ins = {fit: each.summary.plug_in for fit, each in probes.items()}
    peers = kept if len(kept) > 1 else [fit for fit in probes if fit != MAIN]

    def distance(fit: int) -> float:
        others: Array = np.median([plug_ins[other] for other in peers if other != fit], axis=0)
        return float(np.nanmean(np.abs(plug_ins[fit] - others)))

    return distance(MAIN) <= ABOUT_AS_CLOSE * float(np.median([distance(fit) for fit in peers]))
