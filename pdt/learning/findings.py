"""What training found: the rule, and the numbers that the report will put into words."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from pdt.decisions.drift import TrainingRange
from pdt.decisions.rule import Rule
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.measures import look_closer
from pdt.evaluation.results import Comparison, Detail
from pdt.learning.proposal import Proposal

Ruling = Literal["corrected", "calibrated", "no gain", "too few rows"]


@dataclass(frozen=True)
class Findings:
    """``held_out`` and ``detail`` are None where no row was unseen by the model."""

    rule: Rule
    ruling: Ruling
    held_out: Comparison | None
    detail: Detail | None
    chosen: dict[str, float]
    risk_by_prior_weight: tuple[tuple[float, float], ...]
    best_constant: float
    counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, evidence: Evidence, proposal: Proposal, ruling: Ruling) -> Self:
        shares = sorted(proposal.fit.chosen.items(), key=lambda item: -item[1])
        return cls(
            replace(proposal.rule, seen=TrainingRange.of(evidence.summary, evidence.least_spread)),
            ruling,
            proposal.comparison,
            look_closer(evidence, proposal.decisions),
            {name: share for name, share in shares if share > 1e-6},
            tuple(proposal.fit.risk_by_prior_weight.items()),
            evidence.best_constant(),
        )
