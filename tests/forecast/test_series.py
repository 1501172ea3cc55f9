import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep.forecast import Layout, Panel, make_series, read_series
from forestep.forecast.models.forecast import future_times
from forestep.tables import ReadOptions
from tests.forecast.conftest import hours


def following(series, count):
    return [str(time) for time in future_times(Panel.of(series), count)["time"]]


def test_unsorted_and_repeated_rows_are_put_right_and_reported():
    series = make_series([3, 0, 1, 2, 2, 4, 6], hours(5)[[3, 0, 1, 2, 2, 4, 4]])
    assert series.values.tolist() == [0, 1, 2, 3, 5]
    assert "Sorted" in series.notes[0]
    assert "2 row(s) that repeat a timestamp; 1 stamp(s) had different" in series.notes[1]


def test_several_series_in_one_table_are_refused():
    with pytest.raises(ForestepError, match="several series"):
        make_series(np.arange(40), np.repeat(hours(20), 2))


def test_a_short_gap_is_filled_from_the_past_and_never_scored():
    kept = np.r_[0:10, 13:20]
    series = make_series(kept, hours(20)[kept])
    assert series.values[8:14].tolist() == [8, 9, 9, 9, 9, 13]
    assert (series.time == hours(20)).all()
    span = Layout.fit(series, 2, 1).span(series)
    assert span.origins[np.isnan(span.actual()[:, 0])].tolist() == [9, 10, 11]


@given(st.sets(st.integers(0, 150), max_size=60), st.integers(1, 5), st.integers(0, 3))
def test_no_window_spans_a_long_gap_or_holds_a_later_value(missing, window, max_gap):
    steps = np.array(sorted({*range(200)} - missing))
    series = make_series(steps, hours(200)[steps], max_gap=max_gap)
    step_of_row = (series.time - hours(1)[0]) / np.timedelta64(1, "h")
    assert (series.values <= step_of_row).all()
    origins = Layout.fit(series, window, 2).span(series).origins
    assert (step_of_row[origins + 2] - step_of_row[origins - window + 1] == window + 1).all()


def test_a_long_gap_is_reported():
    kept = np.r_[0:30, 50:80]
    series = make_series(kept, hours(80)[kept])
    assert np.flatnonzero(series.breaks).tolist() == [30]
    assert "lacks 20 after 2024-01-02 05:00" in series.notes[0]


def test_weekends_and_holidays_of_a_market_are_no_gaps():
    days = np.busday_offset("2024-01-02", np.arange(43), holidays=["2024-01-15", "2024-02-14"])
    series = make_series(np.arange(43), days)
    assert len(series) == 43
    assert not series.breaks.any()
    assert series.notes == ("Skipped 2 market holiday(s) or short session(s).",)
    assert series.label(-1) == "2024-03-04"
    assert following(series, 6)[3:] == ["2024-03-08", "2024-03-11", "2024-03-12"]


def test_an_intraday_session_resumes_at_the_next_open():
    days = np.busday_offset("2024-01-01", np.arange(20))
    time = (days[:, None] + np.timedelta64(570, "m") + np.arange(7).astype("m8[h]")).ravel()
    series = make_series(np.arange(140), time)
    assert len(series) == 140
    assert not series.breaks.any()
    assert following(series, 2) == ["2024-01-29 09:30:00", "2024-01-29 10:30:00"]


@pytest.mark.parametrize(
    ("stamps", "step", "expected"),
    [
        (np.arange("2020-01", "2024-01", dtype="M8[M]"), "1 month", ["2024-01-01", "2024-02-01"]),
        (
            np.arange("2020-02", "2024-02", dtype="M8[M]").astype("M8[D]") - 1,
            "1 month",
            ["2024-01-31", "2024-02-29"],
        ),
        (np.arange("2015-01", "2024-01", 3, "M8[M]"), "3 months", ["2024-01-01", "2024-04-01"]),
        (np.arange("1990", "2024", dtype="M8[Y]"), "12 months", ["2024-01-01", "2025-01-01"]),
        (np.arange("2023-01-02", "2024-01-01", 7, "M8[D]"), "1 week", ["2024-01-01", "2024-01-08"]),
    ],
)
def test_calendar_steps(stamps, step, expected):
    series = make_series(np.arange(len(stamps)), stamps)
    assert (str(series.clock), series.notes) == (step, ())
    assert following(series, 2) == expected


def test_a_loggers_jitter_leaves_a_round_step():
    jitter = np.random.default_rng(0).integers(-3_000, 3_000, 500).astype("m8[ms]")
    series = make_series(
        np.arange(500), np.datetime64("2024-01-01T00:00") + np.arange(500) + jitter
    )
    assert (str(series.clock), len(series), series.notes) == ("1 minute", 500, ())


def berlin(start, end):
    return pl.datetime_range(start, end, "1h", time_zone="Europe/Berlin", eager=True)


def test_daylight_saving_changes_lose_no_hour(tmp_path):
    time = berlin(dt.datetime(2024, 3, 20), dt.datetime(2024, 10, 30))
    frame = pl.DataFrame({"time": time, "load": np.arange(len(time))})
    frame.write_csv(tmp_path / "offsets.csv")
    frame.with_columns(time.dt.replace_time_zone(None).alias("time")).write_csv(
        tmp_path / "wall.csv"
    )
    for series in (
        read_series(tmp_path / "offsets.csv"),
        read_series(tmp_path / "wall.csv", options=ReadOptions(timezone="Europe/Berlin")),
    ):
        assert series.values.tolist() == list(range(len(time)))
        assert any("clocks change 2 time(s)" in note for note in series.notes)
    plain = " ".join(read_series(tmp_path / "wall.csv").notes)
    assert "Merged 1 row" in plain
    assert "Filled 1 missing" in plain


def test_future_stamps_follow_a_named_zone_through_its_change():
    time = berlin(dt.datetime(2024, 3, 29), dt.datetime(2024, 3, 31))
    frame = pl.DataFrame({"time": time, "load": np.arange(len(time))})
    series = read_series(frame, options=ReadOptions(timezone="Europe/Berlin"))
    assert following(series, 2) == ["2024-03-31 01:00:00+01:00", "2024-03-31 03:00:00+02:00"]


def test_a_typed_file_reads_like_a_clean_one(tmp_path):
    rows = "".join(f"{day}.01.2024;1.00{day % 10},5\n" for day in range(20, 12, -1))
    (tmp_path / "sales.csv").write_text(f"Sales by day\n\nDatum;Umsatz\n{rows}\n")
    series = read_series(tmp_path / "sales.csv")
    assert series.describe() == "Umsatz: 8 values, 1 day apart, 2024-01-13 to 2024-01-20"
    assert series.values[:2].tolist() == [1003.5, 1004.5]


def test_the_column_is_asked_for_where_several_could_be_meant():
    frame = pl.DataFrame({"north": [1.0, 2, 3], "south": [4.0, 5, 6]})
    with pytest.raises(ForestepError, match="--column, from: north, south"):
        read_series(frame)
    with pytest.raises(ForestepError, match="Did you mean 'south'"):
        read_series(frame, "soth")
    assert read_series(frame, "SOUTH").values.tolist() == [4, 5, 6]
    assert read_series(frame, covariates=["south"]).name == "north"


def test_between_includes_the_whole_of_its_last_day():
    series = make_series(np.arange(100), hours(100)).between("2024-01-02", "2024-01-03")
    assert series.values.tolist() == list(range(24, 72))


@pytest.mark.parametrize(
    ("values", "time", "message"),
    [
        ([], None, "two or more"),
        ([np.nan, np.nan], None, "two or more"),
        ([1, np.inf], None, "limit"),
        (["a", "b"], None, "must hold numbers"),
        ([[1, 2], [3, 4]], None, "one-dimensional"),
        ([1, 2, 3], hours(2), "equally long"),
        ([1, 2], [1, 2], "date-times"),
    ],
)
def test_bad_input(values, time, message):
    with pytest.raises(ForestepError, match=message):
        make_series(values, time)


def test_a_covariate_may_be_yes_and_no():
    frame = pl.DataFrame({"load": [1.0, 2, 3], "holiday": ["TRUE", "FALSE", "TRUE"]})
    assert read_series(frame, covariates=["holiday"]).covariates["holiday"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("offset", "expected"),
    [("-07:00", "2024-01-01 03:00:00-07:00"), ("+05:30", "2023-12-31 21:30:00+00:00")],
)
def test_future_stamps_keep_the_last_offset(offset, expected):
    time = [f"2024-01-01 0{hour}:00:00{offset}" for hour in range(3)]
    assert following(read_series(pl.DataFrame({"time": time, "y": [1, 2, 3]})), 1) == [expected]
