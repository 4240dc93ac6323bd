"""Find rows that depend on each other though no group says so: copies, and neighbours in order."""

from dataclasses import replace

import numpy as np

from pdt.arrays import Array, Indices
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import centred_ranks

COPY_GAP, FEWEST_PAIRS = 0.25, 8
CORRELATED_SIGMAS = 3.3
LAGS = range(1, 6)  # several, for series whose rows take turns
BLOCK_LENGTHS = 8  # of the longest distance at which errors are correlated
FEWEST_BLOCKS = 8
N_COSINES = 12


def with_dependent_rows_grouped(evidence: Evidence) -> Evidence:
    """Return the evidence with groups that can be taken as independent."""
    if evidence.n_clusters == len(evidence):
        evidence = replace(evidence, groups=_copies(evidence))
    return replace(evidence, groups=_blocks(evidence))


def _copies(evidence: Evidence) -> Indices:
    """Give copies the label of the first of them.

    Counts tie by chance, and so do forecasts. Rows that tie in the one are copies if they also
    agree in the other far better than the nearest rows that do not tie.
    """
    summary, outcomes = evidence.summary, evidence.outcomes
    for key, other in (
        (summary.location + summary.plug_in, outcomes),
        (outcomes, summary.location),
    ):
        order = np.argsort(key, kind="stable")
        tied = np.diff(key[order]) == 0
        beside_a_tie = ~tied & (np.append(tied[1:], False) | np.append(False, tied[:-1]))
        gaps = np.abs(np.diff(other[order])) / evidence.scales[order[1:]]
        comparable = beside_a_tie.sum() >= FEWEST_PAIRS
        if comparable and gaps[tied].mean() < COPY_GAP * gaps[beside_a_tie].mean():
            _, first, places = np.unique(key, return_index=True, return_inverse=True)
            return np.asarray(evidence.groups[first[places]])
    return evidence.groups


def _blocks(evidence: Evidence) -> Indices:
    """Join consecutive groups into blocks, if their errors are correlated at any distance."""
    clusters, n_clusters = evidence.clusters, evidence.n_clusters
    if n_clusters < 2 * FEWEST_BLOCKS or _is_sorted_by_outcome(evidence):
        return evidence.groups
    totals = np.bincount(clusters, _errors(evidence)) / np.bincount(clusters)
    if n_clusters < len(evidence):
        totals = centred_ranks(totals)  # or one holiday would hide the rest
    length, reach = 1, 0
    while len(totals) >= 2 * FEWEST_BLOCKS:
        chance = CORRELATED_SIGMAS * (totals @ totals) / np.sqrt(len(totals))
        reach = max([reach, *(length * k for k in LAGS if totals[k:] @ totals[:-k] > chance)])
        totals, length = totals[:-1:2] + totals[1::2], 2 * length
    if not reach:
        return evidence.groups
    n_blocks = max(n_clusters // (BLOCK_LENGTHS * reach), FEWEST_BLOCKS)
    if n_clusters == len(evidence):
        n_blocks = min(n_blocks, _effective_rows(evidence))
    return clusters * n_blocks // n_clusters


def _effective_rows(evidence: Evidence) -> int:
    """Return n (1 - r) / 2, where r is the neighbours' correlation if the spread is right.

    Errors that hardly move from row to row have shown only a little of that spread.
    """
    errors = (evidence.outcomes - evidence.summary.location) / evidence.scales
    ordered = errors[np.argsort(evidence.groups)]
    variance = min(np.var(ordered[k:] - ordered[:-k]) for k in LAGS)
    return int(np.clip(len(errors) * variance / 4, 2, len(errors)))


def _errors(evidence: Evidence) -> Array:
    """Return the errors' ranks, less smooth curves in the location and in the rows' order.

    Rows that are sorted by an input share such a curve, and are independent all the same.
    """
    location = evidence.summary.location
    errors = centred_ranks((evidence.outcomes - location) / evidence.scales)
    frequencies = np.arange(1 + min(N_COSINES, evidence.n_clusters // 20))
    places = ((centred_ranks(each) + 1) / 2 for each in (location, evidence.groups))
    basis = np.hstack([np.cos(np.pi * np.outer(each, frequencies)) for each in places])
    return np.asarray(errors - basis @ np.linalg.lstsq(basis.T @ basis, errors @ basis)[0])


def _is_sorted_by_outcome(evidence: Evidence) -> bool:
    """Such an order makes neighbours' errors alike, and says nothing of how the rows arose."""
    steps = np.sign(np.diff(evidence.outcomes[np.argsort(evidence.groups, kind="stable")]))
    return bool(abs(steps.sum()) > 0.6 * np.abs(steps).sum())
