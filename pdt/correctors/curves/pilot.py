"""Smooth estimates of the outcome's centre and scale, from which candidates start.

A loss at level 0.9 learns from a tenth of the rows. Centre and scale learn from all of them, so a
decision of the form centre + multiple × scale needs far fewer rows.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from pdt.arrays import Array, spans
from pdt.correctors.curves.candidates import FREE, prior_variances

CENTRE = prior_variances(
    {"location cosine": 1, "spread cosine": 0.3, "spread": 0.3, "shape": 0.05}, 3.5
)
SCALE = prior_variances(
    {"location cosine": 1, "spread cosine": 0.1, "spread": 0.5, "location": 0.1}, 4
)
STRENGTHS = np.logspace(-4, 2, 19)
MAX_LOG_SCALE = 4.0
BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Pilot:
    """Weights on the basis, for a standardised outcome."""

    centre: Array
    log_scale: Array


def scale_from(log_scale: Array) -> Array:
    return cast(Array, np.exp(np.clip(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE)))


def fit_pilot(basis: Array, outcomes: Array) -> Pilot:
    """Alternate a weighted fit of the centre and a gamma regression of the scale."""
    line, constant = prior_variances({"location": FREE}), prior_variances({})
    weights, log_scale = np.ones(len(basis)), np.zeros(basis.shape[1])
    for _ in range(3):
        centre = _smooth(basis, outcomes, weights, line, CENTRE)
        sizes = np.abs(outcomes - basis @ centre)
        scale = scale_from(basis @ log_scale)
        working = np.log(scale) + np.minimum(sizes / scale - 1, 5)
        log_scale = _smooth(basis, working, np.ones(len(basis)), constant, SCALE)
        scale = scale_from(basis @ log_scale)
        weights = scale**-2
    return Pilot(centre, log_scale)


def _smooth(basis: Array, target: Array, weights: Array, free: Array, shrunk: Array) -> Array:
    """Ridge regression, averaged over strengths of the ``shrunk`` prior by their evidence."""
    flat, columns = np.flatnonzero(free), np.flatnonzero(shrunk)
    products = _products(basis, target, weights / weights.mean())
    others, sizes = np.append(columns, -1), np.sqrt([*shrunk[columns], 1])
    cross = products[np.ix_(flat, others)] * sizes
    explained = np.linalg.solve(products[np.ix_(flat, flat)] + 1e-6 * np.eye(len(flat)), cross)
    # Of the shrunk columns and the target, once the free columns are projected out.
    gram = products[np.ix_(others, others)] * np.outer(sizes, sizes) - cross.T @ explained
    values, vectors = np.linalg.eigh(gram[:-1, :-1])
    projected = vectors.T @ gram[:-1, -1]
    damped = np.maximum(values, 0) + 1 / STRENGTHS[:, None]
    unexplained = np.maximum(gram[-1, -1] - (projected**2 / damped).sum(axis=1), 1e-12)
    evidence = -(len(basis) * np.log(unexplained) + np.log(damped * STRENGTHS[:, None]).sum(1)) / 2
    belief = np.exp(evidence - evidence.max())
    shrunken = vectors @ (belief @ (projected / damped)) / belief.sum()
    result = np.zeros(basis.shape[1])
    result[columns] = shrunken * np.sqrt(shrunk[columns])
    result[flat] += explained[:, -1] - explained[:, :-1] @ shrunken
    return result


def _products(basis: Array, target: Array, weights: Array) -> Array:
    """Return the weighted inner products of the columns, with the target last."""
    total = np.zeros((basis.shape[1] + 1,) * 2)
    for rows in spans(len(basis), BLOCK_ROWS):
        block = np.column_stack([basis[rows], target[rows]])
        block *= np.sqrt(weights[rows, None])
        total += block.T @ block
    return total
