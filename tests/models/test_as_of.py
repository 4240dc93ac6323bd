"""What a table knew when a date began."""

import datetime

import numpy as np
import pandas as pd
import pytest

from pdt.errors import InputError
from pdt.pipeline.as_of import as_of

DAY = datetime.date(2024, 1, 14)
DAYS = pd.date_range("2024-01-12", periods=5)
HOURS = pd.date_range("2024-01-13 22:30", periods=4, freq="h")


def cut(times, outcomes, zone="America/New_York"):
    return as_of(pd.DataFrame({"t": times, "y": outcomes}), DAY, time="t", outcome="y", zone=zone)


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        DAYS.date,
        DAYS.tz_localize("UTC"),
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.strftime("%d.%m.%Y"),
        DAYS.strftime("%Y-%m-%dT00:00:00Z"),
        DAYS.strftime("%Y%m%d").astype(int),
        pd.Categorical(DAYS),
    ],
    ids=["typed", "objects", "UTC", "Tokyo", "text", "text in UTC", "digits", "categories"],
)
def test_the_days_own_rows_are_to_decide_and_later_outcomes_are_gone(days):
    table = cut(days, [1, 2, 3, 4, np.nan])

    np.testing.assert_array_equal(table["y"], [1, 2, np.nan, np.nan])
    assert table["t"].tolist() == pd.Series(days)[[0, 1, 2, 4]].tolist()


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin"])
@pytest.mark.parametrize("form", ["clock", "typed", "text"])
def test_the_day_begins_in_the_schedules_zone(zone, form):
    instants = HOURS.tz_localize(zone).tz_convert("UTC")
    times = {"clock": HOURS, "typed": instants, "text": instants.astype(str)}[form]

    np.testing.assert_array_equal(cut(times, [1, 2, 3, 4], zone)["y"], [1, 2, np.nan, np.nan])


def test_numbered_times_are_not_guessed_at():
    with pytest.raises(InputError, match=r"holds numbers.*schedule\.train\.table"):
        cut([1, 2, 3], [1, 2, 3])


def test_a_date_before_all_outcomes_is_named():
    with pytest.raises(InputError, match="no row with an outcome is earlier than 2024-01-14"):
        cut(DAYS[2:], [1, 2, 3])
