"""The report on published decisions whose outcomes have arrived."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pdt.evaluation.realised import Realised
from pdt.report.content import Document
from pdt.report.formatting import counted, gain_in_percent, numbers, percent, share_of
from pdt.report.tables import Table
from pdt.report.text import paragraphs, table_lines

RECENT_DATES = 7


@dataclass(frozen=True)
class FollowUp(Document):
    """``recent`` covers the latest dates, if there are more than those.

    ``by`` maps each column to its values' results, and ``counts`` says what became of the rows.
    """

    verdict: str
    warning: str | None
    loss: str
    overall: Realised
    recent: Realised | None
    by: dict[str, dict[str, Realised]]
    counts: dict[str, int]
    notes: tuple[str, ...]

    @property
    def sentences(self) -> list[str]:
        return [self.verdict, *([f"Warning: {self.warning}"] if self.warning else []), *self.notes]

    def tables(self) -> list[Table]:
        periods = {"all": self.overall, f"latest {RECENT_DATES} dates": self.recent}
        totals = {"Period": {name: each for name, each in periods.items() if each}}
        return [_table(*entry) for entry in (*totals.items(), *self.by.items())]

    def __str__(self) -> str:
        return paragraphs(self.sentences, *map(table_lines, self.tables()))

    def __repr__(self) -> str:
        return str(self)


def verdict_on(overall: Realised) -> str:
    rows = counted(overall.n_rows, "row")
    if not overall.n_moved:
        return f"The decisions are the plug-in's on all {rows}, so there is no gain to lose."
    gain = overall.gain
    size = percent(abs(share_of(gain.value, overall.plug_in_risk)))
    if overall.least_gain <= 0 < overall.most_gain:
        doubt = ", but the censored outcomes could reverse that"
    else:
        doubt = ", which could be chance" if gain.low <= 0 <= gain.high else ""
    side = "less" if gain.value >= 0 else "more"
    return f"The decisions lost {size} {side} than the plug-in on {rows}{doubt}."


def warning_on(latest: Realised, is_recent: bool) -> str | None:
    """Warn if moving the decisions gained nothing, whatever the censored outcomes were."""
    if not latest.n_moved or latest.most_gain > 0:
        return None
    period = f" over the latest {RECENT_DATES} dates" if is_recent else ""
    if latest.gain.high < 0:
        return f"the gain is gone{period}: the plug-in did clearly better. Train on newer rows."
    return f"the gain is gone{period}, though that could be chance. If it lasts, train again."


def _table(title: str, results: Mapping[str, Realised]) -> Table:
    rows = (
        (name, f"{each.n_rows:,}", *numbers([each.risk, each.plug_in_risk]), _gain(each))
        for name, each in results.items()
    )
    header = (title, "Rows", "PDT's loss", "Plug-in's loss", "Gain [95% interval]")
    return Table(header, tuple(rows))


def _gain(result: Realised) -> str:
    if math.isfinite(result.gain.high - result.gain.low):
        return gain_in_percent(result.gain, result.plug_in_risk)
    return percent(share_of(result.gain.value, result.plug_in_risk), signed=True)
