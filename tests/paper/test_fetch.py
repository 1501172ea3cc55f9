"""`fetch`, with the real ccxt client and an exchange on the loopback interface."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import forestep as fs
from forestep.time import stamp_text
from tests.paper.exchange import HOUR, Exchange

pytest.importorskip("ccxt")
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def exchange():
    with Exchange(300) as server:
        yield server


def hour(exchange, place):
    return stamp_text(
        np.datetime64(exchange.first + place * HOUR, "ms").astype("M8[m]")
    ) + " 00:00" * ((exchange.first + place * HOUR) % (24 * HOUR) == 0)


@pytest.fixture
def fetch(cli, exchange):
    def run(*more, symbols=("BTC/USDT",), out="btc.parquet"):
        own = ("-p", f"url={exchange.url}", "-p", "pause=0", "--out", out, "--json")
        return cli("fetch", "ccxt", *symbols, *own, *more)

    return run


def test_it_pages_through_failures_and_leaves_out_the_unfinished_candle(fetch, exchange):
    exchange.troubles = [None, 429, 500, "drop", None, "cut"]
    answer = fetch(
        "--start", hour(exchange, -50), symbols=("BTC/USDT", "ETH/USDT"), out="data"
    ).json
    assert [(row["added"], row["bars"]) for row in answer["symbols"]] == [(300, 300)] * 2
    assert not exchange.troubles
    saved = fs.read_bars("data")
    for symbol in ("BTC/USDT", "ETH/USDT"):
        truth = exchange.bars[symbol.replace("/", "")][:300]
        for name in ("open", "high", "low", "close", "volume"):
            assert np.array_equal(saved[symbol][name], truth[name])
        assert saved[symbol].timezone == "UTC"
        assert saved[symbol].time[0] == np.datetime64(exchange.first, "ms")


def test_it_asks_only_for_what_is_missing(fetch, exchange):
    exchange.outage = range(220, 225)
    assert fetch("--start", hour(exchange, 200)).json["symbols"][0]["added"] == 95
    exchange.behind -= 3
    exchange.asked.clear()
    assert fetch("--start", hour(exchange, 150)).json["symbols"][0]["added"] == 50 + 3
    assert [round((since - exchange.first) / HOUR) for since in exchange.asked] == [150, 299]
    written = Path("btc.parquet").stat().st_mtime_ns
    assert fetch().json["symbols"][0]["added"] == 0
    assert Path("btc.parquet").stat().st_mtime_ns == written

    rows = pl.read_parquet("btc.parquet")
    rows.filter(~pl.int_range(pl.len()).is_between(10, 19)).write_parquet("btc.parquet")
    assert fetch("--start", hour(exchange, 150)).json["symbols"][0]["added"] == 10
    assert pl.read_parquet("btc.parquet").equals(rows)


def test_empty_pages_do_not_end_the_history(fetch, exchange):
    exchange.windows_only = True
    assert fetch("--start", hour(exchange, -2_500)).json["symbols"][0]["bars"] == 300


def test_what_came_before_a_lasting_failure_is_kept(fetch, exchange):
    exchange.troubles = [None, 500, 500]
    failed = fetch("--start", hour(exchange, 0), "-p", "retries=1")
    assert (failed.status, len(pl.read_parquet("btc.parquet"))) == (2, exchange.page)
    assert "did not answer in 2 tries" in failed.err
    assert fetch("--end", hour(exchange, 199)).json["symbols"][0]["bars"] == 200


def test_mistakes_are_refused_and_lose_nothing(fetch, exchange):
    assert fetch("-p", "history=60").status == 0
    saved = Path("btc.parquet").read_bytes()
    Path("other.parquet").write_text("kept")
    for outcome, cause in [
        (fetch("-p", "timeframe=4h"), "fetched with timeframe=1h"),
        (fetch(symbols=["ETH/USDT"]), "holds BTC/USDT"),
        (fetch(symbols=["BTCUSDT"]), "Did you mean 'BTC/USDT'"),
        (fetch("-p", "exchange=binanse"), "Did you mean 'binance'"),
        (fetch(out="other.parquet"), "not a file of fetched bars"),
    ]:
        assert outcome.status == 2
        assert cause in outcome.err
    assert (Path("btc.parquet").read_bytes(), Path("other.parquet").read_text()) == (saved, "kept")


class Walk(fs.Feed):
    def read(self, symbol, start, end):
        self.asked = [*getattr(self, "asked", []), start]
        yield fs.sample_bars(30)


def test_a_file_of_format_1_is_continued(tmp_path):
    shutil.copy(FIXTURES / "fetched-1.parquet", tmp_path / "A.parquet")
    feed = Walk(sources=["A"])
    (fetched,) = fs.fetch(feed, tmp_path, start="2015-01-01")
    assert (fetched.added, fetched.bars) == (10, 30)
    assert feed.asked == [fs.sample_bars(30).time[19] + np.timedelta64(1, "us")]
