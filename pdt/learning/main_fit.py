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
from pdt.evaluation.gains import Estimate, estimate_mean
from pdt.evaluation.results import Comparison
from pdt.evaluation.robust import outliers
from pdt.learning.proposal import CROSS_VALIDATION_ALLOWANCE, Proposal
from pdt.learning.scheme import ByFit
from pdt.learning.screening import complete

Term = tuple[float, Array, Indices]  # a weight, losses, and the groups of their rows

OPTIMISM_ERROR = 0.05  # of its size: a refit is not quite like the main fit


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
    nearness = _nearness(distances_from_main(probes, refits))
    membership = np.isin(refits, list(correctors)) / len(correctors.keys() - {MAIN})

    order = np.argsort(labels)
    groups = held_out.clusters[
        order[np.searchsorted(labels[order], main.groups).clip(max=len(order) - 1)]
    ]
    final = rule.decide({fit: each.summary for fit, each in probes.items()}).decision
    their_losses, our_losses = main.losses(main.plug_in), main.losses(final)
    theirs, ours = [], [(1.0, our_losses, groups)]
    for fit, near, member in zip(refits, nearness, membership, strict=True):
        mine, probe = owners == fit, probes[fit]
        rows, left_out = held_out[mine], np.isin(main.groups, labels[mine])
        optimism = partial(_optimism, groups, their_losses, held_out.clusters[mine], left_out)
        unseen, everywhere = rows.losses(rows.plug_in), main.losses(probe.plug_in)
        weight = near * _for_all_rows(unseen.mean(), everywhere.mean(), left_out.mean())
        theirs += optimism(weight, unseen, everywhere)
        if member:
            alone = rule.make_feasible(correctors[fit](probe.summary, rule.loss), probe.summary)
            unseen = rows.losses(proposal.decisions[mine])
            ours += optimism(member, unseen, main.losses(alone))
    n_groups = held_out.n_clusters
    their_risk, their_totals = _sum_of_means([(1.0, their_losses, groups), *theirs], n_groups)
    our_risk, our_totals = _sum_of_means(ours, n_groups)
    if not np.isfinite(their_risk - our_risk):
        return proposal.comparison
    # The verdict gives the gain as a share of their risk, so this is the error of a ratio.
    ratio = our_risk / their_risk if 0 < our_risk < their_risk else 1
    sampling = estimate_mean((ratio * their_totals - our_totals) * n_groups, np.arange(n_groups))
    error = np.hypot(sampling.error, OPTIMISM_ERROR * (their_risk - their_losses.mean()))
    before = proposal.comparison
    return replace(
        before,
        risk=our_risk,
        plug_in_risk=their_risk,
        gain_over_plug_in=Estimate(their_risk - our_risk, float(error), n_groups).interval(
            CROSS_VALIDATION_ALLOWANCE
        ),
        gain_over_constant=before.gain_over_constant.moved(before.risk - our_risk),
    )


def distances_from_main(probes: ByFit, refits: list[int]) -> Array:
    """Return how far each refit's plug-in lies from the main fit's, as a mean over rows."""
    gaps = np.abs([probes[fit].summary.plug_in - probes[MAIN].summary.plug_in for fit in refits])
    known = np.isfinite(gaps)
    return np.asarray(np.where(known, gaps, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1))


def _for_all_rows(unseen_risk: float, risk: float, share_left_out: float) -> float:
    """Return the main fit's optimism as a multiple of a refit's, as the .632+ bootstrap does.

    With more rows, a model fits each one less closely, unless it memorises them.
    """
    memorised = 1 - risk / unseen_risk if 0 <= risk < unseen_risk < np.inf else 0
    return 1 / (1 - min(share_left_out, 0.5) * memorised)


def _optimism(
    groups: Indices,
    control: Array,
    unseen_groups: Indices,
    left_out: Mask,
    weight: float,
    unseen: Array,
    everywhere: Array,
) -> list[Term]:
    """Return a refit's risk on its ``unseen`` rows, less that on the probe rows.

    Left-out rows may be easy or hard by chance. The main fit saw all rows alike, so its losses
    are a control variate for that, as far as the probe rows include those rows.
    """
    terms = [(weight, unseen, unseen_groups), (-weight, everywhere, groups)]
    with np.errstate(invalid="ignore"):
        centred = control - control.mean()
        slope = np.nan_to_num(centred @ everywhere / (centred @ centred)).clip(0, 1)
    if share := weight * slope * min(left_out.sum() / len(unseen), 1):
        terms += [(-share, control[left_out], groups[left_out]), (share, control, groups)]
    return terms


def _in_common(probes: ByFit) -> dict[int, Evidence]:
    """Keep the rows that every fit can predict, with the outcomes that the main fit imputes."""
    usable = np.all([each.usable for each in probes.values()], axis=0)
    outcomes = complete(probes[MAIN][usable], seed=0)[0].outcomes
    known = {fit: replace(each[usable], outcomes=outcomes) for fit, each in probes.items()}
    ordinary = ~np.any([outliers(each) for each in known.values()], axis=0)
    return {fit: each[ordinary] for fit, each in known.items()}


def _nearness(distances: Array) -> Array:
    """Return weights that sum to one, by the inverse square of the distances."""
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
