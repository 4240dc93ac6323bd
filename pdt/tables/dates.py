"""Read dates, however they are spelled."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdt.arrays import Array
from pdt.errors import InputError

_YEAR = r"(19|20)\d\d"
_DATE = (
    rf"({_YEAR}[/.-]\d\d?[/.-]\d\d?|\d\d?[/. -]+(\d\d?|[A-Za-z]{{3,9}})[/. -]+{_YEAR}"
    rf"|[A-Za-z]{{3,9}} \d\d?,? {_YEAR})([ T]\d\d?:\d\d.*)?"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_ZONED = rf"({_CLOCK}) ?((?:Z|UTC|GMT)?[+-]\d\d?(?::?\d\d)?|Z|UTC|GMT)(\s|$)"
_OFFSET = r"([+-])(\d\d?):?(\d\d)?$"
_THREE_NUMBERS = r"(?<!\d)(\d{4}|\d\d?)[/. -]+(\d\d?)[/. -]+(\d{4}|\d\d?)(?!\d)"
_SERIAL = r"\d{5}([.,]\d+)?"
_NO_YEAR_OR_NO_ORDER = r"\d\d?\D\d\d?|\d{6}"


class UnclearDatesError(InputError):
    """The order of day, month and year cannot be told."""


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
    clock, offset = clock_and_offset(text, column)
    return clock if offset is None else clock - offset


def clock_and_offset(values: "pd.Series[Any]", column: str) -> tuple[Array, Array | None]:
    """Return dates or text as a clock shows them, and its lead on UTC if they have a zone."""
    if values.dtype.kind == "M":
        times = pd.DatetimeIndex(pa.array(values).to_pandas()).as_unit("us")
        clock = times.tz_localize(None).to_numpy()
        return clock, None if times.tz is None else clock - times.tz_convert(None).to_numpy()
    text, offset = _without_zones(values.astype("string").str.strip().fillna(""))
    clock, is_zoned = _parse(text, column), ~np.isnat(offset)
    if not (is_bare := ~is_zoned & ~np.isnat(clock)).any():
        return clock, offset
    if offset[is_zoned].any():
        raise InputError(
            f"column {column!r} has times with a zone, but {values.iloc[is_bare.argmax()]!r} has "
            "none, and is ambiguous; give every time its zone"
        )
    return clock, None


def _without_zones(text: "pd.Series[str]") -> "tuple[pd.Series[str], Array]":
    """Also return each zone's offset, or NaT where there is no zone."""
    bare = text.str.replace(_ZONED, r"\1\3", regex=True)
    is_zoned = (bare != text).to_numpy(dtype=bool)
    codes, zones = pd.factorize(text[is_zoned].str.replace(f"^.*?{_ZONED}.*$", r"\2", regex=True))
    parts = pd.Series(zones).str.extract(_OFFSET).fillna("0")
    minutes: Any = (60 * parts[1].astype(int) + parts[2].astype(int)) * np.where(
        parts[0] == "-", -1, 1
    )
    offset = np.full(len(text), np.timedelta64("NaT", "us"))
    offset[is_zoned] = minutes.to_numpy().astype("m8[m]")[codes]
    return bare, offset


def _parse(text: "pd.Series[str]", column: str) -> Array:
    # Spreadsheets count days from 1900 or from 1904, and a CSV file does not say which.
    if len(serials := text[text.str.fullmatch(_SERIAL)]):
        raise InputError(
            f"column {column!r} holds {serials.iloc[0]!r} where a date belongs. If that is a "
            "spreadsheet's serial number, format the column as dates and save it again"
        )
    # Two groups of digits, or a year: the lenient parser would make a date of "March" or "now".
    is_dated = text.str.contains(r"\d\D+\d|\d{4}") & ~text.str.fullmatch(_NO_YEAR_OR_NO_ORDER)
    dates = _to_datetime(text.where(is_dated), "ISO8601")
    if (other := np.isnat(dates) & is_dated.to_numpy(dtype=bool)).any():
        dates[other] = _to_datetime(_year_first(text[other].astype(object), column), "mixed")
    return dates


def _to_datetime(text: "pd.Series[Any]", form: str) -> Array:
    dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).dt.as_unit("us").to_numpy(copy=True)


def _year_first(text: "pd.Series[Any]", column: str) -> "pd.Series[Any]":
    """Respell dates of three numbers as YYYY-MM-DD, which leaves the parser nothing to guess."""
    text = text.reset_index(drop=True)
    clock = text.str.extract(f"({_CLOCK})")[0].fillna("")
    date = text.str.replace(_CLOCK, " ", n=1, regex=True)
    parts = date.str.extract(_THREE_NUMBERS).dropna()
    # A name after the clock is that of a zone, whose offset is unknown.
    is_named = text.str.contains(rf"{_CLOCK} (?![AP]M\b)[A-Z]{{3,5}}$")
    leads = parts[0].str.len() == 4
    if (is_short := ~leads & (parts[2].str.len() < 4)).any():
        leads |= is_short & _short_year_leads(parts[is_short], text, column)
    order = [2, 1, 0] if _is_day_first(parts[~leads], date, column) else [2, 0, 1]
    days = pd.concat([_iso(parts[leads], [0, 1, 2]), _iso(parts[~leads], order)])
    text[days.index] = (days + " " + clock[days.index]).to_numpy()
    return text.mask(is_named)


def _iso(parts: pd.DataFrame, order: list[int]) -> "pd.Series[Any]":
    """Spell ``parts``, whose columns in this ``order`` are year, month and day; NaN if no date."""
    year, month, day = (parts[place].astype(int) for place in order)
    year += np.where(year < 69, 2000, np.where(year < 100, 1900, 0))  # as POSIX does
    dates = pd.to_datetime({"year": year, "month": month, "day": day}, errors="coerce")
    return dates.dt.strftime("%Y-%m-%d").astype(object)


def _short_year_leads(parts: pd.DataFrame, text: "pd.Series[Any]", column: str) -> bool:
    """Place a two-digit year: where alone it gives dates, or else a calendar's even steps."""
    first = _iso(parts, [0, 1, 2])
    if first.isna().any() or (parts[0].str.len() < 2).any():
        return False
    last = [_iso(parts, order) for order in ([2, 1, 0], [2, 0, 1])]
    last = [days for days in last if days.notna().all()]
    if not last:
        return True
    # Within one month, a run of days is as even as a run of years.
    if parts[1].nunique() > 1 and _is_even(first) != any(map(_is_even, last)):
        return _is_even(first)
    raise _unclear(column, text[parts.index[0]], "year could come first or last")


def _is_even(days: "pd.Series[Any]") -> bool:
    steps = np.diff(np.unique(days.to_numpy().astype("M8[D]"))).astype(int)
    return len(steps) > 1 and bool(np.ptp(steps) <= 3)  # as weekends and short months make them


def _is_day_first(parts: pd.DataFrame, text: "pd.Series[Any]", column: str) -> bool:
    first, second = parts[0].astype(int), parts[1].astype(int)
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if not month_first and text[parts.index].str.match(r"\D*\d\d?\.").all():
        return True  # no country writes the month first with points
    if day_first == month_first and (first != second).any():
        trouble = "come in both orders" if day_first else "could come in either order"
        raise _unclear(column, text[parts.index[0]].strip(), f"day and month {trouble}")
    return day_first


def _unclear(column: str, example: str, trouble: str) -> UnclearDatesError:
    return UnclearDatesError(
        f"column {column!r} has ambiguous dates, such as {example!r}: the {trouble}. "
        "Write them as YYYY-MM-DD"
    )
