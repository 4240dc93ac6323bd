"""Which rows are learned from, and counts of those that are not."""

from collections import Counter

import numpy as np

from pdt.errors import InputError
from pdt.evaluation.censoring import impute
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import outliers
from pdt.learning.learner import MAX_ROWS
from pdt.randomness import Purpose, at_most, stream

NO_OUTCOME = "rows with no outcome"
NO_DRAWS = "rows with no usable draws"
BAD_DRAWS = "draws that were NaN or infinite"
CENSORED = "censored outcomes"
OUTLIERS = "outliers set aside"


def complete(evidence: Evidence, seed: int, fit: int = 0) -> tuple[Evidence, Counter[str]]:
    """Drop rows with no outcome or no usable draws, impute censored outcomes, and count both."""
    summary, usable = evidence.summary, evidence.usable
    counts = {
        NO_OUTCOME: np.isnan(evidence.outcomes).sum(),
        NO_DRAWS: (~summary.usable).sum(),
        BAD_DRAWS: (summary.n_draws - summary.n_finite).sum(),
        CENSORED: evidence.censored[usable].sum(),
    }
    known = evidence if usable.all() else evidence[usable]
    imputed = impute(known, stream(seed, Purpose.IMPUTE, fit))
    return imputed, Counter({name: int(count) for name, count in counts.items() if count})


def screen(evidence: Evidence, seed: int, fit: int = 0) -> tuple[Evidence, Counter[str]]:
    """Complete the rows, set outliers aside, and keep a sample of at most ``MAX_ROWS``."""
    evidence, counts = complete(evidence, seed, fit)
    ordinary = np.flatnonzero(~outliers(evidence))
    sample = at_most(MAX_ROWS, len(ordinary), stream(seed, Purpose.SUBSAMPLE))
    return evidence[ordinary[sample]], counts + Counter({OUTLIERS: len(evidence) - len(ordinary)})


def require_judgeable(evidence: Evidence) -> None:
    if not len(evidence):
        raise InputError("no row has both an outcome and usable draws, so nothing can be learned")
    undefined = ~np.isfinite(evidence.losses(evidence.outcomes))
    if undefined.any():
        outcome = evidence.outcomes[undefined][0]
        raise InputError(f"the loss is not finite when outcome and decision are both {outcome:g}")
