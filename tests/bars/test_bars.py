import numpy as np
import pandas as pd
import pytest

import forestep as fs
from tests.trading.scripted import bars_of, play


def test_bars_cannot_change():
    prices = np.array([1.0, 2.0])
    time = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
    bars = fs.Bars(time=time, open=prices, high=prices, low=prices, close=prices)
    view = prices.view()
    view.flags.writeable = False
    through_view = fs.Bars(time=time, open=view, high=view, low=view, close=view)
    prices[0] = 9
    assert bars.close[0] == through_view.close[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        bars.close[0] = 9


def test_zoned_pandas_times_keep_their_own_clock():
    time = pd.date_range("2024-01-02 09:30", periods=2, freq="h", tz="America/New_York")
    bars = bars_of(1, 2, time=time)
    assert bars.time[0] == np.datetime64("2024-01-02T14:30")
    assert bars.local_time[0] == np.datetime64("2024-01-02T09:30")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"close": [1, np.nan]}, r"close is missing or infinite at bar 1 \(2024-01-02\)"),
        ({"close": [1]}, "close has 1 values"),
        ({"close": [[1, 2]]}, "one-dimensional"),
        ({"close": ["a", "b"]}, "must hold numbers"),
        ({"low": [1, 5]}, "high is below low at bar 1"),
        ({"volume": [1, -1]}, "volume is negative"),
        ({"time": [1, 2]}, "must hold date-times"),
        ({"time": ["2024-01-01", "2024-01-01"]}, "time does not increase at bar 1"),
    ],
)
def test_unsound_bars_are_refused(change, message):
    with pytest.raises(fs.ForestepError, match=message):
        fs.Bars(**bars_of(1, 2).arrays() | change)


def test_orders_see_a_range_that_holds_the_open_and_close():
    bars = bars_of(100, (100, 101, 99, 97))
    assert "outside their range" in bars.notes[0]
    assert play({0: lambda ctx: ctx.buy(qty=1, limit=98)}, bars).fills["price"].to_list() == [98]


@pytest.mark.parametrize(
    ("period", "rule"), [("4h", "4h"), ("1d", "D"), ("week", "W-MON"), ("1mo", "MS"), ("1q", "QS")]
)
def test_resampling_equals_pandas(period, rule):
    bars = fs.sample_bars(5_000, step="h")[7:]
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    frame = pd.DataFrame({name: getattr(bars, name) for name in how}, index=bars.time)
    expected = frame.resample(rule, label="left", closed="left").agg(how)
    longer = bars.resample(period)
    assert np.array_equal(longer.time, expected.index.to_numpy())
    for name in how:
        assert np.array_equal(getattr(longer, name), expected[name])


def test_resampling_follows_the_local_clock_through_daylight_saving():
    time = pd.date_range("2024-11-02", periods=4 * 60, freq="15min", tz="America/New_York")
    bars = bars_of(*[1] * len(time), time=time, volume=np.ones(len(time)))
    assert set(bars.resample("1h").volume) == {4}
    assert list(bars.resample("1d").volume) == [96, 100, 44]


def test_a_longer_bar_that_holds_a_split_is_in_the_new_shares():
    week = bars_of(100, 100, 50, 52, split=[1, 1, 2, 1]).resample("1w")
    assert (week.open[0], week.high[0], week.split[0]) == (50, 52, 2)


@pytest.mark.parametrize("period", ["3h", "1d", "1w"])
def test_a_longer_timeframe_never_depends_on_later_bars(period):
    bars = fs.sample_bars(400, step="h")
    whole = bars.timeframe(period, lambda longer: longer.close)
    for count in range(1, 400, 7):
        part = bars[:count].timeframe(period, lambda longer: longer.close)
        np.testing.assert_array_equal(part, whole[:count])


@pytest.mark.parametrize(("period", "message"), [("1M", "looks like"), ("1h", "shorter")])
def test_unclear_or_shorter_periods_are_refused(period, message):
    with pytest.raises(fs.ForestepError, match=message):
        bars_of(1, 2, 3).resample(period)
