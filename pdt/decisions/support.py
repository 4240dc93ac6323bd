"""The values that outcomes take, which is where the best decisions lie."""

from dataclasses import dataclass

import numpy as np

from pdt.arrays import Array


@dataclass(frozen=True)
class Support:
    """What the training outcomes showed of their support.

    With ``non_negative`` they stop at zero, and so do decisions. With ``keeps_sign`` none was
    negative, so only the model itself can take a decision below zero. They may also come in whole
    multiples of ``spacing``, one of which is best under a loss that charges by the unit.
    """

    non_negative: bool = False
    spacing: float | None = None
    keeps_sign: bool = False

    def snap(self, decisions: Array, plug_in: Array) -> Array:
        if self.spacing is not None:
            decisions = self.spacing * np.rint(decisions / self.spacing)
        if self.non_negative:
            return np.maximum(decisions, 0.0)
        return np.maximum(decisions, np.minimum(plug_in, 0.0)) if self.keeps_sign else decisions
