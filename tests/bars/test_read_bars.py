"""`read_bars` on small files in the layouts of vendors."""

import io
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import forestep as fs
from forestep import ForestepError, Plugin
from forestep.trading.data.readers import source_files

HEADER = "Date,Open,High,Low,Close,Volume\n"
ONE, TWO = "2024-01-12,10,12.5,9,11,1500\n", "2024-01-15,11,14,10.5,13,2000\n"
VALUES = [[10, 11], [12.5, 14], [9, 10.5], [11, 13], [1500, 2000]]


def values(bars):
    return [getattr(bars, name).tolist() for name in ("open", "high", "low", "close", "volume")]


def days(bars):
    return bars.local_time.astype("datetime64[D]").astype(str).tolist()


LAYOUTS = {
    "plain": HEADER + ONE + TWO,
    "newest first": HEADER + TWO + ONE,
    "no header": ONE + TWO,
    "MetaTrader 4": "2024.01.12,00:00,10,12.5,9,11,1500\n2024.01.15,00:00,11,14,10.5,13,2000\n",
    "MetaTrader 5": "<DATE>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\n"
    "2024.01.12\t10\t12.5\t9\t11\t1500\t0\n2024.01.15\t11\t14\t10.5\t13\t2000\t0\n",
    "HistData": "20240112 000000;10;12.5;9;11;1500\n20240115 000000;11;14;10.5;13;2000\n",
    "Forex Tester": "ACME,20240112,000000,10,12.5,9,11,1500\nACME,20240115,000000,11,14,10.5,13,2000\n",
    "Binance": "1705017600000,10,12.5,9,11,1500,1705103999999,7,7,7,7,0\n"
    "1705276800000,11,14,10.5,13,2000,1705363199999,7,7,7,7,0\n",
    "Coinbase": "1705276800,10.5,14,11,13,2000\n1705017600,9,12.5,10,11,1500\n",
    "Bitfinex": "1705017600000,10,11,12.5,9,1500\n1705276800000,11,13,14,10.5,2000\n",
    "Kraken": "1705017600,10,12.5,9,11,10.7,1500,3\n1705276800,11,14,10.5,13,12.2,2000,4\n",
    "Polygon": "v,vw,o,c,h,l,t,n\n1500,1,10,11,12.5,9,1705017600000,1\n2000,1,11,13,14,10.5,1705276800000,1\n",
    "CryptoDataDownload": "https://example.com\nunix,date,symbol,open,high,low,close,Volume ACM,Volume USD\n"
    "1705276800,2024-01-15 12-AM,ACME,11,14,10.5,13,2000,1\n1705017600,2024-01-12 12-AM,ACME,10,12.5,9,11,1500,1\n",
    "turnover first": "start,open,high,low,close,Volume USD,Volume ACM\n"
    "1705017600,10,12.5,9,11,16000,1500\n1705276800,11,14,10.5,13,25000,2000\n",
    "unnamed last column": (HEADER + ONE[:-1] + ",7\n" + TWO[:-1] + ",7\n").replace(",", "\t"),
    "Dukascopy": "Gmt time,Open,High,Low,Close,Volume\n"
    "12.01.2024 00:00:00.000,10,12.5,9,11,1500\n15.01.2024 00:00:00.000,11,14,10.5,13,2000\n",
    "Investing": '"Date","Price","Open","High","Low","Vol.","Change %"\n'
    '"01/15/2024","13","11","14","10.5","2K","1%"\n"01/12/2024","11","10","12.5","9","1.50K","2%"\n',
    "Investing in French": '"Date","Dernier","Ouv."," Plus Haut","Plus Bas","Vol."\n'
    '"15/01/2024","13","11","14","10,5","2K"\n"12/01/2024","11","10","12,5","9","1,50K"\n',
    "Nasdaq": "Date, Close/Last, Volume, Open, High, Low\n11:34, $9, 1, $9, $9, $9\n"
    "01/15/2024, $13, 2000, $11, $14, $10.5\n01/12/2024, $11, 1500, $10, $12.5, $9\n",
    "German": "Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke;Volumen\n"
    "12.01.24;10;12,5;9;11;1.500;16.500\n15.01.24;11;14;10,5;13;2.000;26.000\n",
    "Russian": "Дата;Откр.;Макс.;Мин.;Цена;Объём\n12.01.2024;10;12,5;9;11;1 500\n15.01.2024;11;14;10,5;13;2 000\n",
    "Japanese": "日付,始値,高値,安値,終値,出来高\n2024年1月12日,10,12.5,9,11,1500\n2024年1月15日,11,14,10.5,13,2000\n",
    "TongDaXin": "600000 示例银行 日线 前复权\r\n  日期\t 开盘\t 最高\t 最低\t 收盘\t 成交量\r\n"
    "2024/01/12,10,12.5,9,11,1500\r\n2024/01/15,11,14,10.5,13,2000\r\n数据来源:通达信\r\n".encode("gbk"),
    "yfinance": "Price,Open,High,Low,Close,Volume\nTicker,ACME,ACME,ACME,ACME,ACME\nDate,,,,,\n" + ONE + TWO,
    "units": HEADER + ",USD,USD,USD,USD,shares\n" + ONE + TWO,
    "quantmod": "Index,ACME.Open,ACME.High,ACME.Low,ACME.Close,ACME.Volume\n" + ONE + TWO,
    "Alpha Vantage": "date,1. open,2. high,3. low,4. close,5. volume\n" + ONE + TWO,
}  # fmt: skip


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(save, content):
    bars = fs.read_bars(save(content))
    assert (bars.symbol, days(bars), values(bars)) == ("ACME", ["2024-01-12", "2024-01-15"], VALUES)


def test_offsets_and_zones(save):
    rows = "2024-03-08 09:30:00-05:00,1,1,1,1,1\n2024-03-11 09:30:00-04:00,1,1,1,1,1\n"
    written = fs.read_bars(save(HEADER + rows))
    bare = rows.replace("-05:00", "").replace("-04:00", "")
    assert not fs.read_bars(save(HEADER + bare)).zoned
    for bars in (written, fs.read_bars(save(HEADER + bare), timezone="America/New_York")):
        assert bars.zoned
        assert [time.hour for time in bars.time.tolist()] == [14, 13]
        assert [time.hour for time in bars.local_time.tolist()] == [9, 9]


def wide_frame():
    one = pd.read_csv(io.StringIO(HEADER + ONE + TWO), index_col=0, parse_dates=True)
    return pd.concat(
        {"ACME": one, "7203": 2 * one[1:]}, axis=1, names=["Ticker", "Price"], sort=True
    )


@pytest.mark.parametrize("by_field", [False, True])
@pytest.mark.parametrize("form", ["frame", "csv", "xlsx", "flat", "stacked"])
def test_a_wide_table_gives_each_ticker(tmp_path, by_field, form):
    source = frame = wide_frame().swaplevel(axis=1).sort_index(axis=1) if by_field else wide_frame()
    if form == "csv":
        frame.to_csv(source := tmp_path / "wide.csv")
    elif form == "xlsx":
        frame.to_excel(source := tmp_path / "wide.xlsx")
    elif form == "flat":
        source = frame.set_axis(["_".join(name) for name in frame.columns], axis=1)
    elif form == "stacked":
        source = frame.stack("Ticker")
    universe = fs.read_bars(source)
    assert universe.keys() == {"ACME", "7203"}
    assert values(universe["ACME"]) == VALUES
    assert (days(universe["7203"]), universe["7203"].close.tolist()) == (["2024-01-15"], [26])


def test_a_long_table_gives_each_symbol(save):
    rows = f"NA,{TWO}'000001,{ONE}na,{ONE}NA,{TWO}"
    universe = fs.read_bars(save("Ticker," + HEADER + rows))
    assert {symbol: len(bars) for symbol, bars in universe.items()} == {"NA": 2, "000001": 1}
    assert values(universe["NA"]) == VALUES
    with pytest.raises(ForestepError, match="line 4: the high 1 is below"):
        fs.read_bars(save(f"Ticker,{HEADER}A,{ONE}B,{ONE}A,{TWO.replace('14', '1')}"))


def test_the_ticker_sum_is_no_total(save):
    rows = f"SUM,{ONE}SUM,{TWO}".replace("-", "")
    assert values(fs.read_bars(save("Ticker," + HEADER + rows))) == VALUES


def test_frames_are_not_changed_or_shared():
    frame = pd.read_csv(io.StringIO(HEADER + ONE + TWO), parse_dates=[0], dtype={"Close": float})
    bars = fs.read_bars(frame)
    frame.loc[0, "Close"] = 99
    assert (
        values(bars) == values(fs.read_bars(pl.read_csv((HEADER + ONE + TWO).encode()))) == VALUES
    )
    assert fs.read_bars({"A": frame[1:]})["A"].symbol == "A"


FEBRUARY = TWO.replace("-01-", "-02-")


@pytest.mark.parametrize(
    ("names", "symbols"),
    [
        (("DAT_ASCII_EURUSD_M1_202401.csv", "DAT_ASCII_EURUSD_M1_202402.csv"), ["EURUSD"]),
        (("BTC-USD-1d-2024-01.csv", "BTC-USD-1d-2024-02.csv"), ["BTC-USD"]),
        (("gold jan.csv", "gold feb.csv"), ["gold"]),
        (("ACME/2024-01.csv", "ACME/2024-02.csv"), ["ACME"]),
        (("2024-01/ACME.csv", "2024-02/ACME.csv"), ["ACME"]),
        (("A.csv", "MAR.csv"), ["A", "MAR"]),
        (("A_2024.csv", "B_2024.csv"), ["A", "B"]),
        (("2001.csv", "2002.csv"), ["2001", "2002"]),
        (("600000.SH.csv", "600001.SH.csv"), ["600000.SH", "600001.SH"]),
        (("A/data.csv", "B/data.csv"), ["A", "B"]),
        (("ACME_D1.csv", "ACME_H1.csv"), ["ACME_D1", "ACME_H1"]),
    ],
)
def test_files_join_only_if_their_names_differ_in_the_period(save, tmp_path, names, symbols):
    paths = [save(HEADER + rows, name) for name, rows in zip(names, (ONE, FEBRUARY), strict=True)]
    for source in (paths, tmp_path, tmp_path / "**" / "*.csv"):
        found = fs.read_bars(source)
        assert (list(found) if len(symbols) > 1 else [found.symbol]) == symbols
        assert len(symbols) > 1 or days(found) == ["2024-01-12", "2024-02-15"]


def test_folders_and_archives(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("B.csv", HEADER + ONE)
        archive.writestr("C.csv", HEADER + TWO)
    save(HEADER + ONE, "A.csv"), save("file,licence\nA.csv,MIT\n", "sources.csv"), save("x", "x.py")
    universe = fs.read_bars(tmp_path)
    assert list(universe) == ["A", "B", "C"]
    assert "sources.csv: it has no columns of prices" in universe["A"].notes[-1]
    save(HEADER + ONE.replace("12.5", "x"), "D.csv")
    with pytest.raises(ForestepError, match=r"D.csv, line 2: 'x'"):
        fs.read_bars(tmp_path)


@pytest.mark.parametrize(
    ("rows", "repair"),
    [
        (ONE + ONE + TWO, "dropped 1 exact duplicate(s)"),
        (ONE + "2024-01-13,null,null,null,null,null\n" + TWO, "dropped 1 with no close"),
        (ONE + "2024-01-13,0,0,0,0,0\n" + TWO, "zero as blank in 1; dropped 1 with no close"),
        (TWO + ONE + TWO, "sorted 1 that stood out of order; dropped 1 exact"),
    ],
)
def test_dirt_is_removed_and_reported_in_one_line(save, rows, repair):
    bars = fs.read_bars(save(HEADER + rows))
    assert values(bars) == VALUES
    assert repair in bars.notes[-1]


def test_a_partly_blank_bar_is_filled_from_its_own_prices(save):
    bars = fs.read_bars(save(HEADER + "2024-01-10,,12,,11,\n2024-01-11,0,12,9,10,5\n" + ONE))
    assert [column[:2] for column in values(bars)] == [
        [11, 10],
        [12, 12],
        [11, 9],
        [11, 10],
        [0, 5],
    ]


def test_prices_through_zero_are_real(save):
    bars = fs.read_bars(save(HEADER + ONE + "2024-01-13,10,10,-40,-37,1\n2024-01-14,-5,0,-5,0,1\n"))
    assert bars.close.tolist() == [11, -37, 0]
    assert "kept 2 with prices at or below zero" in bars.notes[-1]


def test_conflicting_duplicates_need_a_choice(save):
    path = save(HEADER + ONE + TWO + TWO.replace(",13,", ",12,"))
    with pytest.raises(
        ForestepError, match=r"line 4: the bar of 2024-01-15 .*line 3.*--duplicates"
    ):
        fs.read_bars(path)
    assert fs.read_bars(path, duplicates="first").close.tolist() == [11, 13]
    assert fs.read_bars(path, duplicates="last").close.tolist() == [11, 12]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ONE + "2024-01-15,11,9,14,13,1\n", "line 3: the high 9 is below the low 14"),
        (HEADER + ONE + TWO.replace("2000", "-1"), "line 3: the volume -1 is negative"),
        (HEADER + ONE + TWO[10:], "line 3: there are prices but no time"),
        (HEADER + "soon" + ONE[10:] + TWO, "line 2: 'soon' in column 'Date' is not a date"),
        (HEADER + ONE + TWO + TWO[:20], "line 4: the file is cut short"),
        (HEADER.replace("Open", "Start") + ONE, "no column for open.*--columns open=NAME"),
        (HEADER[5:] + ONE[11:], "no column for time"),
        (HEADER + "".join(f"2024-01-1{day},10,12,9,5,1\n" for day in range(5)), "line 2: the close 5 lies outside"),
        (HEADER + "".join(f"2024-01-10,10,12,9,10,{n}\n" for n in range(9)), "several symbols.*spreadsheet"),
        (HEADER + "2024-01-12,null,null,null,null,null\n" * 2, "no row of .* has a close"),
    ],
)  # fmt: skip
def test_bad_bars_are_refused(save, content, message):
    with pytest.raises(ForestepError, match=message):
        fs.read_bars(save(content))


def events(save, header, closes, extras, **options):
    rows = (
        f"2024-01-1{n},{c},{c},{c},{c},10,{e}\n"
        for n, (c, e) in enumerate(zip(closes, extras, strict=True))
    )
    return fs.read_bars(save(f"{HEADER[:-1]},{header}\n{''.join(rows)}"), **options)


def test_the_adjusted_close_scales_every_price(save):
    path = save(f"{HEADER[:-1]},Adj Close\n{ONE[:-1]},5.5\n{TWO[:-1]},13\n")
    bars = fs.read_bars(path)
    np.testing.assert_allclose(values(bars), np.multiply(VALUES, [[0.5, 1]] * 4 + [[1, 1]]))
    assert bars.adjusted
    assert "adjusted for dividends and splits" in bars.notes[-1]
    assert values(fs.read_bars(path, adjust=False)) == VALUES
    with pytest.raises(ForestepError, match=r"line 2: .*no positive factor.*--no-adjust"):
        events(save, "Adj Close", [1, 2], [-1, 2])


def test_no_event_counts_twice(save):
    extras = ["49,0,0", "50,1,0", "50,0,2"]
    header = "Adj Close,Dividends,Stock Splits"
    split_adjusted = events(save, header, [50, 50, 50], extras, adjust=False)
    assert not split_adjusted.adjusted
    assert (split_adjusted.dividend.tolist(), split_adjusted.split.tolist()) == (
        [0, 1, 0],
        [1, 1, 1],
    )
    assert events(save, header, [100, 100, 50], extras, adjust=False).split.tolist() == [1, 1, 2]
    assert events(save, header, [100, 100, 50], extras).volume.tolist() == [20, 20, 10]
    assert events(save, "Dividends,Stock Splits", [50, 50], ["1,0", "0,2"]).adjusted
    raw = events(save, "Dividends,Stock Splits", [100, 50], ["1,", "0,2:1"])
    assert (raw.adjusted, raw.split.tolist()) == (False, [1, 2])
    assert not events(save, "Dividend", [50, 49], [0, 1]).adjusted


def test_spreads_are_in_price_units(save):
    points = events(save, "<SPREAD>", [1.10409, 1.1041], [15, 0])
    np.testing.assert_allclose(points.spread, [0.00015, 0])
    assert events(save, "Spread", [100, 101], [0.5, ""]).spread.tolist() == [0.5, 0.5]
    header = "date,bidopen,bidclose,bidhigh,bidlow,askopen,askclose,askhigh,asklow\n"
    quotes = fs.read_bars(save(header + "2024-01-12,10,11,12,9,10.5,12,13,10\n"))
    assert (quotes.close.tolist(), quotes.spread.tolist()) == ([11], [0.5])


def test_closes_alone_make_flat_bars(save):
    bars = fs.read_bars(save("Date,Close\n2024-01-12,11\n"))
    assert values(bars) == [[11], [11], [11], [11], [0]]
    assert "closes only" in bars.notes[-1]


class Own(fs.Reader):
    def accepts(self, path):
        return path.suffix == ".own"

    def read(self, path):
        return pl.read_csv((HEADER + path.read_text()[::-1]).encode())


class Broken(fs.Reader):
    def accepts(self, path):
        raise RuntimeError("out of order")


def test_reader_plugins_have_the_first_say(save, tmp_path, install):
    install(Plugin("reader", "own", Own), Plugin("reader", "broken", Broken))
    (
        save(ONE[::-1], "A_2024_01.own"),
        save(FEBRUARY[::-1], "A_2024_02.own"),
        save(HEADER + ONE, "B.csv"),
    )
    universe = fs.read_bars(tmp_path)
    assert (values(universe["A"]), len(universe["B"])) == (VALUES, 1)
    assert "The reader broken raised RuntimeError: out of order" in universe["A"].notes[-1]
    assert values(fs.read_bars(save((ONE + TWO)[::-1]), reader="own")) == VALUES


def test_flags_reach_the_reader_and_notes_stay_brief(cli, save, tmp_path):
    for n in range(30):
        save(
            "Tag,A,B,C,D\n" + "01/02/2024,1,1,1,1\n" * (n + 1) + "02/02/2024,1,1,1,1\n", f"S{n}.csv"
        )
    flags = ("--columns", "open=A,high=B", "--columns", "low=4,close=d", "--date-format", "dmy")
    outcome = cli("backtest", "buy-and-hold", *flags, tmp_path)
    assert outcome.status == 0, outcome.err
    assert outcome.err.startswith("Read 60 bars of 30 symbols.\nTook 'A' as open")
    assert len(outcome.err.splitlines()) == 10


def test_source_files_are_those_that_would_be_read(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    paths = [tmp_path / "a" / "b" / name for name in ("X.csv", "Y.csv", "README.txt")]
    for path in paths:
        path.write_text(HEADER + ONE)
    assert source_files(tmp_path) == source_files(f"{tmp_path}/**/*.csv") == paths[:2]
    assert source_files([pl.DataFrame(), {"Z": paths[0]}]) == paths[:1]


def test_a_plugins_suffix_is_no_part_of_the_symbol(tmp_path):
    class Any(fs.Reader):
        def read(self, path):
            return pl.read_csv((HEADER + ONE + TWO).encode())

    assert fs.read_bars(tmp_path / "BRK.B.sqlite", reader=Any()).symbol == "BRK.B"


@pytest.mark.parametrize("count", [50, 30_000])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_plain_frame_reads_as_any_other_and_is_not_shared(count, zone):
    frame = fs.sample_bars(count, step="h").to_pandas().rename(columns=str.title)
    frame = frame.tz_localize("UTC").tz_convert(zone) if zone else frame
    frame.iloc[3, 3], frame.iloc[5, 4] = np.nan, np.nan
    closes = frame[["Open", "Close"]].set_axis(["AAA", "BBB"], axis=1)
    # Any option sends a frame through the general reader.
    expected = fs.read_bars(frame, decimal=".")
    found = [fs.read_bars(source) for source in (frame, frame.reset_index(), expected.to_polars())]
    wide = fs.read_bars(closes)["BBB"]
    frame.iloc[:, :] = closes.iloc[:, :] = 1.0
    for bars in found:
        assert bars.timezone == zone
        for name, array in expected.arrays().items():
            assert np.array_equal(getattr(bars, name), array)
    assert (found[0].notes, wide.close.tolist()) == (expected.notes, expected.close.tolist())
    assert expected.close[0] != 1
    frame.iloc[7, 4] = np.inf
    with pytest.raises(ForestepError, match="row 8: the volume is not a finite number"):
        fs.read_bars(frame)


def test_many_files_read_together_as_each_does_alone(save, tmp_path):
    bodies = [ONE + TWO, TWO + ONE + ONE, ONE + TWO[:-1], TWO.replace("2000", ""), ONE, "\n" + ONE]
    for count in (5, 6):
        paths = [save(HEADER + body, f"S{n}.csv") for n, body in enumerate(bodies[:count])]
        for path, bars in zip(paths, fs.read_bars(tmp_path).values(), strict=True):
            alone = fs.read_bars(path)
            assert (values(bars), days(bars), bars.notes) == (
                values(alone),
                days(alone),
                alone.notes,
            )
    for wrong, message in (("x", "'x'"), ("8", "the high 8 is below")):
        save(HEADER + ONE + TWO.replace("14", wrong), "S5.csv")
        with pytest.raises(ForestepError, match=f"S5.csv, line 3: {message}"):
            fs.read_bars(tmp_path)


@pytest.mark.parametrize(
    ("header", "cause"),
    [("Close time,Close", "stamped at the ends"), ("Time,Adj Close", "adjusted")],
)
def test_files_of_one_symbol_that_mean_different_things_are_not_joined(tmp_path, header, cause):
    for year, names in ((2023, "Time,Close"), (2024, header)):
        rows = "".join(f"{year}-01-02 1{hour}:00,5\n" for hour in range(3))
        (tmp_path / f"A_{year}.csv").write_text(f"{names}\n{rows}")
    with pytest.raises(fs.ForestepError, match=cause):
        fs.read_bars(tmp_path)
