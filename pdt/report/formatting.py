"""Numbers as a report prints them, in ASCII so that any terminal can show them."""

import math
from collections.abc import Sequence

from pdt.evaluation.results import ConfidenceInterval

UNDEFINED = "n/a"
_FLOAT_DIGITS = 14


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """Return ``value`` to ``digits`` significant digits, with an exponent only if it is extreme.

    Examples
    --------
    >>> number(0.5), number(12345.678), number(1e-9), number(0.25, signed=True)
    ('0.500', '12,346', '1.00e-09', '+0.250')
    """
    if math.isnan(value):
        return UNDEFINED
    if value == 0:
        return "0"
    sign = "+" if signed else ""
    scientific = f"{value:{sign}.{digits - 1}e}"
    if math.isinf(value):
        return scientific
    exponent = int(scientific.partition("e")[2])
    if -4 <= exponent < max(6, digits):
        return f"{value:{sign},.{max(digits - 1 - exponent, 0)}f}"
    return scientific


def numbers(values: Sequence[float], digits: int = 4) -> list[str]:
    """Return ``values`` with as many more digits as a shared offset would otherwise hide.

    Examples
    --------
    >>> numbers([1e9 + 0.25, 1e9 + 2.5], digits=3)
    ['1,000,000,000.25', '1,000,000,002.50']
    """
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    size, span = max(map(abs, finite)), max(finite) - min(finite)
    if size / 10**_FLOAT_DIGITS < span < size / 100:
        digits = min(4 + int(math.log10(size / span)), _FLOAT_DIGITS)
    return [number(value, digits) for value in values]


def measure(value: float) -> str:
    """Return a diagnostic, which may be a count, or an R-hat whose third decimal matters."""
    return f"{value:,.0f}" if value % 1 == 0 and abs(value) < 1e9 else number(value, 4)


def percent(share: float, *, signed: bool = False) -> str:
    """Return ``share`` as a percentage that does not round a small one to nothing.

    Examples
    --------
    >>> percent(0.1234), percent(-0.00004), percent(1.0), percent(0.0, signed=True)
    ('12.3%', '-0.004%', '100%', '0%')
    """
    if math.isnan(share):
        return UNDEFINED
    if share == 0:
        return "0%"
    size = abs(100 * share)
    style = ".1g" if size < 0.05 else ".1f" if size < 100 else ",.0f" if size < 1e5 else ".0e"
    return f"{100 * share:{'+' if signed else ''}{style}}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share_of(gain: float, rival_risk: float) -> float:
    """Return a gain as a share of the rival's risk, which a custom loss can make negative."""
    if gain == 0:
        return 0.0
    return gain / abs(rival_risk) if rival_risk and math.isfinite(rival_risk) else math.nan


def gain_in_units(gain: ConfidenceInterval) -> str:
    value, low, high = (number(each, signed=True) for each in (gain.value, gain.low, gain.high))
    return _with_interval(value, low, high)


def gain_in_percent(gain: ConfidenceInterval, rival_risk: float) -> str:
    """Return a gain and its interval as percentages of the rival's risk.

    Examples
    --------
    >>> gain_in_percent(ConfidenceInterval(0.2, -0.1, 0.5), rival_risk=2.0)
    '+10.0% [-5.0%, +25.0%]'
    """
    shares = (share_of(each, rival_risk) for each in (gain.value, gain.low, gain.high))
    value, low, high = (percent(share, signed=True) for share in shares)
    return _with_interval(value, low, high)


def _with_interval(value: str, low: str, high: str) -> str:
    unknown = UNDEFINED in (value, low, high) or "inf" in low + high
    uninformative = unknown or (low == high and low in ("0", "0%"))
    return value if uninformative else f"{value} [{low}, {high}]"
