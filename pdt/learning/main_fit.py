"""Estimate a committee's gain over the main fit's plug-in, which no unseen row can judge.

A rule's risk on fresh rows is its risk on the training rows plus its *optimism*. A refit shows its
own optimism: its risk on the rows that it left out, less that on all rows (Burman, 1989). The
committee's is that of its members, and the main fit's that of the refits which lie nearest to it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pdt.arrays import Array, Indices, Mask
from pdt.decisions.rule import MAIN
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.gains import Estimate, estimate_mean, gain
from pdt.evaluation.results import Comparison
from pdt.evaluation.robust import outliers
from pdt.learning.proposal import CROSS_VALIDATION_ALLOWANCE, Proposal
from pdt.learning.scheme import ByFit
from pdt.learning.screening import complete

Term = tuple[float, Array, Indices]  # a weight, losses, and the groups of their rows

OPTIMISM_ERROR = 0.25  # of its size: a refit is not quite like the main fit


def against_main_fit(
    proposal: Proposal, held_out: Evidence, owners: Indices, probes: ByFit, labels: Indices
) -> Comparison:
    """``owners`` has the refit behind each held-out row, and ``labels`` its group in ``probes``."""
    rule, refits = proposal.rule, np.unique(owners).tolist()
    probes = _in_common(probes)
    main = probes[MAIN]
    if not len(main):
        return proposal.comparison
    correctors = {fit: member.corrector for member in rule.members for fit in member.fits}
    nearness = _nearness(main, [probes[fit] for fit in refits])
    membership = np.isin(refits, list(correctors)) / len(correctors.keys() - {MAIN})

    order = np.argsort(labels)
    groups = held_out.clusters[
        order[np.searchsorted(labels[order], main.groups).clip(max=len(order) - 1)]
    ]
    final = rule.decide({fit: each.summary for fit, each in probes.items()}).decision
    their_losses, our_losses = main.losses(main.plug_in), main.losses(final)
    theirs, ours = [(1.0, their_losses, groups)], [(1.0, our_losses, groups)]
    for fit, near, member in zip(refits, nearness, membership, strict=True):
        mine, probe = owners == fit, probes[fit]
        rows, left_out = held_out[mine], np.isin(main.groups, labels[mine])
        optimism = partial(_optimism, groups, held_out.clusters[mine], left_out)
        theirs += optimism(
            near, rows.losses(rows.plug_in), main.losses(probe.plug_in), their_losses
        )
        if member:
            alone = rule.make_feasible(correctors[fit](probe.summary, rule.loss), probe.summary)
            unseen = rows.losses(proposal.decisions[mine])
            ours += optimism(member, unseen, main.losses(alone), our_losses)
    (their_risk, their_totals), (our_risk, our_totals) = (
        _sum_of_means(terms, held_out.n_clusters) for terms in (theirs, ours)
    )
    value = their_risk - our_risk
    if not np.isfinite(value):
        return proposal.comparison
    in_sample = gain(main, final, main.plug_in)
    sampling = estimate_mean(
        (their_totals - our_totals) * held_out.n_clusters, np.arange(held_out.n_clusters)
    )
    error = np.hypot(sampling.error, OPTIMISM_ERROR * (value - in_sample.value))
    before = proposal.comparison
    return replace(
        before,
        risk=our_risk,
        plug_in_risk=their_risk,
        gain_over_plug_in=Estimate(value, float(error), held_out.n_clusters).interval(
            CROSS_VALIDATION_ALLOWANCE
        ),
        gain_over_constant=before.gain_over_constant.moved(before.risk - our_risk),
    )


def _optimism(
    groups: Indices,
    unseen_groups: Indices,
    left_out: Mask,
    weight: float,
    unseen: Array,
    everywhere: Array,
    control: Array,
) -> list[Term]:
    """Return a refit's risk on its ``unseen`` rows, less that on the probe rows.

    Left-out rows may be easy or hard by chance. The ``control`` losses, of a rule that treats all
    rows alike, show by how much, as far as the probe rows include those rows.
    """
    terms = [(weight, unseen, unseen_groups), (-weight, everywhere, groups)]
    if overlap := weight * min(left_out.sum() / len(unseen), 1):
        terms += [(-overlap, control[left_out], groups[left_out]), (overlap, control, groups)]
    return terms


def _in_common(probes: ByFit) -> dict[int, Evidence]:
    """Keep the rows that every fit can predict, with the outcomes that the main fit imputes."""
    usable = np.all([each.usable for each in probes.values()], axis=0)
    outcomes = complete(probes[MAIN][usable], seed=0)[0].outcomes
    known = {fit: replace(each[usable], outcomes=outcomes) for fit, each in probes.items()}
    ordinary = ~np.any([outliers(each) for each in known.values()], axis=0)
    return {fit: each[ordinary] for fit, each in known.items()}


def _nearness(main: Evidence, refits: list[Evidence]) -> Array:
    """Return weights that sum to one, by the inverse square of each refit's distance."""
    distances = np.array(
        [np.abs(each.summary.plug_in - main.summary.plug_in).mean() for each in refits]
    )
    weights = np.maximum(distances, max(np.median(distances) / 100, 1e-100)) ** -2.0
    return np.asarray(weights / weights.sum())


def _sum_of_means(terms: list[Term], n_groups: int) -> tuple[float, Array]:
    """Return the weighted sum of the terms' means, and each group's part in its sampling error."""
    with np.errstate(invalid="ignore"):
        value = sum(weight * losses.mean() for weight, losses, _ in terms)
        parts = [
            np.bincount(groups, weight * (losses - losses.mean()) / len(losses), n_groups)
            for weight, losses, groups in terms
        ]
    return float(value), np.sum(parts, axis=0)
