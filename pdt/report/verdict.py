"""Findings put into sentences: the verdict, and the notes below it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pdt.evaluation.results import Comparison, Detail, Mismatch
from pdt.learning.findings import Findings
from pdt.learning.learner import MIN_GROUPS, MIN_ROWS
from pdt.learning.scheme import Scheme
from pdt.models.diagnostics import Diagnostics
from pdt.report.formatting import number, percent, share_of
from pdt.report.notes import notes_on
from pdt.report.report import Report
from pdt.report.tables import sample_size

# As shares of the best constant's risk.
NEGLIGIBLE_GAIN, NOTABLE_GAIN = 0.01, 0.1


def write_report(
    findings: Findings,
    scheme: Scheme,
    *,
    test: tuple[Comparison, Detail] | None = None,
    counts: Mapping[str, int] | None = None,
    fits: Mapping[str, Diagnostics] | None = None,
) -> Report:
    """Return the report. Test rows, where there are any, have the last word."""
    report = Report(
        verdict="",
        method=scheme.learner.method,
        loss=str(findings.rule.loss),
        kept_plug_in=not findings.rule.members,
        held_out=findings.held_out,
        test=test[0] if test else None,
        chosen=findings.chosen,
        risk_by_prior_weight=findings.risk_by_prior_weight,
        detail=test[1] if test else findings.detail,
        counts={**findings.counts, **(counts or {})},
        fits=dict(fits or {}),
    )
    verdict = " ".join(_verdict(report, findings, scheme))
    return replace(report, verdict=verdict, notes=tuple(notes_on(report, findings)))


def _verdict(report: Report, findings: Findings, scheme: Scheme) -> Iterator[str]:
    """What makes the gain beside the point comes before it."""
    judge = report.test or report.held_out
    if judge is None:
        yield "The decisions are corrected, but there are no unseen rows to show if that helped."
        return
    if report.loses_to_constant:
        excess = percent(share_of(-judge.gain_over_constant.value, judge.constant_risk))
        yield (
            "Do not use these decisions, and a schedule would refuse to publish them: they are "
            f"clearly worse than the best constant, by {excess}."
        )
    if report.detail and report.detail.mismatch:
        yield _on_mismatch(report.detail.mismatch)
    if report.kept_plug_in:
        sentence = f"PDT kept the plug-in: {_reason_to_keep(findings)}"
    else:
        group = "date" if scheme.resampling.scheme == "time" else "group, such as one date,"
        sentence = _on_gain(report, judge, group)
    over_constant, risk = judge.gain_over_constant, abs(judge.constant_risk)
    noise = (over_constant.high - over_constant.low) / 4
    if over_constant.value > max(noise, NEGLIGIBLE_GAIN * risk):
        yield f"{sentence}."
    elif over_constant.high <= NOTABLE_GAIN * risk:
        yield f"{sentence}; the model adds nothing over a constant."
    else:
        yield f"{sentence}. Too few rows to tell whether the model beats a constant."


def _on_mismatch(mismatch: Mismatch) -> str:
    draws, outcomes = (
        " to ".join(map(number, ends)) for ends in (mismatch.draws, mismatch.outcomes)
    )
    return (
        f"The draws do not match the outcomes: half of the draws lie from {draws}, and half of the "
        f"outcomes from {outcomes}. Look for a mismatch of scale or units, such as a logarithm, or "
        "for a failed fit."
    )


def _reason_to_keep(findings: Findings) -> str:
    assert findings.held_out is not None
    rows = f"{findings.held_out.n_rows:,} held-out rows"
    return {
        "calibrated": f"the outcomes of {rows} show no clear fault in the predictive",
        "no gain": f"no correction lowered its risk on {rows}",
        "too few rows": f"{sample_size(findings.held_out)} are too few to judge a correction, "
        f"which needs {MIN_ROWS} rows and {MIN_GROUPS} independent groups",
    }[findings.ruling]


def _on_gain(report: Report, judge: Comparison, group: str) -> str:
    relative = math.isfinite(report.gain.value)
    gain = report.gain if relative else judge.gain_over_plug_in
    sign = 1 if gain.value >= 0 else -1
    ends = sorted([sign * gain.low, sign * gain.high])
    size, low, high = (f"{x:.1f}%" if relative else f"{x:.3g}" for x in (sign * gain.value, *ends))
    claim = f"The correction {'lowers' if sign > 0 else 'raises'} the plug-in's risk by {size}"
    rows = f"{judge.n_rows:,} {'test' if report.test else 'held-out'} rows"
    if judge.n_groups < 2:
        return f"{claim} on {rows}, but one {group} gives no interval"
    doubt = "" if ends[0] > 0 else ", which could be chance"
    return f"{claim} (95% interval {low} to {high}) on {rows}{doubt}"
