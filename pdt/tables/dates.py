"""Read dates, however they are spelled."""

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.errors import InputError

_YEAR = r"(19|20)\d\d"
_DATE = (
    rf"({_YEAR}[/.-]\d\d?[/.-]\d\d?|\d\d?[/. -]+(\d\d?|[A-Za-z]{{3,9}})[/. -]+{_YEAR}"
    rf"|[A-Za-z]{{3,9}} \d\d?,? {_YEAR})([ T]\d\d?:\d\d.*)?"
)
_YEAR_LAST = r"^\D*(\d{1,2})[/. -]+(\d{1,2})[/. -]+\d{2,4}"
_SERIAL = r"\d{5}([.,]\d+)?"


class UnclearDatesError(InputError):
    """Either the day or the month could come first."""


def spells_dates(text: "pd.Series[str]") -> bool:
    """Tell whether each of some ids or levels has the form of a date with a four-digit year."""
    return len(text) > 0 and bool(text.str.fullmatch(_DATE, na=False).all())


def spelled_dates(text: "pd.Series[str]", column: object) -> Array | None:
    """Return ids or levels as datetime64, if every one spells a date."""
    if not spells_dates(text):
        return None
    dates = parse_dates(text, str(column))
    return None if np.isnat(dates).any() else dates


def parse_dates(text: "pd.Series[str]", column: str) -> Array:
    """Return datetime64 in UTC, with NaT for text that is no date."""
    # Spreadsheets count days from 1900 or from 1904, and a CSV file does not say which.
    if len(serials := text[text.str.fullmatch(_SERIAL, na=False)]):
        raise InputError(
            f"column {column!r} holds {serials.iloc[0]!r} where a date belongs. If that is a "
            "spreadsheet's serial number, format the column as dates and save it again"
        )
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    # Two groups of digits, or a year: the lenient parser would make a date of "March" or "now".
    is_dated = text.str.contains(r"\d\D+\d|\d{4}")
    if (other := dates.isna() & is_dated).any():
        day_first = _is_day_first(text[other], column)
        parsed = pd.to_datetime(
            text[other], format="mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
        dates = dates.fillna(parsed.dt.as_unit("us"))
    return dates.where(is_dated).dt.tz_localize(None).to_numpy()


def _is_day_first(text: "pd.Series[str]", column: str) -> bool:
    first, second = text.str.extract(_YEAR_LAST).dropna().astype(int).to_numpy().T
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if not month_first and text.str.match(r"\D*\d\d?\.").all():
        return True  # no country writes the month first with points
    if day_first == month_first and (first != second).any():
        trouble = "mixes both orders" if day_first else "could be read either way"
        raise UnclearDatesError(
            f"column {column!r} has dates such as {text.iloc[0]!r}, whose order of day and month "
            f"is ambiguous: the column {trouble}. Write them as YYYY-MM-DD"
        )
    return day_first
