"""A report as one HTML page, with no scripts and nothing to fetch."""

import math
from dataclasses import dataclass
from functools import cache

import jinja2

from pdt.evaluation.results import ConfidenceInterval
from pdt.report import formatting, phrases, plots, tables
from pdt.report.content import Content


@dataclass(frozen=True)
class _Headline:
    """The gain over one rival. ``marks`` places it on a bar from 0 to 100, with no gain at 50."""

    rival: str
    gain: str
    tone: str
    reading: str
    marks: ConfidenceInterval | None


def render_page(report: Content) -> str:
    """Return the page. The same report always gives the same bytes."""
    comparison = report.test or report.held_out
    rivals = tables.rivals(comparison) if comparison else {}
    return fill("page", rivals, report=report, plots=_plots(report), phrases=phrases)


def fill(
    template: str, rivals: dict[str, tuple[float, ConfidenceInterval]], **values: object
) -> str:
    """Fill a template that extends the frame, with a headline for each rival's risk and gain."""
    headlines = [_headline(rival, *result) for rival, result in rivals.items()]
    page = _environment().get_template(f"{template}.html.jinja")
    return page.render(headlines=headlines, tables=tables, **values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("pdt.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _plots(report: Content) -> dict[str, str | None]:
    detail = report.detail
    plug_in_risk = report.held_out.plug_in_risk if report.held_out else None
    return {
        "calibration": plots.calibration_plot(detail.calibration) if detail else None,
        "decisions": plots.decision_plot(detail.plug_ins, detail.decisions) if detail else None,
        "prior_weight": plots.prior_weight_plot(report.risk_by_prior_weight, plug_in_risk),
    }


def _headline(rival: str, rival_risk: float, gain: ConfidenceInterval) -> _Headline:
    shown = formatting.gain_in_percent(gain, rival_risk)
    if shown == formatting.UNDEFINED:
        shown = formatting.gain_in_units(gain)
    tone, reading = _judge(gain)
    return _Headline(rival, shown, tone, reading, _marks(gain))


def _judge(gain: ConfidenceInterval) -> tuple[str, str]:
    if gain.low > 0:
        return "good", "better"
    if gain.high < 0:
        return "bad", "worse"
    if gain.low == gain.high == 0:
        return "neutral", "the same risk"
    return "neutral", "no clear difference"


def _marks(gain: ConfidenceInterval) -> ConfidenceInterval | None:
    reach = max(abs(gain.low), abs(gain.high))
    if not reach or not all(map(math.isfinite, (gain.value, gain.low, gain.high))):
        return None
    return ConfidenceInterval(
        *(50 + 48 * (each / reach) for each in (gain.value, gain.low, gain.high))
    )
