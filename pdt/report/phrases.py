"""What the fits' diagnostics and the calibration come to, in the words of both text and page."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from pdt.evaluation.results import Calibration
from pdt.models.diagnostics import Diagnostics
from pdt.report.formatting import counted, number

_FIGURE = re.compile(r"(?<![\w.\[])\d+(\.\d+)?")
_MOST_FITS_NAMED = 3


@dataclass(frozen=True)
class SharedWarning:
    """One complaint, who made it, and its wordings, which differ only in their figures."""

    who: str
    fits_by_wording: dict[str, list[str]]
    needs_breakdown: bool  # ``who`` and ``text`` leave out some fit's name or figures

    @property
    def text(self) -> str:
        """The earliest fit's wording."""
        return next(iter(self.fits_by_wording))


def shared_warnings(fits: Mapping[str, Diagnostics]) -> list[SharedWarning]:
    """Return each complaint once, however many fits made it."""
    complaints: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, fit in fits.items():
        for wording in dict.fromkeys(fit.warnings):
            complaints[_FIGURE.sub("#", wording)].setdefault(wording, []).append(name)
    return [_shared(each, len(fits)) for each in complaints.values()]


def warnings_of(fits: Mapping[str, Diagnostics]) -> tuple[str, ...]:
    return tuple(f"{each.text.rstrip('.')} ({each.who})." for each in shared_warnings(fits))


def _shared(fits_by_wording: dict[str, list[str]], n_fits: int) -> SharedWarning:
    names = list(dict.fromkeys(name for names in fits_by_wording.values() for name in names))
    varies, abridged = len(fits_by_wording) > 1, _MOST_FITS_NAMED < len(names) < n_fits
    if abridged:
        who = f"{names[0]} and {len(names) - 1} other fits"
    else:
        who = f"all {n_fits} fits" if len(names) == n_fits > 1 else ", ".join(names)
    who += "; figures vary" if varies else ""
    return SharedWarning(who, fits_by_wording, needs_breakdown=varies or abridged)


def convergence(fits: Mapping[str, Diagnostics]) -> str:
    """Return a summary such as "6 fits by meanfield: 5 converged, 1 did not converge"."""
    states = [fit.converged for fit in fits.values()]
    words = {True: "converged", False: "did not converge", None: "could not be checked"}
    tally = (f"{states.count(state)} {word}" for state, word in words.items() if state in states)
    algorithms = ", ".join(dict.fromkeys(fit.algorithm for fit in fits.values()))
    outcome = words[states[0]] if len(states) == 1 else ", ".join(tally)
    return f"{counted(len(fits), 'fit')} by {algorithms}: {outcome}"


def calibration_summary(calibration: Calibration) -> str:
    faults = " and ".join(calibration.faults) or "right in centre and width"
    bias, dispersion = (
        number(round(calibration.bias, 2), 2, signed=True),
        number(calibration.dispersion),
    )
    return f"{faults} (bias {bias} SD, errors {dispersion} times as wide as predicted)"
