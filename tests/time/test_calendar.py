from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from forestep.errors import ForestepError
from forestep.time import (
    HOUR,
    MINUTE,
    Calendar,
    parse_length,
    parse_period,
    stamp_texts,
    to_local,
    to_utc,
    usual_step,
)
from forestep.time.calendar import weekdays


def at(*texts):
    return np.array(texts, "datetime64[us]")


def spans(periods):
    return [f"{start:.16}..{end:.16}" for start, end in np.transpose(periods).astype(str)]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
def test_zones_agree_with_zoneinfo(zone):
    time = np.arange("2026-03-01", "2026-11-15", 30, "datetime64[m]").astype("datetime64[us]")
    right = [t.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for t in time.tolist()]
    local = to_local(time, zone)
    assert local.tolist() == [t.replace(tzinfo=None) for t in right]
    assert (to_utc(local, zone) == time).tolist() == [not t.fold for t in right]


def test_a_skipped_time_is_the_moment_of_the_jump_and_blanks_stay():
    utc = to_utc(at("2027-03-28T02:30", "NaT"), "Europe/Berlin")
    assert utc.tolist() == [datetime(2027, 3, 28, 1), None]
    assert stamp_texts(to_local(at("2027-01-01T00:00"), "+05:30")) == ["2027-01-01 05:30"]
    with pytest.raises(ForestepError, match="Europe/Berlin"):
        Calendar(zone="Europe/Berln")


def test_a_night_shift_is_an_hour_short_when_the_clocks_go_forward():
    nights = Calendar.weekly("Sat-Sun", "22:00", "06:00", "Europe/Berlin")
    assert spans(nights.sessions(*at("2027-03-27", "2027-03-30"))) == [
        "2027-03-27T21:00..2027-03-28T04:00",
        "2027-03-28T20:00..2027-03-29T04:00",
    ]
    assert nights.open_time(at("2027-03-27"), at("2027-03-28T21:00")) == np.timedelta64(8, "h")


def test_holidays_are_whole_days_and_overtime_wins():
    days = Calendar.weekly("Mon-Fri", "06:00", "14:00").with_hours("Mon-Fri", "14:00", "22:00")
    days = days.with_holiday("2027-03-26", "2027-03-29")
    days = days.with_opening("2027-03-27 06:00", "2027-03-27 12:00")
    week = at("2027-03-25T12:00", "2027-03-30T08:00")
    assert spans(days.open_periods(*week)) == [
        "2027-03-25T12:00..2027-03-25T22:00",
        "2027-03-27T06:00..2027-03-27T12:00",
        "2027-03-30T06:00..2027-03-30T08:00",
    ]
    assert len(days.closed_periods(*week).start) == 2
    times = at("2027-03-25T14:00", "2027-03-25T22:00", "2027-03-29T07:00", "NaT")
    assert days.is_open(times).tolist() == [True, False, False, False]
    assert spans(days.session_of(times))[:2] == ["2027-03-25T14:00..2027-03-25T22:00", "NaT..NaT"]


def test_the_default_is_always_open_and_no_hours_is_never():
    times = at("1969-12-30", "2027-01-04")
    assert Calendar().is_open(times).all()
    assert len(Calendar().open_periods(*times).start) == 1
    assert not Calendar(()).is_open(times).any()
    assert Calendar(()).open_time(times[:1], times[1:]) == np.timedelta64(0, "us")


def test_days_lengths_and_periods_as_typed():
    assert weekdays("Sun - Tue; fr") == [0, 1, 4, 6]
    with pytest.raises(ForestepError, match="Mon-Fri"):
        weekdays("Mon-Fry")
    assert parse_length("1h 30m") == parse_length("1:30") == 90 * MINUTE
    assert parse_length("2 months") is None
    assert parse_period("4 hours").length == 4 * HOUR
    assert parse_period("1M") is None


def test_the_usual_step_ignores_gaps_repeats_and_jitter():
    minutes = np.array([0, 5, 5, 10, 15, 600, 605]).astype("datetime64[m]")
    assert usual_step(minutes) == np.timedelta64(5, "m")
    jitter = np.random.default_rng(0).integers(-900, 900, 50)
    assert usual_step((np.arange(50) * 60_000 + jitter).astype("M8[ms]")) == np.timedelta64(1, "m")


def test_hours_as_text():
    split = Calendar.weekly("Mon-Fri", "09:00", "11:30").with_hours("Mon-Fri", "13:00", "15:00")
    assert Calendar.parse("Mon-Fri 09:00-11:30, 13:00-15:00") == split
    assert Calendar.parse("18:00-17:00") == Calendar.weekly("daily", "18:00", "17:00")
    with pytest.raises(ForestepError, match="Hours look like"):
        Calendar.parse("9 to 5")
