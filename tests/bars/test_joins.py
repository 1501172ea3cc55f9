"""Outside data and index membership, joined as of when they were known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import forestep as fs
from forestep.trading.data.joins import attach
from tests.bars.test_bar_times import NEW_YORK, bars_at

DAYS = bars_at(pd.date_range("2024-01-01", periods=5))
HOURS = bars_at(pd.date_range("2024-01-01 22:00", periods=5, freq="h"))
PAIR = {"A": DAYS.renamed("A"), "T": DAYS.renamed("T")}


def frame(text):
    return pl.read_csv(
        text.replace("|", "\n").replace("@", "2024-01-0").encode(), infer_schema=False
    )


def shown(values):
    return "".join("-" if value is None or value != value else f"{value}"[0] for value in values)


def seen(bars, source, name="x"):
    found = attach(bars, {name: source})
    return shown(found[name]) if bars is not PAIR else [shown(one[name]) for one in found.values()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "-1122"),
        ({"lag": "2d"}, "---11"),
        ({"max_age": "12h"}, "-1-2-"),
        ({"lag": "1mo"}, "-----"),
    ],
)
def test_a_value_shows_from_the_close_at_which_it_was_known(options, expected):
    assert seen(DAYS, fs.Data(frame("date,v|@4,2|@2,1|@3,"), **options)) == expected


def test_a_date_is_known_when_its_day_is_over_and_a_time_just_after_it():
    assert seen(HOURS, frame("date,v|@1,1|@2,2")) == "-1111"
    assert seen(HOURS, fs.Data(frame("date,v|@1,1|@2,2"), lag="90min")) == "11122"
    assert seen(HOURS, frame("time,v|@1 23:00,1|@2 00:30,2")) == "-1222"


def test_other_bars_are_known_at_their_ends():
    days = DAYS.replaced({"close": np.arange(1.0, 6)})
    assert seen(HOURS, days) == "-1111"
    assert seen(DAYS, days) == seen(DAYS, days.to_pandas()[["close"]]) == "12345"
    in_new_york = bars_at(pd.date_range("2024-01-01", periods=5, tz=NEW_YORK))
    in_utc = bars_at(pd.date_range("2024-01-01", periods=5, tz="UTC"))
    assert seen(in_utc, in_new_york.replaced({"close": days.close})) == "-1234"
    assert seen(in_new_york, days) == "12345"
    with pytest.raises(fs.ForestepError, match="order is unknown"):
        seen(in_utc, HOURS)


def test_a_column_says_when_each_value_was_known_and_old_news_replaces_nothing():
    rows = (
        "|A,2023-09-30,@1,1|A,2023-12-31,@2,2|A,2023-09-30,@3,9|A,2023-12-31,@4,3|t,2023-12-31,@5,7"
    )
    assert seen(PAIR, frame("ticker,period end,filing date,eps" + rows)) == ["12233", "----7"]
    source = frame("ticker,date,out,eps" + rows).with_columns(other=1)
    assert seen(PAIR, fs.Data(source, known_at="out"), "eps") == ["12233", "----7"]


@pytest.mark.parametrize(
    "source",
    [
        frame("date,symbol,score|@2,A,1|@3,T,2|@3,Z,9"),
        frame("Date,A,T,Z|@2,1,,9|@3,,2,9"),
        pd.DataFrame({"A": [1, None], "T": [None, 2]}, pd.date_range("2024-01-02", periods=2)),
        pd.Series(
            [1, 2], pd.MultiIndex.from_arrays([pd.date_range("2024-01-02", periods=2), ["A", "T"]])
        ),
        frame("date,company,score|@2,a,1|@3,T,2"),
        {"A": {"2024-01-02": 1}, "T": pd.Series([2], pd.DatetimeIndex(["2024-01-03"]))},
    ],
)
def test_values_by_symbol(source):
    assert seen(PAIR, source) == ["-1111", "--222"]


def test_categories_need_no_time():
    for source in (frame("symbol,sector|A,Tech|T,Utility"), {"A": "Tech", "T": "Utility"}):
        assert seen(PAIR, source) == ["TTTTT", "UUUUU"]
    found = attach(PAIR, {"x": frame("date,symbol,sector|@2,A,Tech|@4,A,Media")})
    assert (shown(found["A"]["x"]), found["A"].notes[-1]) == ("-TTMM", "There is no x for T.")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (frame("symbol,cap|A,1"), "no column for the time"),
        (frame("date,a1,b1|@2,1,2"), "which column"),
        (frame("date,symbol,v|@2,Q,1"), "none of the bars' symbols"),
        (frame("date,v|@2,1|@2,2"), "row 2: the value of 2024-01-02 differs"),
        (frame("date,filed,v|@2,@3,1|@3,,2"), "row 2: there is a value, but no time"),
        (fs.Data(frame("date,v|@2,1"), lag=45), "lag must be a length of time"),
        (fs.Data(frame("date,v|@2,1"), lag="-1d"), "lag must be a length of time"),
    ],
)
def test_doubtful_data_is_refused(source, message):
    with pytest.raises(fs.ForestepError, match=message):
        seen(PAIR, source)


def test_a_plain_series_is_read_with_its_own_stamps():
    source = frame("date,open,high,low,close|@1 08:00,0.1,0,0,0|@1 16:00,-0.2,0,0,0")
    time, values, zoned = fs.Data(source).read()
    assert (str(time[0])[:16], values.tolist(), zoned) == ("2024-01-01T08:00", [0.1, -0.2], False)


@pytest.mark.parametrize(
    "text",
    [
        "symbol,start,end|A,,@2|T,@2,|A,@5,",
        "ticker,added,removed|A,@1,@3|T,@2,|A,@5,",
        "date,symbol,action|@3,A,remove|@2,T,add|@5,A,Add",
        "date,symbol,member|@1,A,1|@3,A,0|@2,T,1|@5,A,1",
        "date,symbol|@1,A|@2,A|@2,T|@3,T|@5,T|@5,A",
        'date,tickers|@1,A|@2,"A, T"|@3,T|@5,"T,A"',
        "date,A,T|@1,1,0|@2,1,1|@3,0,1|@5,1,1",
    ],
)
def test_membership_from_each_usual_table(text):
    found = attach(PAIR, members=frame(text))
    assert [shown(bars["member"]) for bars in found.values()] == ["11001", "01111"]


def test_members_without_bars_are_named():
    found = attach(PAIR, members=frame("symbol,start,end|A,@1,|GONE,@1,@3|OLD,,2020-01-01"))
    assert "no bars for the member(s) GONE." in found["A"].notes[-1]
    assert not found["T"]["member"].any()


@pytest.mark.parametrize("label", ["2023Q4", "2023-12", "Dec 2023", "202312", "2023"])
def test_a_period_is_known_when_it_is_over(label):
    assert seen(DAYS, fs.Data(frame(f"period,v|{label},1"), lag="3d")) == "--111"


def test_a_date_among_times_is_still_its_whole_day():
    assert seen(HOURS, frame("filed,v|2023-11-01 09:00,1|2023-12-01 09:00,2|@2,3")) == "22222"
