"""When bars start and end, their sessions, and resampling by them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import forestep as fs

NEW_YORK = "America/New_York"


def bars_at(time, **more):
    time = pd.DatetimeIndex(time)
    prices = np.arange(100.0, 100 + len(time))
    ones = np.ones(len(time))
    return fs.Bars(
        time=time, open=prices, high=prices, low=prices, close=prices, volume=ones, **more
    )


def texts(times):
    return [str(time)[5:16].replace("T", " ").removesuffix(" 00:00") for time in times]


def hours_of(days, first, last, step="1h", zone=None):
    parts = [pd.date_range(f"{day} {first}", f"{day} {last}", freq=step, tz=zone) for day in days]
    return parts[0].append(parts[1:])


@pytest.mark.parametrize(
    ("stamps", "ends"),
    [
        ("01-04|01-05|01-08", "01-05|01-06|01-09"),
        ("01-05", "01-06"),
        ("01-02|02-01|03-01|04-01", "02-01|03-01|04-01|05-01"),
        ("01-01|04-01|07-01", "04-01|07-01|10-01"),
        ("01-08|01-16|01-22|01-29|02-05", "01-15|01-22|01-29|02-05|02-12"),
        # One short bar does not shorten the others.
        ("01-05 09:30|01-05 10:00|01-05 11:00|01-05 12:00|01-05 13:00", "01-05 10:00|01-05 11:00|01-05 12:00|01-05 13:00|01-05 14:00"),
    ],
)  # fmt: skip
def test_a_bar_ends_one_length_after_its_stamp(stamps, ends):
    bars = bars_at([f"2024-{stamp}" for stamp in stamps.split("|")])
    assert texts(bars.end) == ends.split("|")
    assert bars.start is bars.time
    assert texts(bars[1:].end) == ends.split("|")[1:]


def test_weeks_and_months_that_carry_their_last_day_start_before_it():
    weeks = bars_at(["2024-01-05", "2024-01-12", "2024-01-19"])
    assert (texts(weeks.start)[1], texts(weeks.end)[1]) == ("01-08", "01-13")
    months = bars_at(["2024-01-31", "2024-02-29", "2024-03-28"])
    assert (texts(months.start)[1], texts(months.end)[1]) == ("02-01", "03-01")


def test_bars_cut_by_volume_last_until_the_next_one():
    seconds = np.cumsum(np.random.default_rng(0).integers(20, 9_000, 50))
    bars = bars_at(np.datetime64("2024-01-02") + seconds.astype("m8[s]"))
    assert np.array_equal(bars.end[:-1], bars.time[1:])


def test_days_follow_daylight_saving():
    bars = bars_at(pd.date_range("2024-03-08", "2024-11-05", tz=NEW_YORK))
    assert np.array_equal(bars.end[:-1], bars.time[1:])
    assert (bars.interval, bars.timezone) == (np.timedelta64(1, "D"), NEW_YORK)


def test_offsets_alone_find_a_zone_that_has_them():
    for zone, found in (
        (NEW_YORK, NEW_YORK),
        ("Asia/Kolkata", "Asia/Kolkata"),
        ("Asia/Tokyo", "Etc/GMT-9"),
    ):
        arrays = bars_at(pd.date_range("2024-01-01", periods=200, tz=zone)).arrays()
        assert fs.Bars(**arrays).timezone == found
    assert bars_at(["2024-01-02"]).timezone is None
    assert texts(bars_at(["2024-01-02 09:30"], timezone=NEW_YORK).time) == ["01-02 14:30"]


def test_ends_must_fit_between_the_starts():
    with pytest.raises(fs.ForestepError, match="end is after the next bar's start at bar 0"):
        bars_at(["2024-01-02", "2024-01-03"], end=["2024-01-04", "2024-01-05"])


def test_a_day_in_a_session_runs_from_its_open_to_its_close():
    bars = bars_at(["2024-01-04", "2024-01-05", "2024-01-07"]).with_session("Mon-Fri 09:30-16:00")
    assert texts(bars.time) == ["01-04", "01-05", "01-07"]
    assert texts(bars.start) == ["01-04 09:30", "01-05 09:30", "01-07"]
    assert texts(bars.end) == texts(bars.session_close) == ["01-04 16:00", "01-05 16:00", "01-08"]


@pytest.mark.parametrize("clock", ["09:30", "16:00", "05:00"])
def test_a_day_may_carry_any_time_of_its_session(clock):
    bars = bars_at([f"2024-01-0{day} {clock}" for day in (2, 3, 4)]).with_session("09:30-16:00")
    assert texts(bars.end) == ["01-02 16:00", "01-03 16:00", "01-04 16:00"]


def test_a_session_ends_the_last_bar_and_leaves_out_other_hours():
    days = ["2024-01-04", "2024-01-05"]
    regular = bars_at(hours_of(days, "09:30", "15:30")).with_session("09:30-16:00")
    assert texts(regular.end[5:7]) == ["01-04 15:30", "01-04 16:00"]
    time = hours_of(days, "07:30", "18:30")
    dividend = (time == "2024-01-05 07:30") * 2.0
    extended = bars_at(time, dividend=dividend).with_session("09:30-16:00")
    assert np.array_equal(extended.time, regular.time)
    assert texts(extended.end[6:7]) == ["01-04 16:30"]
    assert extended.dividend[7] == 2
    assert "Left out 10 bar(s)" in extended.notes[-1]
    with pytest.raises(fs.ForestepError, match="none lies in the session"):
        regular.with_session("20:00-22:00")


def test_an_exchange_gives_its_zone_half_days_and_holidays():
    pytest.importorskip("exchange_calendars")
    bars = bars_at(
        pd.bdate_range("2024-03-25", "2024-03-28").append(pd.DatetimeIndex(["2024-11-29"]))
    )
    bars = pickle.loads(pickle.dumps(bars.with_session("nyse")))
    assert (bars.timezone, texts(bars.end[[0, -1]])) == (NEW_YORK, ["03-25 20:00", "11-29 18:00"])
    # Good Friday is closed, so the week is over on Thursday.
    weekly = bars.timeframe("1w", lambda weeks: weeks.close)
    np.testing.assert_array_equal(weekly, [np.nan, np.nan, np.nan, 103, 104])
    with pytest.raises(fs.ForestepError, match="Did you mean 'XNYS'"):
        bars.with_session("XNYSS")


@pytest.mark.parametrize("zone", [None, NEW_YORK])
def test_a_week_that_opens_on_sunday_evening_has_five_days(zone):
    time = pd.date_range("2024-03-03 22:00", periods=120, freq="h")
    time = time.append(time + pd.Timedelta(days=7, hours=-1))  # It opens earlier in summer.
    bars = bars_at(time.tz_localize(zone))
    days, weeks = bars.resample("1d"), bars.resample("1w")
    assert (days.volume.tolist(), weeks.volume.tolist()) == ([24] * 10, [120] * 2)
    assert texts(days.local_time[:1]) == texts(weeks.local_time[:1]) == ["03-04"]
    assert np.array_equal(days.start, bars.start[::24])
    assert np.array_equal(days.end, bars.end[23::24])
    assert np.array_equal(bars.resample("4h").time, bars.time[::4])
    assert len(bars.with_session("00:00-24:00").resample("1d")) == 12


def test_intraday_bars_count_from_the_open():
    one_day = bars_at(pd.date_range("2024-01-02 09:15", periods=60, freq="min"))
    for bars in (one_day, one_day.with_session("09:15-15:30"), one_day[3:]):
        assert texts(bars.resample("20m").time) == ["01-02 09:15", "01-02 09:35", "01-02 09:55"]
    time = hours_of(pd.bdate_range("2024-01-01", periods=5).date, "09:30", "15:55", "5min")
    late = bars_at(time.delete([78, 79]))
    assert {text[6:] for text in texts(late.resample("2h").time)} == {
        "09:30",
        "11:30",
        "13:30",
        "15:30",
    }
    assert texts(late.with_session("00:00-24:00").resample("2h").time)[0] == "01-01 08:00"


def test_a_night_belongs_to_the_next_trading_day():
    days = pd.bdate_range("2024-01-04", periods=4).date
    time = hours_of(days, "09:00", "14:00").union(hours_of(days, "21:00", "22:00"))
    bars = bars_at(time)
    for one in (bars, bars.with_session("Mon-Fri 21:00-23:00,09:00-15:00")):
        daily = one.resample("1d")
        assert texts(daily.time) == ["01-04", "01-05", "01-08", "01-09", "01-10"]
        assert daily.volume.tolist() == [6, 8, 8, 8, 2]


def test_a_lunch_break_restarts_the_count_but_not_the_day():
    day = ["2024-01-04"]
    time = hours_of(day, "09:30", "11:25", "5min").union(hours_of(day, "13:00", "14:55", "5min"))
    bars = bars_at(time).with_session("09:30-11:30,13:00-15:00")
    assert [text[6:] for text in texts(bars.resample("1h").time)] == [
        "09:30",
        "10:30",
        "13:00",
        "14:00",
    ]
    assert set(texts(bars.session_close)) == set(texts(bars.resample("1d").end)) == {"01-04 15:00"}
    assert np.flatnonzero(bars.timeframe("1d", lambda days: days.close) > 0).tolist() == [47]


@pytest.mark.parametrize("period", ["90m", "1d", "1w"])
@pytest.mark.parametrize("session", [None, "Mon-Fri 09:30-16:00"])
def test_a_longer_timeframe_in_sessions_never_depends_on_later_bars(period, session):
    time = hours_of(
        pd.bdate_range("2024-03-04", periods=12).date, "09:30", "15:30", "30min", NEW_YORK
    )
    bars = bars_at(time[np.random.default_rng(0).random(len(time)) < 0.8])
    bars = bars.with_session(session) if session else bars
    whole = bars.timeframe(period, lambda longer: longer.close)
    assert not (whole > bars.close).any()
    for count in range(0, len(bars), 3):
        part = bars[:count].timeframe(period, lambda longer: longer.close)
        np.testing.assert_array_equal(part, whole[:count])


def test_split_adjusted_bars_show_no_crash_and_no_later_split():
    prices = [100, 100, 50, 51]
    time = pd.bdate_range("2024-01-01", periods=4)
    bars = fs.Bars(
        time=time, open=prices, high=prices, low=prices, close=prices, split=[1, 1, 2, 1]
    )
    smooth = bars.split_adjusted()
    assert (smooth.close.tolist(), smooth.raw_close.tolist()) == ([100, 100, 100, 102], prices)
    assert smooth.split_adjusted() is smooth
    week = smooth.resample("1w")
    assert (week.open[0], week.close[0], week.raw_close[0], week.split[0]) == (100, 102, 51, 2)


def test_extra_columns_go_through_slices_resampling_and_frames():
    bars = bars_at(pd.bdate_range("2024-01-04", periods=4, tz=NEW_YORK)).with_columns(
        pe=[10, np.nan, 12, 13], Turnover=[1, 2, 3, np.nan], sector=["Tech", "Tech", None, "Energy"]
    )
    assert bars[2:]["sector"].tolist() == [None, "Energy"]
    assert bars["close"] is bars.close
    weeks = bars.resample("1w")
    assert (weeks["PE"].tolist(), weeks["turnover"].tolist()) == ([10, 13], [3, 3])
    assert weeks["sector"].tolist() == ["Tech", "Energy"]
    assert bars.to_polars()["time"].dtype.time_zone == str(bars.to_pandas().index.tz) == NEW_YORK
    assert bars.to_polars().row(2)[-3:] == (12, 3, None)
    assert bars.to_pandas()["sector"].iloc[-1] == "Energy"
    with pytest.raises(fs.ForestepError, match="Did you mean 'sector'"):
        bars["sectr"]
    with pytest.raises(fs.ForestepError, match="one value for each of the 4 bars"):
        bars.with_columns(pe=[1])


SESSIONS = [
    None,
    None,
    "Mon-Fri 09:30-16:00",
    "Sun-Thu 18:00-17:00 America/Chicago",
    "09:00-11:30,13:00-15:00",
]


@pytest.mark.parametrize("seed", range(40))
def test_resampling_loses_no_bar_and_shows_none_early(seed):
    random = np.random.default_rng(seed)
    step = str(random.choice(["15min", "30min", "1h", "1D"]))
    zone = random.choice([None, NEW_YORK, "UTC", "Australia/Sydney"])
    first = pd.Timestamp(str(random.choice(["2024-03-01", "2024-03-28", "2024-10-28"])))
    time = pd.date_range(first, first + pd.Timedelta(days=16), freq=step, tz=zone)
    opens, length = random.integers(0, 24), random.choice([5, 9, 16, 23, 24])
    open = ((time.hour - opens) % 24 < length) | (step == "1D")
    open &= (time.day_of_week < 5) | (random.random() < 0.3)
    bars = bars_at(
        time[(open | (random.random(len(time)) < 0.01)) & (random.random(len(time)) < 0.9)]
    )
    if (session := SESSIONS[seed % 5]) and (length > 16 or step == "1D"):
        bars = bars.with_session(session)
    fs.Bars(**bars.arrays())  # Its starts and ends are in order.
    for period in ["1d", "2d", "1w", "1mo"] + ["1h", "90m", "4h", "7h", "12h"] * (step != "1D"):
        longer = bars.resample(period)
        assert longer.volume.sum() == len(bars)
        first, last = (
            np.searchsorted(bars.close, prices) for prices in (longer.open, longer.close)
        )
        assert (longer.start <= bars.start[first]).all()
        assert (longer.end >= bars.end[last]).all()
        whole = bars.timeframe(period, lambda longer: longer.close)
        assert not (whole > bars.close).any()
        count = random.integers(len(bars))
        part = bars[:count].timeframe(period, lambda longer: longer.close)
        np.testing.assert_array_equal(part, whole[:count])


def test_hours_may_end_in_a_separator_but_not_inside_one_another():
    hours = fs.sample_bars(48, step="h")
    assert len(hours.with_session("09:00-17:00;")) == 16
    with pytest.raises(fs.ForestepError, match="overlap"):
        hours.with_session("09:00-17:00,10:00-12:00")
