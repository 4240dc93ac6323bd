"""Train every candidate on every inner fold, and on all rows, as one batched tensor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from pdt.arrays import Array, Indices, Mask
from pdt.correctors.cross_fit import training_rows
from pdt.correctors.curves.batch import Batch
from pdt.correctors.curves.candidates import CANDIDATES, Start, Unit
from pdt.correctors.curves.corrector import CurveCorrector, units_of
from pdt.correctors.curves.features import COLUMNS, NOISE_FLOOR, Features, Rows
from pdt.correctors.curves.pilot import fit_pilot
from pdt.evaluation.evidence import Evidence
from pdt.evaluation.robust import robust_scale, winsorised

KEPT = np.array([candidate.start == Start.PLUG_IN for candidate in CANDIDATES], dtype=np.float64)
UNITS = np.array([candidate.unit for candidate in CANDIDATES])
SLOPE_SLACK = 0.2  # a slope this near to 0 is useless, and one this far from 1 stops all fading


@dataclass(frozen=True)
class Starts:
    """Where the candidates of one fold set out from. Arrays end in the candidates' axis."""

    base: Array  # (n_columns, n_candidates): weights on the basis, in the outcome's units
    multiple: Array  # the best constant multiple of the unit
    step: Array  # the size of a typical error, as a multiple of the unit
    log_scale: Array  # (n_columns,): the pilot's weights

    def weights(self, learned: Array) -> Array:
        """Return the weights on each candidate's unit, given those learned in units of a step."""
        weights: Array = learned * self.step
        weights[0] += self.multiple
        return weights


@dataclass(frozen=True)
class Curves:
    """The candidates trained on all rows, and their decisions for rows that they had not seen."""

    held_out: dict[str, Array]
    features: Features
    starts: Starts
    weights: Array
    follows_model: float

    def corrector(self, shares: Array) -> CurveCorrector:
        by_unit = shares[:, None] * np.eye(len(Unit))[UNITS]
        weights = self.starts.weights(self.weights) @ by_unit
        weights[:, Unit.FIXED] += self.starts.base @ shares
        return CurveCorrector(
            self.features,
            kept=float(1 - shares @ (1 - KEPT)),
            weights=np.column_stack([weights, self.starts.log_scale]),
            follows_model=self.follows_model,
            least_trust=min((1 - self.follows_model) / SLOPE_SLACK, 1),
        )


def train_curves(
    evidence: Evidence, folds: Indices, rng: np.random.Generator, device: torch.device
) -> Curves:
    """Train the candidates once without each of the ``folds`` (a number a row), then on all."""
    unit = _typical_error(evidence)
    features = Features.of(evidence, unit)
    rows = features.rows(evidence.summary, evidence.loss)
    basis = features.basis(rows)
    trains = training_rows(folds)
    starts = [_starts(evidence, rows, basis, unit, mask) for mask in trains.T]
    # From here on, arrays are (n_rows, n_folds + 1, n_candidates).
    units = np.stack([units_of(rows, basis @ each.log_scale)[:, UNITS] for each in starts], axis=1)
    origins = np.stack([basis @ each.base for each in starts], axis=1)
    origins += evidence.summary.plug_in[:, None, None] * KEPT
    origins += units * np.stack([each.multiple for each in starts])
    steps = units * np.stack([each.step for each in starts])
    weights = Batch(evidence, basis, origins, steps, trains, device).train(rng)
    own_fold = np.arange(len(folds)), folds
    corrections = np.tensordot(basis, weights, axes=1)
    held_out = origins[own_fold] + steps[own_fold] * corrections[own_fold]
    return Curves(
        held_out={each.name: column for each, column in zip(CANDIDATES, held_out.T, strict=True)},
        features=features,
        starts=starts[-1],
        weights=weights[:, -1],
        follows_model=_share_to_follow(evidence),
    )


def _share_to_follow(evidence: Evidence) -> float:
    """Return the steepest slope of outcomes on forecasts that the rows allow, up to 1.

    A model that exaggerates the differences between rows will do so beyond them too. One that has
    met only rows that are alike has shown nothing, and may well be right about one that is not.
    """
    location = evidence.summary.location
    x, y = location - location.mean(), evidence.outcomes - evidence.outcomes.mean()
    # A predictive that is wider than the outcomes themselves says nothing by its width.
    spread = evidence.summary.spread * min(y.std() / np.median(evidence.scales), 1)
    signal = x @ x - len(x) * (NOISE_FLOOR * np.median(spread)) ** 2
    if not signal > 0:
        return 1.0
    residuals = y - x * (x @ y) / (x @ x)
    error = np.linalg.norm(np.bincount(evidence.clusters, x * residuals))
    steepest = (x @ y + 2 * max(error, np.linalg.norm(x * spread))) / signal
    return float(min(steepest, 1)) if steepest > SLOPE_SLACK else 0.0


def _typical_error(evidence: Evidence) -> float:
    """Return the scale of the residuals from a line in the location, and never zero."""
    location, outcomes = evidence.summary.location, evidence.outcomes
    scales = (
        robust_scale(outcomes - _slope(location, outcomes) * location),
        float(outcomes.std()),
        float(np.abs(outcomes - evidence.summary.plug_in).mean()),
    )
    least = 1e-9 * max(scales)
    return next((scale for scale in scales if scale > least), 1.0)


def _slope(predictor: Array, outcomes: Array) -> float:
    x, y = (winsorised(values) for values in (predictor, outcomes))
    x = x - x.mean()
    return float(x @ (y - y.mean()) / (x @ x)) if np.ptp(x) > 0 else 0.0


def _starts(evidence: Evidence, rows: Rows, basis: Array, unit: float, trains: Mask) -> Starts:
    """Fit each ``Start`` to one fold's rows, then move it by the best multiple of each unit."""
    seen, seen_basis = evidence[trains], basis[trains]
    middle = float(np.median(seen.outcomes))
    pilot = fit_pilot(seen_basis, (seen.outcomes - middle) / unit)
    bases = np.zeros((len(Start), len(COLUMNS)))
    bases[Start.CENTRE] = unit * pilot.centre
    bases[[Start.CONSTANT, Start.CENTRE], 0] += middle
    units = units_of(rows, basis @ pilot.log_scale)[trains]
    moves = {}
    for start, kind in {(candidate.start, candidate.unit) for candidate in CANDIDATES}:
        base = seen_basis @ bases[start] + (start == Start.PLUG_IN) * seen.summary.plug_in
        step = max(robust_scale((seen.outcomes - base) / units[:, kind]), unit / 100)
        moves[start, kind] = seen.best_multiple(base, units[:, kind]), step
    multiple, steps = np.array([moves[each.start, each.unit] for each in CANDIDATES]).T
    return Starts(bases[[each.start for each in CANDIDATES]].T, multiple, steps, pilot.log_scale)
