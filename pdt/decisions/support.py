"""The values that outcomes take, which is where the best decisions lie."""

from dataclasses import dataclass

import numpy as np

from pdt.arrays import Array


@dataclass(frozen=True)
class Support:
    """Outcomes that stop at zero, or come in whole multiples of ``spacing``.

    A loss that charges by the unit is linear between the outcomes' values, so one of them is best.
    """

    non_negative: bool = False
    spacing: float | None = None

    def snap(self, decisions: Array) -> Array:
        if self.spacing is not None:
            decisions = self.spacing * np.rint(decisions / self.spacing)
        return np.maximum(decisions, 0.0) if self.non_negative else decisions
