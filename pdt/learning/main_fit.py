"""Estimate a committee's gain over the main fit's plug-in, which no unseen row can judge.

A rule's risk on fresh rows is its risk on the training rows plus its *optimism*. A refit shows its
own optimism: its risk on the rows that it left out, less that on all rows (Burman, 1989). The
committee's is that of its members, and the main fit's that of the refits which lie nearest to it.
"""

from dataclasses import dataclass, replace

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
from pdt.randomness import Purpose, stream

Term = tuple[float, Array, Indices]  # a weight, losses, and the groups of their rows

OPTIMISM_ERROR = 0.05  # of its size: a refit is not quite like the main fit


@dataclass(frozen=True)
class Refit:
    """A refit's losses, with their groups: on the probe rows, and on the rows that it left out.

    ``distance`` is from the main fit's plug-in. ``left_out`` marks those rows among the probe rows.
    """

    distance: float
    everywhere: tuple[Array, Indices]
    unseen: tuple[Array, Indices]
    left_out: Mask
    uninformed_risk: float  # of its decisions for unseen rows, shuffled

    def optimism(self, weight: float, control: Array) -> list[Term]:
        """Return the risk on unseen rows, less that on the probe rows.

        Left-out rows may be easy or hard by chance. The main fit saw all rows alike, so its losses
        are a ``control`` variate for that, as far as the probe rows include those rows.
        """
        (losses, groups), left_out = self.everywhere, self.left_out
        terms = [(weight, *self.unseen), (-weight, losses, groups)]
        with np.errstate(invalid="ignore", divide="ignore"):
            centred = control - control.mean()
            slope = np.nan_to_num(centred @ losses / (centred @ centred)).clip(0, 1)
        if share := weight * slope * min(left_out.sum() / len(self.unseen[0]), 1):
            terms += [(-share, control[left_out], groups[left_out]), (share, control, groups)]
        return terms

    @property
    def growth(self) -> float:
        """The optimism of a fit on all rows, as a multiple of this one's, as in the .632+ rule.

        With more rows, a model fits each one less closely, unless it memorises them.
        """
        share, unseen_risk = min(self.left_out.mean(), 0.5), self.unseen[0].mean()
        with np.errstate(invalid="ignore", divide="ignore"):
            seen_risk = unseen_risk - (unseen_risk - self.everywhere[0].mean()) / (1 - share)
            memorised = (unseen_risk - seen_risk) / (self.uninformed_risk - seen_risk)
        return float(1 / (1 - share * np.nan_to_num(memorised).clip(0, 1)))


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
    order = np.argsort(labels)
    groups = held_out.clusters[
        order[np.searchsorted(labels[order], main.groups).clip(max=len(order) - 1)]
    ]
    final = rule.decide({fit: each.summary for fit, each in probes.items()}).decision
    their_losses = main.losses(main.plug_in)

    def seen_as(fit: int, everywhere: Array, unseen: Array) -> Refit:
        mine = owners == fit
        rows, shuffled = held_out[mine], stream(0, Purpose.SUBSAMPLE).permutation(unseen[mine])
        return Refit(
            distance=float(np.abs(everywhere - main.plug_in).mean()),
            everywhere=(main.losses(everywhere), groups),
            unseen=(rows.losses(unseen[mine]), held_out.clusters[mine]),
            left_out=np.isin(main.groups, labels[mine]),
            uninformed_risk=float(rows.losses(shuffled).mean()),
        )

    neighbours, members = [], []
    for fit in refits:
        summary, nearest = probes[fit].summary, seen_as(fit, probes[fit].plug_in, held_out.plug_in)
        if fit in correctors:
            alone = rule.make_feasible(correctors[fit](summary, rule.loss), summary)
            members.append(seen_as(fit, alone, proposal.decisions))
            # A sound main fit is more like a poor refit once that is corrected.
            nearest = members[-1] if members[-1].distance < nearest.distance / 2 else nearest
        neighbours.append(nearest)
    theirs, ours = [(1.0, their_losses, groups)], [(1.0, main.losses(final), groups)]
    for each, weight in zip(neighbours, _nearness(neighbours), strict=True):
        theirs += each.optimism(weight * each.growth, control=their_losses)
    for each in members:
        ours += each.optimism(1 / len(members), control=their_losses)

    n_groups = held_out.n_clusters
    their_risk, their_totals = _sum_of_means(theirs, n_groups)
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


def _in_common(probes: ByFit) -> dict[int, Evidence]:
    """Keep the rows that every fit can predict, with the outcomes that the main fit imputes."""
    usable = np.all([each.usable for each in probes.values()], axis=0)
    outcomes = complete(probes[MAIN][usable], seed=0)[0].outcomes
    known = {fit: replace(each[usable], outcomes=outcomes) for fit, each in probes.items()}
    ordinary = ~np.any([outliers(each) for each in known.values()], axis=0)
    return {fit: each[ordinary] for fit, each in known.items()}


def _nearness(refits: list[Refit]) -> Array:
    """Return weights that sum to one, by the inverse square of the distances."""
    distances = np.array([each.distance for each in refits])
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
