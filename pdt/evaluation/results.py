"""The numbers that judge decisions. Risk is the mean loss per row, after bounds and packs."""

from dataclasses import dataclass

LESS_SKEWED = "less right-skewed than the outcomes"
MORE_SKEWED = "more right-skewed than the outcomes"


@dataclass(frozen=True)
class ConfidenceInterval:
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float

    def moved(self, by: float) -> "ConfidenceInterval":
        return ConfidenceInterval(self.value + by, self.low + by, self.high + by)


@dataclass(frozen=True)
class Comparison:
    """The risks on one set of rows. A gain is the rival's risk minus ours, paired by row."""

    n_rows: int
    n_groups: int
    risk: float
    plug_in_risk: float
    constant_risk: float
    gain_over_plug_in: ConfidenceInterval
    gain_over_constant: ConfidenceInterval


@dataclass(frozen=True)
class SizeBand:
    """The rows whose predictive's location lies from ``low`` to ``high``."""

    low: float
    high: float
    n_rows: int
    risk: float
    plug_in_risk: float


@dataclass(frozen=True)
class Movement:
    """How far decisions lie from the plug-in's, in the outcome's units."""

    share_moved: float
    mean: float
    median_size: float
    largest: float


@dataclass(frozen=True)
class Calibration:
    """How outcomes fall in the model's predictive.

    ``observed`` is the share of outcomes below the quantile at each of ``levels``. ``bias`` is how
    far the predictive lies above the outcomes, in units of its spread. ``dispersion`` is how many
    times wider it should be. ``faults`` holds any of "biased", "too narrow" and "too wide", or
    failing those, perhaps ``LESS_SKEWED`` or ``MORE_SKEWED``.
    """

    levels: tuple[float, ...]
    observed: tuple[float, ...]
    bias: float
    dispersion: float
    faults: tuple[str, ...]


@dataclass(frozen=True)
class Mismatch:
    """The quartiles of draws and of outcomes that lie far apart."""

    draws: tuple[float, float]
    outcomes: tuple[float, float]


@dataclass(frozen=True)
class Detail:
    """A closer look at the test rows if there are any, and otherwise at the held-out rows.

    ``plug_ins`` and ``decisions`` are a sample of those rows, for plotting.
    """

    movement: Movement
    calibration: Calibration
    by_size: tuple[SizeBand, ...]
    plug_ins: tuple[float, ...]
    decisions: tuple[float, ...]
    mismatch: Mismatch | None = None
