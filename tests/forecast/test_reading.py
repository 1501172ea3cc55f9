import numpy as np
import pandas as pd
import polars as pl
import pytest

from forestep import ForestepError
from forestep.forecast import Panel, make_series, read_panel, read_series, sample_series
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.models.forecast import future_times
from tests.forecast.conftest import days

MONTHS = np.arange("2013-11", "2023-11", dtype="M8[M]")


def following(stamps, count=3, **reading):
    panel = read_panel(pl.DataFrame({"date": stamps, "y": np.arange(len(stamps))}), **reading)
    assert len(panel.series[0]) == len(stamps)
    return [str(time) for time in future_times(panel, count)["time"]]


def in_months(day, months=MONTHS):
    return np.minimum(months.astype("M8[D]") + day - 1, (months + 1).astype("M8[D]") - 1)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        (np.busday_offset(in_months(1), 0, "forward"), "2023-11-01 2023-12-01 2024-01-01"),
        (
            np.busday_offset(in_months(31, MONTHS + 1), 0, "backward"),
            "2023-12-29 2024-01-31 2024-02-29",
        ),
        (in_months(30, MONTHS + 2), "2024-01-30 2024-02-29 2024-03-30"),
        (np.busday_offset(in_months(15), 0, "forward", "Fri"), "2023-11-17 2023-12-15 2024-01-19"),
        (
            np.sort([*in_months(1, MONTHS + 2), *in_months(15, MONTHS + 2)]),
            "2024-01-01 2024-01-15 2024-02-01",
        ),
        (np.sort([*in_months(15), *in_months(31)])[:-1], "2023-10-31 2023-11-15 2023-11-30"),
        (np.arange("2023-01-02", "2023-12-20", 14, "M8[D]"), "2024-01-01 2024-01-15 2024-01-29"),
    ],
)
def test_future_stamps_follow_the_rule_of_the_month(stamps, expected):
    assert following(stamps) == expected.split()


def test_a_countrys_holidays_are_skipped_where_the_history_skips_them():
    closed = [f"{year}-01-01" for year in range(2014, 2024)]
    starts = np.busday_offset(in_months(1), 0, "forward", holidays=closed)
    assert following(starts, holidays="US")[2] == "2024-01-02"
    open_days = np.busday_offset("2023-11-27", np.arange(20))
    assert following(open_days, holidays="DE") == ["2023-12-27", "2023-12-28", "2023-12-29"]
    with pytest.raises(ForestepError, match="ISO code"):
        following(open_days, holidays="Narnia")


def test_two_items_that_barely_overlap_are_two_series():
    time = np.r_[days(100), days(100, "2024-04-08")]
    frame = pl.DataFrame({"unique_id": np.repeat(["A", "B"], 100), "ds": time, "y": np.arange(200)})
    panel = read_panel(frame)
    assert [(one.id, one.values[0], len(one)) for one in panel] == [("A", 0, 100), ("B", 100, 100)]
    with pytest.raises(ForestepError, match="several series"):
        read_series(frame)


def test_long_wide_and_turned_tables_hold_the_same_series(tmp_path):
    dates = [f"2024-0{month}-01" for month in range(1, 7)]
    wide = pl.DataFrame(
        {"date": dates, "north": np.arange(6.0), "south": [None, None, 7.0, 8, 9, 9]}
    )
    long = wide.unpivot(index="date", variable_name="Gebiet", value_name="Umsatz").drop_nulls()
    turned = wide.transpose(include_header=True, header_name="region", column_names="date")
    for table in (wide, long.sample(fraction=1, shuffle=True, seed=1), turned):
        table.write_csv(tmp_path / "table.csv")
        panel = read_panel(tmp_path / "table.csv")
        assert panel["north"].values.tolist() == [0, 1, 2, 3, 4, 5]
        assert (panel["south"].values.tolist(), panel["south"].label(0)) == ([7, 8, 9, 9], dates[2])


def test_series_are_told_apart_by_as_many_columns_as_it_takes():
    keys = pl.DataFrame({"shop": ["x", "x", "y", "y"], "sku": ["a", "b", "a", "b"]})
    frame = keys.join(pl.DataFrame({"day": days(10)}), how="cross").with_columns(y=np.arange(40))
    assert read_panel(frame).ids == ["x/a", "x/b", "y/a", "y/b"]
    with pytest.raises(ForestepError, match="several different values"):
        read_panel(frame, id="sku")


def test_days_without_a_sale_are_not_filled_with_sales():
    sold = np.random.default_rng(0).poisson(0.7, (2, 60))
    sold[:, 0], sold[0, -1], sold[1, -5:] = 1, 1, 0
    frame = pl.DataFrame(
        {"item": np.repeat(["a", "b"], 60), "date": np.tile(days(60), 2), "y": sold.ravel()}
    )
    with pytest.raises(ForestepError, match="--missing zero"):
        read_panel(frame.filter(pl.col("y") > 0))
    panel = read_panel(frame.filter(pl.col("y") > 0), missing="zero")
    assert [one.values.tolist() for one in panel] == sold.tolist()


def test_rows_with_a_blank_target_carry_what_is_known_ahead():
    frame = pd.DataFrame(
        {
            "date": days(6),
            "y": [1, 2, 3, 4, None, None],
            "promo": [None, 1, None, None, 1, None],
            "sky": ["sun", "rain", "sun", "sun", "rain", "sun"],
            "region": "north",
        }
    )
    (series,) = read_panel(frame, future="promo,sky", categories="region")
    assert (len(series), series.categories) == (4, {"region": "north"})
    assert series.known["promo"].tolist() == [0, 1, 0, 0, 1, 0]
    assert series.known["sky = rain"].tolist() == [0, 1, 0, 0, 1, 0]
    with pytest.raises(ForestepError, match="sky changes within"):
        read_panel(frame, categories="sky")


def test_a_long_gap_is_bridged_from_the_season_before():
    kept = np.r_[0:30, 50:80]
    series = make_series(kept % 7, days(80)[kept]).bridged(7)
    assert series.values[31:].tolist() == (np.arange(31, 80) % 7).tolist()
    assert np.flatnonzero(series.observed).tolist() == kept.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_seasons_are_found_without_stamps_and_not_in_noise(seed):
    noise = np.random.default_rng(seed).normal(size=600)
    wave = 3 * np.sin(2 * np.pi * np.arange(600) / 30)
    found = [
        find_seasons([make_series(values)]) for values in (noise, noise.cumsum(), wave + noise)
    ]
    assert found == [(), (), (30,)]
    assert find_seasons([make_series(sample_series(seed=seed).values)]) == (24, 168)


def test_a_panel_needs_one_step_and_distinct_ids():
    daily, hourly = make_series(np.arange(9), days(9)), sample_series(9)
    with pytest.raises(ForestepError, match="different time steps"):
        Panel.of({"a": daily, "b": hourly})
    with pytest.raises(ForestepError, match="Two series are called value"):
        Panel.of([daily, daily])
