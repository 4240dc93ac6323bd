"""A finished corrector: all the chosen candidates folded into one small function."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from pdt.arrays import Array, Mask
from pdt.correctors.features import Features, Rows, network_inputs
from pdt.correctors.network import run_networks
from pdt.correctors.pilot import scale_from
from pdt.decisions.corrector import Corrector
from pdt.decisions.losses import Loss
from pdt.decisions.summary import Summary


def units_of(rows: Rows, log_scale: Array) -> Array:
    """Return each row's value of each ``Unit``, (n_rows, 3)."""
    return np.stack([rows.linear[0], rows.relative_spread, scale_from(log_scale)]).T


@dataclass(frozen=True)
class LearnedCorrector(Corrector):
    """Decides ``kept × plug-in + sum over units of unit × (basis @ weights + networks)``.

    With ``follows_model``, a row beyond the training range keeps the correction at the range's
    edge, fading to none over the width of one more range. Without it the model has proved useless,
    and there is nothing to fade back to.
    """

    features: Features
    kept: float
    weights: Array  # (n_columns, 4): one column for each Unit, then the pilot's log scale
    layers: tuple[Array, ...]
    network_weights: Array  # (n_networks, 3)
    follows_model: bool = True

    def __call__(self, summary: Summary, loss: Loss) -> Array:
        rows = self.features.rows(summary, loss)
        sums = self.features.combine(rows, self.weights)
        if len(self.network_weights):
            outputs = run_networks(self.layers, network_inputs(rows, self.features))
            sums[:, :3] += outputs @ self.network_weights
        learned = np.einsum("ij,ij->i", sums[:, :3], units_of(rows, sums[:, 3]))
        at_edge = summary.plug_in - rows.overshoot
        if not self.follows_model:
            return cast(Array, self.kept * at_edge + learned)
        trust = np.maximum(1 - rows.remoteness, 0)
        return cast(Array, summary.plug_in + trust * (learned - (1 - self.kept) * at_edge))

    def unfading(self) -> Self:
        return replace(self, follows_model=False)

    def outside(self, summary: Summary) -> Mask:
        return self.features.outside(summary)
