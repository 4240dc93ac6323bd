"""A table as it stood when a date began."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pdt.arrays import Array
from pdt.errors import InputError
from pdt.tables.cells import numbers, times
from pdt.tables.dates import clock_and_offset


def as_of(
    table: pd.DataFrame, day: datetime.date, *, time: str, outcome: str, zone: str
) -> pd.DataFrame:
    """Drop the later rows that have an outcome, and make the day's own into rows to decide."""
    days = days_of(table, time, zone)
    if days is None:
        raise InputError(
            f"column {time!r} holds numbers, so the rows that were known by {day} cannot be told. "
            "Give resampling.column a column of dates, or schedule.train.table a table for each "
            "{date}"
        )
    has_outcome, start = ~np.isnan(numbers(table, outcome)), np.datetime64(day)
    if not (has_outcome & (days < start)).any():
        raise InputError(f"no row with an outcome is earlier than {day} in column {time!r}")
    table = table.assign(**{outcome: table[outcome].mask(days == start)})
    return table[~(has_outcome & (days > start))].reset_index(drop=True)


def days_of(table: pd.DataFrame, column: str, zone: str) -> Array | None:
    """Return each row's date in ``zone``, or None if the column only numbers its times."""
    values = times(table, column)
    if values.dtype.kind == "f":
        digits = pd.Series(values).where((values >= 1e7) & (values < 1e8) & (values % 1 == 0))
        dates = pd.to_datetime(
            digits.astype("Int64").astype("string"), format="%Y%m%d", errors="coerce"
        )
        is_dated = dates.between("1900", "2200") | np.isnan(values)
        return dates.to_numpy().astype("M8[D]") if is_dated.all() else None
    codes, distinct = pd.factorize(table[column].where(~np.isnat(values)))
    clock, offset = clock_and_offset(pd.Series(distinct), column)
    # Midnights stand for whole dates, whatever zone the file gives them.
    if offset is not None and (clock != clock.astype("M8[D]")).any():
        local = pd.DatetimeIndex(clock - offset, tz="UTC").tz_convert(ZoneInfo(zone))
        clock = local.tz_localize(None).to_numpy()
    return np.append(clock.astype("M8[D]"), np.datetime64("NaT"))[codes]  # missing is code -1
