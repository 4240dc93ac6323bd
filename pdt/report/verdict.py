"""Findings put into sentences."""

from collections.abc import Iterator, Mapping

from pdt.evaluation.results import LESS_SKEWED, MORE_SKEWED, Calibration, Comparison, Detail
from pdt.learning.findings import BAD_DRAWS, CENSORED, NO_DRAWS, WILD, Findings
from pdt.models.diagnostics import Diagnostics
from pdt.report.content import Report
from pdt.report.formatting import numbers

NEGLIGIBLE_GAIN = 0.01
NOTABLE_HARM = 1.05
SUSPICIOUSLY_CLOSE = 0.7

COUNT_NOTES = {
    BAD_DRAWS: "Left out {:,} draws that were NaN or infinite.",
    NO_DRAWS: "Rows with no usable draws took no part in training: {:,}.",
    WILD: "Rows set aside for a wild predictive or an outcome that looks mistyped: {:,}.",
    CENSORED: "{:,} censored outcomes were imputed. Past the highest outcomes seen they follow the "
    "model, so the risks there rest on it.",
}


def write_report(
    findings: Findings,
    *,
    test: tuple[Comparison, Detail] | None = None,
    counts: Mapping[str, int] | None = None,
    fits: Mapping[str, Diagnostics] | None = None,
) -> Report:
    """Return the report. Test rows, where there are any, have the last word."""
    judge, detail = test or (findings.held_out, findings.detail)
    rows = "test" if test else "held-out"
    return Report(
        verdict=_verdict(findings.reason, judge, rows),
        method=findings.method,
        loss=str(findings.rule.loss),
        kept_plug_in=not findings.rule.voices,
        held_out=findings.held_out,
        test=test[0] if test else None,
        chosen=findings.chosen,
        risk_by_prior_weight=findings.risk_by_prior_weight,
        detail=detail,
        notes=(
            *_on_convergence(fits or {}),
            *(_on_detail(detail, rows) if detail else ()),
            *findings.notes,
            *(
                COUNT_NOTES[key].format(n)
                for key, n in findings.counts.items()
                if key in COUNT_NOTES
            ),
        ),
        counts={**findings.counts, **(counts or {})},
        fits=dict(fits or {}),
    )


def _verdict(reason_to_keep: str, judge: Comparison | None, rows: str) -> str:
    if reason_to_keep:
        sentence = f"PDT kept the plug-in: {reason_to_keep}"
    elif judge is None:
        sentence = (
            "The decisions are corrected, but there are no unseen rows to show if that helped"
        )
    else:
        sentence = _on_gain(judge, rows)
    if judge is not None and _adds_nothing(judge):
        sentence += "; the model adds nothing over a constant"
    return sentence + "."


def _on_gain(judge: Comparison, rows: str) -> str:
    gain, base = judge.gain_over_plug_in, judge.plug_in_risk
    sign = 1 if gain.value >= 0 else -1
    ends = sorted([sign * gain.low, sign * gain.high])
    relative = 0 < base < float("inf")
    size, low, high = (
        f"{value / base:.1%}" if relative else f"{value:.3g}"
        for value in (sign * gain.value, *ends)
    )
    return (
        f"The correction {'lowers' if sign > 0 else 'raises'} the plug-in's risk by {size} "
        f"(95% interval {low} to {high}) on {judge.n_rows:,} {rows} rows"
        f"{'' if ends[0] > 0 else ', which could be chance'}"
    )


def _adds_nothing(judge: Comparison) -> bool:
    """Tell whether the gain over a constant is negligible, or within one standard error."""
    gain = judge.gain_over_constant
    noise = (gain.high - gain.low) / 4
    can_tell = judge.n_groups >= 10
    return can_tell and gain.value <= max(noise, NEGLIGIBLE_GAIN * abs(judge.constant_risk))


def _on_convergence(fits: Mapping[str, Diagnostics]) -> Iterator[str]:
    if stopped := sum(fit.converged is False for fit in fits.values()):
        yield f"{stopped} of {len(fits)} fits did not converge."


def _on_detail(detail: Detail, rows: str) -> Iterator[str]:
    yield from _on_calibration(detail.calibration)
    if rows == "held-out" and detail.calibration.dispersion < SUSPICIOUSLY_CLOSE:
        yield (
            "If the model was fitted on these rows, the gain is not real: use other rows, or "
            "pdt.leave_one_out."
        )
    for band in detail.by_size:
        if band.n_rows >= 200 and band.risk > NOTABLE_HARM * band.plug_in_risk > 0:
            low, high = numbers([band.low, band.high], 3)
            yield (
                f"Rows predicted at {low} to {high} lose "
                f"{band.risk / band.plug_in_risk - 1:.0%} more than with the plug-in."
            )


def _on_calibration(calibration: Calibration) -> Iterator[str]:
    if "biased" in calibration.faults:
        side = "above" if calibration.bias > 0 else "below"
        yield (
            f"The fit is biased: its predictions lie {side} the outcomes, by "
            f"{abs(calibration.bias):.2f} times their standard deviation."
        )
    for fault in {"too narrow", "too wide"}.intersection(calibration.faults):
        yield (
            f"The predictive is {fault}: outcomes scatter {calibration.dispersion:.2g} times as "
            "widely as it expects."
        )
    for fault in {LESS_SKEWED, MORE_SKEWED}.intersection(calibration.faults):
        yield f"The predictive is about right in centre and width, but {fault}."
