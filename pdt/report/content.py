"""What a report says. Risk is the mean loss per row, after bounds and packs."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

from pdt.evaluation.results import (
    Comparison,
    ConfidenceInterval,
    Detail,
)
from pdt.models.diagnostics import Diagnostics
from pdt.report.formatting import share_of


@dataclass(frozen=True)
class Document:
    """A report of any kind, as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain values, with None in place of the infinities and NaN that JSON lacks."""
        plain: dict[str, Any] = json.loads(
            json.dumps(self._fields()), parse_constant=lambda _: None
        )
        return plain

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False)

    def _fields(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Content(Document):
    """The fields of a ``Report``, which its renderers read."""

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
    def gain(self) -> ConfidenceInterval:
        """The verdict's gain and its 95% interval, in percent of the plug-in's risk.

        All three are zero when the plug-in is kept, and NaN when no unseen rows judged the run.
        """
        judge = self.test or self.held_out
        if self.kept_plug_in or judge is None:
            return ConfidenceInterval(*[0.0 if self.kept_plug_in else math.nan] * 3)
        gain = astuple(judge.gain_over_plug_in)
        value, low, high = (100 * share_of(each, judge.plug_in_risk) for each in gain)
        # No more than all of a risk can be saved, unless a custom loss can be negative.
        return ConfidenceInterval(value, low, 100.0 if value <= 100 < high < math.inf else high)

    @property
    def loses_to_constant(self) -> bool:
        """Whether the decisions are 2% worse than the best constant, and not by chance."""
        judge = self.test or self.held_out
        if judge is None:
            return False
        gain = judge.gain_over_constant
        return gain.high < 0 and gain.value < -0.02 * abs(judge.constant_risk)

    def _fields(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "gain": asdict(self.gain), **asdict(self)}
