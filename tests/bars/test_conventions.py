"""Vendors' conventions, JSON, ticks and extra columns. The files in `vendor_files` are made up."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forestep as fs
from tests.bars.test_bar_times import bars_at, texts
from tests.bars.test_read_bars import HEADER, ONE, TWO, VALUES, days, events, values

FILES = Path(__file__).parent / "vendor_files"


def read(name, **options):
    return fs.read_bars(FILES / name, **options)


def held(bars):
    return fs.backtest("buy-and-hold", bars).stats["total_return"]


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("jquants.csv", "close", [202, 200, 202, 200]),
        ("jquants.csv", "raw_close", [1010, 1000, 202, 200]),
        ("mt5_coarse_tick.csv", "spread", [0.03, 0.03]),
        ("tushare_lots.csv", "volume", [300_000, 400_000]),
        ("databento_raw.csv", "open", [5100.25, 5101]),
        ("tradestation_up_down.csv", "volume", [190, 507]),
        ("candles.json", "close", [10.2, 10.4]),
        ("candles_objects.json", "open", [10.1]),
        ("one_price.csv", "close", [5100.5, 5110.25, 5105]),
        ("ib_minus_one.csv", "volume", [0, 0]),
        ("half_hour_offset.parquet", "close", [1, 2]),
        ("baostock_5m.csv", "volume", [900, 800]),
        ("crsp.csv", "close", [10.2, 10.3, 10.4]),
        ("wind.csv", "volume", [90_000, 80_000]),
        ("refinitiv.csv", "close", [10.2, 10.4]),
        ("nse_udiff.csv", "close", [10.2, 10.4]),
    ],
)
def test_a_vendors_convention_is_understood(name, field, expected):
    np.testing.assert_allclose(read(name)[field], expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "row", "stamp"),
    [
        ("excel_1904.xlsx", 0, "2024-01-02T09:30"),
        ("excel_filled_hours.xlsx", -1, "2024-07-28T07:00"),
        ("half_hour_offset.parquet", 0, "2024-01-02T09:15"),
        ("baostock_5m.csv", 1, "2024-05-06T09:40"),
    ],
)
def test_a_vendors_stamps_are_understood(name, row, stamp):
    assert read(name).local_time[row] == np.datetime64(stamp)


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("name", ["reverse_split.csv", "event_rows.csv"])
def test_a_listed_event_is_no_gain_or_loss(name, adjust):
    assert held(read(name, adjust=adjust)) == pytest.approx(0, abs=1e-9)


def test_a_dividend_before_a_split_is_paid_on_the_old_shares(save):
    rows = "2024-01-08,100,100,100,100,9,0,1\n2024-01-09,,,,,,2,\n2024-01-10,49,49,49,49,9,0,2\n"
    bars = fs.read_bars(save(f"{HEADER[:-1]},dividend,split\n{rows}"))
    assert (bars.dividend.tolist(), bars.split.tolist()) == ([0, 1], [1, 2])


@pytest.mark.parametrize(
    ("header", "closes", "factors"),
    [
        ("Adjustment Factor", [100, 100, 20, 20], [1, 1, 0.2, 1]),
        ("Adjustment Factor", [100, 100, 100, 20], [1, 1, 1, 0.2]),
        ("adj_factor", [100, 100, 100, 20], [1, 1, 1, 5]),
        ("adj_factor", [100, 20, 20, 20], [0.2, 1, 1, 1]),
        ("adj_factor", [100, 100, 20, 20], [3, 3, 15, 15]),
        ("adj_factor", [20, 20, 20, 20], [3, 3, 15, 15]),
        ("CFACPR", [100, 100, 20, 20], [5, 5, 1, 1]),
    ],
)
def test_the_prices_show_what_a_factor_means(save, header, closes, factors):
    np.testing.assert_allclose(events(save, header, closes, factors).close, 20)


def test_the_traded_close_is_kept_beside_the_adjusted_one(save):
    # This vendor's plain close is adjusted for the split already.
    bars = events(save, "Adj Close,Stock Splits", [50, 50, 50], ["49,0", "50,0", "50,2"])
    assert (bars.close.tolist(), bars.raw_close.tolist()) == ([49, 50, 50], [100, 100, 50])
    again = fs.read_bars(bars.to_pandas())
    assert (again.raw_close.tolist(), again.split) == ([100, 100, 50], None)


def test_night_bars_keep_the_files_order():
    bars = read("night_session.txt")
    assert np.array_equal(bars.open[1:], bars.close[:-1])
    assert texts(bars.time[[0, 2, 6]]) == ["12-30 22:00", "01-02 10:00", "01-02 22:00"]
    assert set(bars.resample("1d").volume) == {600}


def test_instruments_that_share_a_symbol_are_told_apart():
    assert list(read("letter_case.csv")) == ["AAA", "ABPC", "ABpC"]
    closes = {symbol: bars.close[0] for symbol, bars in read("bhavcopy.csv").items()}
    assert closes == {"AAA:EQ": 2520, "AAA:N2": 30.1, "BBB:EQ": 50.5}
    assert read("nse_udiff.csv").symbol == "AAA"


def test_resampling_follows_the_trading_day():
    assert [len(read("sunday_open.csv", resample=period)) for period in ("1w", "1d")] == [2, 10]
    assert texts(read("from_0915.csv", resample="20m").time)[1] == "01-02 09:35"


@pytest.mark.parametrize("name", ["ticks.csv", "trades.csv"])
def test_trades_make_bars(name):
    for bars in (read(name, resample="1m"), read(name).resample("1m")):
        assert values(bars) == [[10.1, 10.2], [10.3, 10.2], [10, 10.2], [10, 10.2], [8, 4]]
    assert read(name).close.tolist() == [10.1, 10.3, 10, 10.2]


def test_trades_that_are_newest_first_make_the_same_bars(save):
    header, *rows = (FILES / "trades.csv").read_text().splitlines(keepends=True)
    bars = fs.read_bars(save("".join([header, *rows[::-1]])), resample="1m")
    assert values(bars) == values(read("trades.csv", resample="1m"))


def test_quotes_make_bars_with_a_spread(save, cli):
    bars = read("quotes.csv", resample="1m")
    assert (bars.open.tolist(), bars.close.tolist()) == ([1.0701, 1.0702], [1.0704, 1.0702])
    np.testing.assert_allclose(bars.spread, 0.0002)
    rows = ("00.1\t\t1.2", "00.5\t1.1\t", "01.5\t\t1.4")
    one_sided = "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\n" + "".join(
        f"2024.05.06\t10:00:{r}\t\n" for r in rows
    )
    np.testing.assert_allclose(fs.read_bars(save(one_sided)).spread, [0.1, 0.3])
    assert cli("backtest", "buy-and-hold", FILES / "quotes.csv", "--resample", "1m").status == 0


@pytest.mark.parametrize(
    ("row", "volume"),
    [
        ("35000000{n},{price},0.5,7.1,171500220{n}100,True,True", 1.5),
        ("171500220{n},{price},0.5", 1.5),
        ("20240506 13300{n}100,{price},{price}1,0", 0),
        ("EUR/USD,20240506 13:30:0{n}.100,{price},{price}1", 0),
    ],
)
def test_ticks_without_a_header(save, row, volume):
    rows = (row.format(n=n, price=price) + "\n" for n, price in enumerate(("10.1", "10.3", "10.2")))
    bars = fs.read_bars(save("".join(rows)), resample="1m")
    assert (texts(bars.time), values(bars)) == (
        ["05-06 13:30"],
        [[10.1], [10.3], [10.1], [10.2], [volume]],
    )


def test_ticks_equal_pandas_bars():
    random = np.random.default_rng(0)
    time = np.datetime64("2024-05-06") + np.cumsum(random.integers(0, 9, 5_000) ** 3).astype(
        "m8[s]"
    )
    price, size = 100 + np.cumsum(random.normal(0, 0.01, 5_000)), random.integers(1, 9, 5_000)
    frame = pd.DataFrame({"price": price, "size": size}, time)
    expected = (
        frame["price"]
        .resample("5min")
        .ohlc()
        .assign(v=frame["size"].resample("5min").sum())
        .dropna()
    )
    for source in (frame, frame.assign(size=size.cumsum())):
        bars = fs.read_bars(source, resample="5m")
        assert np.array_equal(bars.time, expected.index)
        assert np.array_equal(np.transpose(values(bars))[1:], expected[1:])


def test_the_prices_of_several_symbols_are_never_merged_as_ticks(save):
    rows = (f"2024-05-06 10:00:{n:02},{'AB'[n % 2]},{10 + 90 * (n % 2)}\n" for n in range(30))
    with pytest.raises(fs.ForestepError, match="--columns symbol=NAME"):
        fs.read_bars(save("time,coin,price\n" + "".join(rows)), resample="1m")


NAMES, STAMPS = ["open", "high", "low", "close", "volume"], [1705017600, 1705276800]
ROWS = [[stamp, *row] for stamp, row in zip(STAMPS, np.transpose(VALUES).tolist(), strict=True)]
OBJECTS = [dict(zip("tohlcv", row, strict=True)) for row in ROWS]
FRAME = pd.DataFrame(np.transpose(VALUES), pd.to_datetime(STAMPS, unit="s"), NAMES)
DOCUMENTS = {
    "lists of text": {"error": [], "result": {"ACME": [list(map(str, r)) for r in ROWS], "last": 1}},
    "objects": {"status": "OK", "results": OBJECTS},
    "nested prices": {"candles": [{"time": o["t"], "volume": o["v"], "mid": {k: o[k] for k in "ohlc"}} for o in OBJECTS]},
    "columns": {"s": "ok", "t": STAMPS, **dict(zip("ohlcv", VALUES, strict=True))},
    "deep columns": {"chart": {"result": [{"meta": {"ranges": ["1d"]}, "timestamp": STAMPS, "indicators": {"quote": [dict(zip(NAMES, VALUES, strict=True))]}}]}},
    "by date": {"Meta": {"a": "b"}, "Series": {day: dict(zip(NAMES, row[1:], strict=True)) for day, row in zip(("2024-01-12", "2024-01-15"), ROWS, strict=True)}},
    "lines": "\n".join(map(json.dumps, OBJECTS)),
    **{form: FRAME.to_json(orient=form, date_format="iso") for form in ("columns", "split", "index", "table")},
}  # fmt: skip


@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_json(save, document):
    text = document if isinstance(document, str) else json.dumps(document)
    bars = fs.read_bars(save(gzip.compress(text.encode()), "ACME.json.gz"))
    assert (bars.symbol, days(bars), values(bars)) == ("ACME", ["2024-01-12", "2024-01-15"], VALUES)
    with pytest.raises(fs.ForestepError, match=r"line \d: the JSON is damaged"):
        fs.read_bars(save(text[:-3]))


def test_json_of_several_symbols_and_json_beside_tables(save, tmp_path):
    for rows in (OBJECTS, ROWS):
        found = fs.read_bars(save(json.dumps({"bars": {"A": rows, "B": rows[:1]}}), "both.json"))
        assert (values(found["A"]), len(found["B"])) == (VALUES, 1)
    save(HEADER + ONE)
    assert fs.read_bars(tmp_path).symbol == "ACME"


def test_a_date_and_one_value_are_no_bars_beside_real_ones(save, tmp_path, cli):
    save("DATE,RATE\n2024-01-12,5\n", "rates.csv")
    assert fs.read_bars(tmp_path).symbol == "rates"
    assert (
        cli("inspect", tmp_path / "rates.csv")
        .out.splitlines()[0]
        .split(": ")[1]
        .startswith("series")
    )
    save(HEADER + ONE)
    assert "Left out" in fs.read_bars(tmp_path).notes[-1]


def test_a_column_of_closes_for_each_ticker(save):
    header = "Date,AAPL,C,T,BRK-B,MSFT,KO\n"
    found = fs.read_bars(save(header + "2024-01-12,1,2,,4,5,6\n2024-01-15,1,2,3,4,5,6\n"))
    assert (list(found), len(found["T"]), found["C"].close[0]) == (
        header.strip().split(",")[1:],
        1,
        2,
    )
    assert list(fs.read_bars(save("Date,C,T,KO\n2024-01-12,50,20,60\n"))) == ["C", "T", "KO"]
    assert fs.read_bars(save("DATE,O,H,L,C,PE\n2024-01-12,10,11,9,10,14\n"))["PE"][0] == 14
    with pytest.raises(fs.ForestepError, match="no column for close"):
        fs.read_bars(save("Date,PO,PH,PL,PC\n2024-01-12,10,11,9.5,10\n"))


@pytest.mark.parametrize("short", ["0s", "1ms"])
def test_bars_stamped_at_their_ends_equal_those_stamped_at_their_starts(short):
    frame = fs.sample_bars(100, step="h").to_pandas()
    late = frame.set_axis(frame.index + pd.Timedelta("1h") - pd.Timedelta(short))
    for bars in (fs.read_bars(late, stamp="end"), fs.read_bars(late.rename_axis("Close time"))):
        for name, array in fs.read_bars(frame).arrays().items():
            assert np.array_equal(getattr(bars, name), array)


def test_a_day_stamped_at_its_close_keeps_its_date():
    frame = fs.sample_bars(10).to_pandas()
    for late in (frame, frame.set_axis(frame.index + pd.Timedelta("16h"))):
        bars = fs.read_bars(late, stamp="end", session="09:30-16:00")
        assert np.array_equal(bars.time, frame.index)
        assert texts([bars.start[2], bars.end[2]]) == ["01-05 09:30", "01-05 16:00"]


def test_other_columns_stay_on_the_bars(save):
    header = f"Ticker,{HEADER[:-1]},P/E,Sector,Rush,Bad,Currency\n"
    rows = f"A,{TWO[:-1]},,Tech,true,1,jpy\nB,{ONE[:-1]},7,Oil,,2,GBp\nA,{ONE[:-1]},12.5,,False,#REF!,JPY\n"
    found = fs.read_bars(save(header + rows))
    assert list(found["A"].columns) == ["P/E", "Sector", "Rush"]
    np.testing.assert_array_equal(found["A"]["P/E"], [12.5, np.nan])
    assert (found["A"]["sector"].tolist(), found["A"]["rush"].tolist()) == ([None, "Tech"], [0, 1])
    assert "Left out a column" in " ".join(found["A"].notes)
    assert (found["A"].currency, found["B"].currency) == ("JPY", "GBX")
    with pytest.raises(fs.ForestepError, match="are in JPY and USD"):
        fs.read_bars(save(header + rows.replace("jpy", "USD")))


def test_closes_between_two_other_columns_may_be_bars_under_unknown_names(save):
    path = save("Date,Close,upper,middle,lower\n2024-01-12,10,11,10,9\n")
    with pytest.raises(fs.ForestepError, match=r"no column for open.*high=none"):
        fs.read_bars(path)
    assert fs.read_bars(path, columns={"high": "none"})["upper"][0] == 11


def test_rounding_noise_adds_no_decimals_to_a_point(save):
    assert events(save, "<SPREAD>", ["1.1041000000000001", "1.10409"], [15, 15]).spread[
        0
    ] == pytest.approx(0.00015)


def test_a_long_frame_keeps_its_zone_and_categories():
    parts = {name: fs.sample_bars(600).to_pandas().assign(sector=name * 2) for name in "BA"}
    frame = (
        pd.concat(parts, names=["symbol"])
        .tz_localize("Asia/Tokyo", level="time")
        .sort_index(level="time")
    )
    for source in (frame, fs.read_bars(frame)["B"].to_polars()):
        bars = fs.read_bars(source)
        bars = bars["B"] if isinstance(bars, dict) else bars
        assert (bars.timezone, set(bars["sector"]), len(bars)) == ("Asia/Tokyo", {"BB"}, 600)


def test_a_half_written_line_can_be_left_out(save):
    assert len(fs.read_bars(save(HEADER + ONE + TWO[:-3]), whole_lines=True)) == 1


def test_outside_data_and_members_on_the_command_line(cli, save):
    paths = [save(HEADER + ONE + TWO, f"{name}.csv") for name in "AB"]
    eps = save("day,who,eps\n12/01/2024,A,1\n", "eps.txt")
    members = save("symbol,start\nA,2024-01-01\n", "members.txt")
    data = f"eps={eps},lag=1d,date-format=dmy,symbol=who"
    outcome = cli("backtest", "buy-and-hold", *paths, "--data", data, "--members", members)
    assert outcome.status == 0, outcome.err
    assert "There is no eps for B." in outcome.err
    assert "never held: B." in outcome.err
    assert "Did you mean 'lag'" in cli("backtest", "buy-and-hold", "--data", f"e={eps},lags=1d").err


def test_a_zoned_file_needs_no_zone_database_of_the_system(tmp_path):
    time = pd.date_range("2024-01-02", periods=3, tz="Asia/Tokyo")
    bars_at(time).to_polars().write_parquet(tmp_path / "A.parquet")
    code = "import forestep as fs; print(fs.backtest('buy-and-hold', fs.read_bars('A.parquet')).fills['time'][0])"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONTZPATH": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == "2024-01-03 00:00:00+09:00\n"


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [(900, 400, True), (900, 1_500, True), (0, 0, True), (900, 9_000, False)],
)
def test_a_doubled_price_may_be_a_reverse_split_unless_the_volume_shows_a_takeover(
    before, after, refused
):
    prices = dict.fromkeys(("open", "high", "low", "close"), (10, 10, 10, 20.2, 20.2))
    bars = fs.Bars(time=fs.sample_bars(5).time, volume=[before] * 3 + [after] * 2, **prices)
    if refused:
        with pytest.raises(fs.ForestepError, match="1-for-2 split"):
            fs.backtest("buy-and-hold", bars)
    else:
        assert fs.backtest("buy-and-hold", bars).stats["total_return"] == pytest.approx(1.02)
