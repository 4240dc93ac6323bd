"""A finished corrector: all the chosen curves folded into one small function."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.correctors.curves.candidates import Unit
from pdt.correctors.curves.features import Features, Rows
from pdt.correctors.curves.pilot import scale_from
from pdt.correctors.network import run_networks
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary


def units_of(rows: Rows, log_scale: Array) -> Array:
    """Return each row's value of each ``Unit``, (n_rows, 3)."""
    return np.stack([rows.linear[0], rows.relative_spread, scale_from(log_scale)]).T


@dataclass(frozen=True)
class CurveCorrector(Corrector):
    """Decides ``kept × plug-in + sum over units of unit × (basis @ weights)``.

    Beyond the training range, the model is followed from the range's edge by the share
    ``follows_model``. The correction there fades to the share ``least_trust`` of itself, over one
    more range's width, or over ``fade_length`` times its own size if that is more.
    """

    features: Features
    kept: float
    weights: Array  # (n_columns, 4): one column for each Unit, then the pilot's log scale
    follows_model: float = 1.0
    least_trust: float = 0.0
    fade_length: float = 1.0
    # Only format version 1 has networks. Their outputs add to the units' multiples.
    layers: tuple[Array, ...] = ()
    network_weights: Array | None = None

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        rows = self.features.rows(summary, loss)
        combined = self.features.combine(rows, self.weights)
        multiples, log_scale = combined[:, : len(Unit)], combined[:, len(Unit)]
        if self.network_weights is not None and len(self.network_weights):
            outputs = run_networks(self.layers, _network_inputs(rows, self.features))
            multiples += outputs @ self.network_weights
        learned = np.einsum("ij,ij->i", multiples, units_of(rows, log_scale))
        at_edge = summary.plug_in - rows.overshoot
        correction = learned - (1 - self.kept) * at_edge
        stretch = np.maximum(np.abs(correction) * (self.fade_length / self.features.width[0]), 1)
        trust = np.maximum(1 - rows.remoteness / stretch, self.least_trust)
        return cast(Array, at_edge + self.follows_model * rows.overshoot + trust * correction)

    def outside(self, summary: Summary) -> Mask:
        return self.features.outside(summary)


def _network_inputs(rows: Rows, features: Features) -> Array:
    """Return the networks' inputs, (n_rows, 8): two positions, the lines and the shapes."""
    positions = 3.5 * (rows.positions[:2] - 0.5) * features.amplitude[:2, None]
    return np.vstack([positions, rows.linear[1:].clip(-4, 4)]).astype(np.float32).T
