"""The notes below a verdict: on the fits, the predictive, the rule and the rows."""

from collections.abc import Iterator

import numpy as np

from pdt.correctors.items import ItemCorrector
from pdt.decisions.rule import MAIN, Rule
from pdt.evaluation.results import LESS_SKEWED, MORE_SKEWED, Calibration, Detail
from pdt.learning.findings import Findings
from pdt.learning.one_fit import InSample, OneFit
from pdt.learning.scheme import Scheme
from pdt.learning.screening import BAD_DRAWS, CENSORED, NO_DRAWS, OUTLIERS
from pdt.report.content import Content
from pdt.report.formatting import numbers

NOTABLE_HARM = 1.05
SUSPICIOUSLY_CLOSE = 0.7

SCHEME_NOTES: dict[type[Scheme], tuple[str, ...]] = {
    InSample: (
        "The corrector learned from rows that the fit saw, so only test rows can judge it.",
    ),
    OneFit: ("The held-out figures hold only if the draws were made without the training rows.",),
}
COUNT_NOTES = {
    BAD_DRAWS: "Left out {:,} draws that were NaN or infinite.",
    NO_DRAWS: "Rows with no usable draws took no part in training: {:,}.",
    OUTLIERS: "Rows set aside for an absurd forecast or an outcome that looks mistyped: {:,}.",
    CENSORED: "{:,} censored outcomes were imputed. Past the highest outcomes seen they follow the "
    "model, so the risks there rest on it.",
}


def notes_on(report: Content, findings: Findings) -> Iterator[str]:
    if stopped := sum(fit.converged is False for fit in report.fits.values()):
        yield f"{stopped} of {len(report.fits)} fits did not converge."
    if report.detail:
        yield from _on_calibration(report.detail.calibration, is_held_out=report.test is None)
        yield from _on_sizes(report.detail)
    yield from _on_rule(findings.rule)
    yield from (
        COUNT_NOTES[key].format(n) for key, n in findings.counts.items() if key in COUNT_NOTES
    )


def _on_calibration(calibration: Calibration, is_held_out: bool) -> Iterator[str]:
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
        if is_held_out and calibration.dispersion < SUSPICIOUSLY_CLOSE:
            yield (
                "If the model was fitted on these rows, the gain is not real: use other rows, or "
                "pdt.leave_one_out."
            )
    for fault in {LESS_SKEWED, MORE_SKEWED}.intersection(calibration.faults):
        yield f"The predictive is about right in centre and width, but {fault}."


def _on_sizes(detail: Detail) -> Iterator[str]:
    for band in detail.by_size:
        if band.n_rows >= 200 and band.risk > NOTABLE_HARM * band.plug_in_risk > 0:
            low, high = numbers([band.low, band.high], 3)
            yield (
                f"Rows predicted at {low} to {high} lose "
                f"{band.risk / band.plug_in_risk - 1:.0%} more than with the plug-in."
            )


def _on_rule(rule: Rule) -> Iterator[str]:
    fits = {fit for member in rule.members for fit in member.fits}
    if len(rule.members) > 1:
        yield f"The corrected decisions of {len(fits)} refits are averaged."
    elif len(fits) > 1:
        yield f"The decisions come from the average predictive of {len(fits)} fits."
    if fits and MAIN not in fits:
        yield "The main fit gives only the plug-in."
    for member in rule.members:
        if isinstance(member.corrector, ItemCorrector) and member.corrector.shifts.any():
            shifts = member.corrector.shifts
            shifted = f"{np.count_nonzero(shifts):,} of {len(shifts):,} items"
            yield f"Recent errors give a further shift to {shifted}."
