"""What a report says. Risk is the mean loss a row, after bounds and packs."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from pdt.models.diagnostics import Diagnostics

LESS_SKEWED = "less right-skewed than the outcomes"
MORE_SKEWED = "more right-skewed than the outcomes"


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    """The risks on one set of rows. A gain is the rival's risk minus ours, paired by row."""

    n_rows: int
    n_groups: int
    risk: float
    plug_in_risk: float
    constant_risk: float
    gain_over_plug_in: Interval
    gain_over_constant: Interval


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
class Detail:
    """A closer look at the test rows if there are any, and otherwise at the held-out rows.

    ``plug_ins`` and ``decisions`` are a sample of those rows, for plotting.
    """

    movement: Movement
    calibration: Calibration
    by_size: tuple[SizeBand, ...]
    plug_ins: tuple[float, ...]
    decisions: tuple[float, ...]


@dataclass(frozen=True)
class Document:
    """A report of any kind, as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain values, with None in place of the infinities and NaN that JSON lacks."""
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None)
        return plain

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False)


@dataclass(frozen=True)
class Report(Document):
    """Whether the correction helped, and what it is.

    ``held_out`` judges by cross-validation on rows that the model had not seen, and ``test`` by
    rows that nothing had seen. ``chosen`` gives each candidate's share of the decision.
    ``risk_by_prior_weight`` holds pairs of λ and held-out risk. ``counts`` counts rows and draws
    by what became of them. ``fits`` has the main fit first.
    """

    verdict: str
    method: str
    loss: str
    kept_plug_in: bool
    held_out: Comparison | None
    test: Comparison | None
    chosen: dict[str, float]
    risk_by_prior_weight: tuple[tuple[float, float], ...]
    detail: Detail | None
    notes: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)
    fits: dict[str, Diagnostics] = field(default_factory=dict)

    @property
    def loses_to_constant(self) -> bool:
        """Whether the decisions are 2% worse than the best constant, and not by chance."""
        judge = self.test or self.held_out
        if judge is None:
            return False
        gain = judge.gain_over_constant
        return gain.high < 0 and gain.value < -0.02 * abs(judge.constant_risk)

    def to_html(self) -> str:
        """Return one self-contained page."""
        from pdt.report.page import render_page

        return render_page(self)

    def __str__(self) -> str:
        from pdt.report.text import render_text

        return render_text(self)

    def __repr__(self) -> str:
        return str(self)
