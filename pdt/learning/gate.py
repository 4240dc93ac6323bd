"""Decide whether to correct. Every scheme goes through here."""

from collections.abc import Callable
from dataclasses import replace

from pdt.arrays import Mask
from pdt.decisions.rule import Rule
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.ranks import is_miscalibrated
from pdt.evaluation.results import ConfidenceInterval
from pdt.learning.findings import Findings, Ruling
from pdt.learning.learner import enough_to_learn
from pdt.learning.proposal import Proposal


def gate(
    evidence: Evidence, propose: Callable[[bool], Proposal], like_main: Mask | None = None
) -> Findings:
    """Correct only a model that the outcomes' ranks refute, and only if that lowers held-out risk.

    ``propose(corrects)`` gives the scheme's rule, with trained correctors or with none. One with
    none, such as the refits' average, or one from very few rows, has to gain beyond doubt.
    ``like_main`` marks the rows that speak for the main fit. If they are few, all rows are tested,
    and if there are none, it counts as refuted.
    """
    tested = evidence if like_main is None else evidence[like_main]
    refuted = not len(tested) or is_miscalibrated(tested if enough_to_learn(tested) else evidence)
    enough = enough_to_learn(evidence)
    proposal = propose(refuted)
    gain = proposal.comparison.gain_over_plug_in
    if (gain.value if refuted and enough else gain.low) > 0:
        return Findings.of(evidence, proposal, "corrected")
    ruling: Ruling = "too few rows" if not enough else "no gain" if refuted else "calibrated"
    plain = _main_fit_alone(evidence, propose(False) if refuted else proposal)
    tried = replace(plain.fit, risk_by_prior_weight=proposal.fit.risk_by_prior_weight)
    return Findings.of(evidence, replace(plain, fit=tried), ruling)


def _main_fit_alone(evidence: Evidence, plain: Proposal) -> Proposal:
    before = plain.comparison
    comparison = replace(
        before,
        risk=before.plug_in_risk,
        gain_over_plug_in=ConfidenceInterval(0.0, 0.0, 0.0),
        gain_over_constant=before.gain_over_constant.moved(-before.gain_over_plug_in.value),
    )
    return replace(plain, rule=Rule(evidence.loss, evidence.feasible), comparison=comparison)
