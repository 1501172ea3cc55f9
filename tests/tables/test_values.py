"""Numbers and times, as they are written around the world."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep.tables import read_table, read_tables


def column(table, cells, separator="\t", **options):
    rows = (f'{row}{separator}"{cell}"' for row, cell in enumerate(cells.split("|")))
    return table("\n".join([f"n{separator}x", *rows, ""]), **options)


def texts(times):
    return "|".join(np.datetime_as_string(times, unit="auto"))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,234.5|1,200|12,34,567", [1234.5, 1200, 1234567]),
        ("1.234,5|1.200|0,25", [1234.5, 1200, 0.25]),
        ("1\u00a0234,5|1 200", [1234.5, 1200]),
        ("1'234.5|1e-3|+2", [1234.5, 0.001, 2]),
        ("$5.25|-$3|$-3|(4.5)|7 €|R$ 2|\u22121|6.5-", [5.25, -3, -3, -4.5, 7, 2, -1, -6.5]),
        ("65.59K|2M|1.5B|3.2万|4.96%", [65590, 2e6, 1.5e9, 32000, 4.96]),
        ("262,26M|1,5K", [262_260_000, 1500]),
        ("１２.５|3", [12.5, 3]),
        ("1.5|null|N/A|-||#N/A", [1.5, *[np.nan] * 5]),
    ],
)
def test_numbers(table, cells, values):
    np.testing.assert_array_equal(column(table, cells).numbers("x"), values)


@pytest.mark.parametrize("cell", ["5m", "ca. 5", "1.2.3", "1,5", "#DIV/0!", "12,34.5", "5-6"])
def test_a_cell_is_never_half_read(table, cell):
    with pytest.raises(ForestepError, match=r"line 4: .* is not a number"):
        column(table, f"1.5|2.25|{cell}").numbers("x")


def test_one_mark_before_three_digits_is_settled_or_refused(table):
    assert table("a;x\n0,5;1.200\n1;300\n").numbers("x").tolist() == [1200, 300]
    assert table("a;x\n0.5;1.200\n1;300\n").numbers("x").tolist() == [1.2, 300]
    assert column(table, "1,200|3", ",").numbers("x").tolist() == [1200, 3]
    assert column(table, "1,200|3", ";").numbers("x").tolist() == [1.2, 3]
    assert column(table, "1.200|3", ";", decimal=",").numbers("x").tolist() == [1200, 3]
    for cells, separator in (("3|1.200", ";"), ("3|1,200", "\t")):
        with pytest.raises(ForestepError, match=r"line 3: .*ambiguous.*--decimal"):
            column(table, cells, separator).numbers("x")


def test_a_late_decimal_comma_settles_the_points_before_it(table):
    content = "a,x\n" + "1,1.200\n" * 300 + '"2,5",7\n'
    assert table(content).numbers("x")[0] == 1200


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6), st.sampled_from(" .'"))
def test_grouped_numbers_keep_their_value(cents, group):
    cells = [f"{n / 100:_.2f}".replace(".", ",").replace("_", group) for n in cents]
    assert read_table(pl.DataFrame({"x": cells})).numbers("x").tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2024-01-05|2024-01-05 09:30|2024-01-05T09:30:01.5|", "2024-01-05|2024-01-05T09:30|2024-01-05T09:30:01.500|NaT"),
        ("2024/1/5|2024.01.06|2024年1月7日", "2024-01-05|2024-01-06|2024-01-07"),
        ("01.02.2024|2.2.2024 7:05", "2024-02-01|2024-02-02T07:05"),
        ("01/02/2024|13/02/2024", "2024-02-01|2024-02-13"),
        ("1/2/2024|1/13/2024 3:04 PM", "2024-01-02|2024-01-13T15:04"),
        ("12/31/62|1/2/63", "1962-12-31|1963-01-02"),
        ("15/01/24|16/01/24", "2024-01-15|2024-01-16"),
        ("5 Jan 2024|05-FEB-24|Mar 5, 2024|5. März 2024|5 de mayo de 2024", "2024-01-05|2024-02-05|2024-03-05|2024-03-05|2024-05-05"),
        ("Fri, 05 Jan 2024 10:00:00|Monday, January 8, 2024", "2024-01-05T10:00|2024-01-08"),
        ("2020-09-05 12-AM|2020-09-05 02-PM|2020-09-05 15", "2020-09-05|2020-09-05T14:00|2020-09-05T15:00"),
        ("20240105 093000|20240105T0931", "2024-01-05T09:30|2024-01-05T09:31"),
        ("2024-01|Feb 2024|2024Q2|Q3 2024", "2024-01-01|2024-02-01|2024-04-01|2024-07-01"),
        ("Fri Jan 05 2024 09:15:00 GMT+0530 (India Standard Time)", "2024-01-05T03:45"),
        ("20240105  09:30:00 US/Eastern|20240705  09:30:00 US/Central", "2024-01-05T14:30|2024-07-05T14:30"),
        ("20240105|20240106", "2024-01-05|2024-01-06"),
        ("202401050930|202401050931", "2024-01-05T09:30|2024-01-05T09:31"),
        ("20240105093500000|20240105094000000", "2024-01-05T09:35|2024-01-05T09:40"),
        ("45296|45296.395833", "2024-01-05|2024-01-05T09:30"),
        ("1704412800|1704412860000|1704412920000000|1704412980000000000", "2024-01-05|2024-01-05T00:01|2024-01-05T00:02|2024-01-05T00:03"),
        ("-86400|1704412800", "1969-12-31|2024-01-05"),
    ],
)  # fmt: skip
def test_times(table, cells, expected):
    assert texts(column(table, cells).times("x").time) == expected


def test_offsets_give_utc_and_keep_the_clock(table):
    cells = (
        "2024-03-08 09:30-05:00|2024-03-11 09:30-04:00|2024-03-12T09:30Z|13.03.2024 09:30 GMT+0530"
    )
    stamps = column(table, cells).times("x")
    assert stamps.zoned
    assert (
        texts(stamps.time) == "2024-03-08T14:30|2024-03-11T13:30|2024-03-12T09:30|2024-03-13T04:00"
    )
    assert {str(local)[11:16] for local in stamps.local} == {"09:30"}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/02/2024|01/03/2024", "line 2: .*ambiguous.*--date-format dmy or --date-format mdy"),
        ("01-02-2024|01-03-2024", "line 2: .*ambiguous"),
        ("24/01/15|24/01/16", "line 2: .*ambiguous.*ymd"),
        ("13/01/2024|14/01/2024|01/15/2024", "line 4: .*not a valid date in the order dmy"),
        ("01.13.2024|01.14.2024", "line 2: .*not a valid date"),
        ("2024-02-28|2024-02-30", "line 3: .*not a valid date"),
        ("20240228|20240230", "line 3: .*not a valid date"),
        ("2024-01-05|soon", "line 3: 'soon' .*not a date"),
        ("2024-01-05 10:00Z|2024-01-05 11:00", "line 3: .*UTC offset"),
        ("1.70027E+12|1.70028E+12", "line 2: '1.70027E.12' .*spreadsheet"),
        ("1700270000000|1700280000000", "spreadsheet"),
        ("2024-10-01|2024-11-01|2024-12-01|13/01/2024|14/01/2024|15/01/2024", "swapped"),
        ("1|2", "line 2: '1' .*not a date"),
    ],
)
def test_doubtful_times_are_refused(table, cells, message):
    with pytest.raises(ForestepError, match=message):
        column(table, cells).times("x")


@pytest.mark.parametrize(
    ("cells", "date_format", "expected"),
    [
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01.02.2024", "mdy", "2024-01-02"),
        ("24/01/15", "ymd", "2024-01-15"),
        ("2024-01-02", "dmy", "2024-01-02"),
        ("990102", "%y%m%d", "1999-01-02"),
        ("02/01/2024 10:00 +0100", "%d/%m/%Y %H:%M %z", "2024-01-02T09:00"),
    ],
)
def test_the_date_format_settles_it(table, cells, date_format, expected):
    assert texts(column(table, cells, date_format=date_format).times("x").time) == expected


def test_another_column_settles_the_order_of_day_and_month(table):
    assert texts(table("a,b\n01/02/2024,20/02/2024\n").times("a").time) == "2024-02-01"


@pytest.mark.parametrize(
    "content",
    [
        "Date,Time,x\n2024.01.05,09:30,1\n2024.01.05,14:00:00,2\n",
        "Time,Date,x\n9:30 AM,2024-01-05,1\n2:00 PM,2024-01-05,2\n",
        "<DATE>,<TIME>,x\n20240105,093000,1\n20240105,140000,2\n",
        "日期,时间,x\n2024/01/05,930,1\n2024/01/05,1400,2\n",
        "when,at,x\n2024-01-05,09:30,1\n2024-01-05,14:00,2\n",
        "2024.01.05,09:30,1\n2024.01.05,14:00,2\n",
        "Date,Time,x\n2024-01-05,2024-01-05 09:30,1\n2024-01-05,2024-01-05 14:00,2\n",
        "year,month,day,hour,minute,x\n2024,1,5,9,30,1\n2024,1,5,14,0,2\n",
        "unix,date,x\n1.70445E+12,2024-01-05 09:30,1\n1.70446E+12,2024-01-05 14:00,2\n",
        "Time (GMT+2),x\n2024-01-05 11:30,1\n2024-01-05 16:00,2\n",
        "1704447000,1\n1704463200,2\n",
    ],
)
def test_the_timeline_is_found(table, content):
    assert texts(table(content).timeline().time) == "2024-01-05T09:30|2024-01-05T14:00"


@pytest.mark.parametrize(
    "content", ["time,x\n0,5\n1,6\n", "data\n45296\n45297\n", "1,5\n2,6\n3,7,\n"]
)
def test_a_counter_or_a_measurement_is_no_timeline(table, content):
    assert table(content).timeline() is None


def test_a_time_zone_places_the_hour_that_comes_twice(table):
    rows = [f"2024-10-27 {clock},1" for clock in ("01:30", "02:30", "02:30", "03:30")]
    for order in (1, -1):
        stamps = table("\n".join(["time,x", *rows[::order]]), timezone="Europe/Berlin").timeline()
        assert np.diff(stamps.time[::order]).tolist() == [np.timedelta64(1, "h")] * 3
        assert texts(stamps.time[::order][:1]) == "2024-10-26T23:30"


def test_a_time_zone_is_checked_and_converts_zoned_stamps(table):
    assert (
        texts(table("time,x\n1704447000,1\n", timezone="-05:00").timeline().local)
        == "2024-01-05T04:30"
    )
    with pytest.raises(ForestepError, match=r"line 2: .*clocks skipped"):
        table("time,x\n2024-03-31 02:30,1\n", timezone="Europe/Berlin").timeline()
    with pytest.raises(ForestepError, match="Did you mean 'Europe/Berlin'"):
        table("time,x\n2024-03-31,1\n", timezone="Europe/Berlim").timeline()


def test_a_long_column_of_times_may_vary_in_its_decimals():
    cells = ["2024-01-05 09:30:00.250"] * 30_000 + ["2024-01-05 09:30:01", "2024-01-05 09:30:01.5"]
    assert np.array_equal(
        read_table(pl.DataFrame({"x": cells})).times("x").time, np.array(cells, "M8[us]")
    )


def test_a_late_point_among_decimal_commas_marks_thousands(table):
    content = "day;x\n" + "31.01.2024;1,5\n" * 300
    assert table(content).numbers("x")[-1] == 1.5
    assert table(content + "31.01.2024;1.200\n").numbers("x")[-2:].tolist() == [1.5, 1200]


def test_cet_has_a_summer_as_a_zone_and_none_after_a_stamp(table):
    named = table("time\n2024-07-01 12:00\n", timezone="CET").timeline()
    written = table("time\n2024-07-01 12:00 CET\n").timeline()
    assert [stamps.time[0].item().hour for stamps in (named, written)] == [10, 11]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,time\n2024-01-02,3:00 PM\n2024-01-02,16:00 AM\n", "line 3.*not a time of day"),
        ("year,month,day,hour\n2024,1,2,9\n2024,1,2,930\n", "line 3: 'hour' is 930"),
        ("year,month,day\n2024,1,2\n2024,1,101\n", "line 3: 'day' is 101"),
    ],
)
def test_an_impossible_time_is_not_carried_over_into_another(table, content, message):
    with pytest.raises(ForestepError, match=message):
        table(content).timeline()


@pytest.mark.parametrize("cell", ["(5", "5)"])
def test_half_a_bracket_is_no_number(table, cell):
    with pytest.raises(ForestepError, match=r"line 3.*not a number"):
        table(f"order,duration\nA,(1)\nB,{cell}\n").numbers("duration")


@pytest.mark.parametrize(
    "last", ["2024-01-09 10:00", "9 Jan 2024 10:00", "2024-01-09 25:00", "24-01-09 10:00"]
)
def test_dates_that_are_typed_piece_by_piece_read_as_their_text_does(tmp_path, monkeypatch, last):
    rows = [f"2024-01-0{day} 10:00,A{'a' * (9 - day) ** 2},{day}\n" for day in range(1, 9)]
    path = tmp_path / "data.csv"
    path.write_text("".join(["time,order,duration\n", *rows[:4], "\n", *rows[4:], f"{last},B,\n"]))

    def read(typed):
        (found,) = read_tables(path, typed_dates=typed)
        assert found.cells("time").dtype.is_temporal() == (typed and last == "2024-01-09 10:00")
        try:
            return found.timeline().time.tolist(), found.text("time").to_list(), found.line(8)
        except ForestepError as error:
            return str(error)

    expected = read(typed=False)
    monkeypatch.setattr("forestep.tables.containers.lines._PIECE_BYTES", 70)
    assert read(typed=True) == expected
