"""`forestep paper`: the journal, the rules for what a feed sends, and the notifiers."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from benchmarks.paper.checks import survives_kills
from forestep.trading.feeds.file_feed import FileFeed
from forestep.trading.feeds.timetable import utc_now
from tests.paper.exchange import Exchange

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = fs.sample_bars(160).to_polars().with_columns(pl.col("time").dt.date())
OTHER = fs.sample_bars(160, seed=1).to_polars().with_columns(pl.col("time").dt.date())
PRICES = pl.col("open", "high", "low", "close")
CROSS = ("sma-cross", "-p", "fast=2", "-p", "slow=5")


def save(rows, name="A"):
    path = Path(f"{name}.csv")
    before = path.stat().st_mtime_ns if path.exists() else 0
    rows.write_csv(path)
    # A quick test may write twice within one tick of the file system's clock.
    os.utime(path, ns=(0, max(path.stat().st_mtime_ns, before + 1)))


@pytest.fixture
def trader(cli):
    """Opens the journal of the test's folder."""

    def open_it(strategy="buy-and-hold", names="A", **options):
        feed = FileFeed(sources=[f"{name}.csv" for name in names])
        return fs.PaperTrader(strategy, feed, "run.journal", **options)

    return open_it


def odd(events):
    return [event.kind for event in events if event.kind not in ("started", "fill", "orders")]


@pytest.mark.parametrize("start", [(), ("--start", "2015-02-02")], ids=["new bars", "from a start"])
def test_runs_on_a_growing_file_add_up_to_the_backtest(cli, start):
    flags = ("A.csv", "--commission", "0.001", "--benchmark", "A.csv", "--json")
    for count in (60, 60, 61, 100, 160):
        save(ROWS[:count])
        answer = cli(
            "paper", *CROSS, *flags, *start, "--journal", "j", "--once", "--export", "paper"
        ).json
    start = start or ("--start", ROWS["time"][60])
    assert answer == cli("backtest", *CROSS, *flags, *start, "--export", "backtest").json
    assert answer["trades"] > 5
    for path in Path("backtest").iterdir():
        assert path.read_text() == Path("paper", path.name).read_text()


def test_the_terminal_and_the_report_show_the_account(cli):
    run = (
        "paper",
        "breakout",
        "A.csv",
        "-p",
        "period=2",
        "--journal",
        "j",
        "--once",
        "--report",
        "r.html",
    )
    save(ROWS[:100])
    assert "No bar has been traded yet" in cli(*run).out
    save(ROWS[:120])
    shown = cli(*run).out
    assert all(word in shown for word in ("Bought", "Final equity", "Entry price", "sell stop"))
    page = Path("r.html").read_text(encoding="utf-8")
    assert all(
        f"<h2>{title}</h2>" in page for title in ("Open positions", "Next orders", "Latest fills")
    )


def test_following_ends_well_at_ctrl_c(cli, monkeypatch):
    counts = [102, 101]

    def grow(seconds):
        if not counts:
            raise KeyboardInterrupt
        save(ROWS[: counts.pop()])

    monkeypatch.setattr("forestep.trading.paper.trader.time.sleep", grow)
    save(ROWS[:100])
    outcome = cli("paper", "buy-and-hold", "A.csv", "--journal", "j", "--export", "out")
    assert (outcome.status, outcome.out.count("Equity "), outcome.out.count("Bought")) == (0, 3, 1)
    assert len(pl.read_csv("out/equity.csv")) == 2


def test_half_a_line_waits(trader):
    text = ROWS[:52].write_csv()
    Path("A.csv").write_text(text[:-4])
    with trader() as paper:
        paper.poll()
        assert len(paper.session.bars["A"]) == 51
        assert "half written" in paper.remarks()[0]
        Path("A.csv").write_text(text)
        paper.poll()
        assert paper.session.bars["A"].volume[-1] == ROWS["volume"][51]


@pytest.mark.parametrize("zone", ["UTC", None])
def test_a_bar_that_is_still_forming_waits(trader, zone):
    days = utc_now().astype("M8[us]") - np.arange(30)[::-1] * np.timedelta64(1, "D")
    times = pl.Series(days - np.timedelta64(12, "h")).dt.truncate("1h").dt.replace_time_zone(zone)
    save(ROWS[:30].with_columns(time=times))
    with trader() as paper:
        paper.poll()
        assert len(paper.session.bars["A"]) == 29
        assert "still be forming" in paper.remarks()[0]


def test_a_merged_bar_waits_until_it_is_whole(cli):
    rows, feed = (
        fs.sample_bars(180, step="m").to_polars(),
        FileFeed(sources=["A.csv"], reading={"resample": "1h"}),
    )
    for count, closed in ((179, 2), (180, 3)):
        save(rows[:count])
        assert [len(next(feed.read(symbol, None, None))) for symbol in feed.symbols()] == [closed]


def test_a_revised_bar_is_reported_once_and_rewrites_nothing(trader):
    save(ROWS[:60])
    with trader(start="2015-02-02") as paper:
        paper.poll()
        fills = paper.result.fills
    revised = ROWS.with_columns(
        pl.when(pl.int_range(160) == 23).then(PRICES * 1.1).otherwise(PRICES)
    )
    for count, kinds in ((61, ["revised_bar"]), (62, [])):
        save(revised[:count])
        with trader() as paper:
            assert odd(paper.poll()) == kinds
            assert paper.result.fills.equals(fills)
    assert fills["price"][0] == ROWS["open"][23]


@pytest.mark.parametrize("adjusted", [False, True])
def test_a_history_that_is_rescaled_after_a_split_is_no_crash(trader, adjusted):
    def vendor(rows, factor):
        rows = rows.with_columns(PRICES / factor, pl.col("volume") * factor)
        return rows.with_columns(adj_close=pl.col("close") * 0.9) if adjusted else rows

    kinds = []
    for count, factor in ((50, 1), (60, 1), (60, 4), (70, 4), (80, 4), (90, 8)):
        save(vendor(ROWS[:count], factor))
        with trader() as paper:
            kinds += [kind for kind in odd(paper.poll()) if kind != "silent_feed"]
            equity = paper.result.equity
    assert kinds == ["readjusted"] * 2
    assert equity[-1] == approx(100_000 * ROWS["close"][89] / ROWS["open"][51])


def test_a_late_symbol_is_awaited_and_then_left_behind(trader):
    def poll(a, b, **options):
        save(ROWS[:a])
        save(OTHER[:b], "B")
        with trader(names="AB", **options) as paper:
            kinds = odd(paper.poll())
            return kinds, [len(bars) for bars in paper.session.bars.values()]

    assert poll(51, 50, wait=1e6) == ([], [50, 50])
    assert poll(53, 51, wait=1e6) == ([], [51, 51])
    assert poll(53, 51, wait=0) == (["late_symbol"], [53, 51])
    assert poll(54, 51, wait=1e6) == ([], [54, 51])
    assert poll(55, 55, wait=1e6) == (["late_bar", "gap"], [55, 52])
    assert poll(56, 56, wait=1e6) == ([], [56, 53])


def test_a_delisted_symbol_is_settled_as_in_a_backtest(trader):
    for count in (50, 90, 100):
        save(ROWS[:count])
        save(OTHER[: min(count, 70)], "B")
        with trader(names="AB", delisted=["B"] * (count == 90)) as paper:
            paper.poll()
            fills = paper.result.fills
    expected = fs.backtest("buy-and-hold", fs.read_bars(["A.csv", "B.csv"]), start=ROWS["time"][50])
    assert fills.equals(expected.fills)
    assert fills["reason"][-1] == "delisted"


def test_a_gap_silence_a_broken_file_and_a_new_symbol_are_reported(trader):
    save(ROWS[:50])
    with trader(wait=0) as paper:
        paper.poll()
        save(ROWS[:60])
        assert odd(paper.poll()) == []  # Weekends are no gaps.
        assert [odd(paper.poll()), odd(paper.poll())] == [["silent_feed"], []]
        Path("A.csv").write_text("")
        assert [odd(paper.poll(once=False)), odd(paper.poll(once=False))] == [["feed_error"], []]
        save(pl.concat([ROWS[:60], ROWS[63:70]]))
        (gap,) = paper.poll()
        assert (gap.kind, gap.details) == ("gap", {"missing": 3})
    save(OTHER, "B")
    with trader(names="AB") as paper:
        assert "new_symbol" in odd(paper.poll())


STRATEGY = """
import numpy as np
import forestep as fs

class Mine(fs.Strategy):
    def rules(self, bars):
        up = {}
        return fs.Rules(enter=up, exit=~up)
"""


def test_a_look_ahead_is_reported_and_the_run_can_go_on(cli):
    Path("mine.py").write_text(STRATEGY.format("bars.close > bars.close.mean()"))
    outcomes = []
    for count in (50, 90, 120):
        save(ROWS[:count])
        outcomes.append(cli("paper", "mine.py:Mine", "A.csv", "--journal", "j", "--once", "--json"))
    assert ["Look-ahead in Mine" in outcome.err for outcome in outcomes] == [False, True, True]
    assert outcomes[-1].json["guard"] == "unchecked"


def test_it_goes_on_only_with_the_same_code_and_settings(cli):
    def run(*more, code="bars.close > bars.open"):
        Path("mine.py").write_text(STRATEGY.format(code))
        return cli("paper", "mine.py:Mine", "A.csv", "--journal", "j", "--once", *more)

    for count in (50, 60):
        save(ROWS[:count])
        assert run().status == 0
    saved = Path("j").read_bytes()
    for outcome, cause in [
        (run("--commission", "0.001"), "commission was its default, and is now 0.001"),
        (run(code="bars.close < bars.open"), "code, or data that it holds, has changed"),
        (run("--deposit", "2015-03-20=100"), "traded past 2015-03-20"),
        (cli("paper", "sma-cross", "A.csv", "--journal", "j", "--once"), "the strategy was Mine"),
    ]:
        assert outcome.status == 2
        assert cause in outcome.err
    assert Path("j").read_bytes() == saved
    assert (
        run(
            "--cash", "1e5", "--deposit", "2016-01-04=100", code="bars.close > bars.open  # Up"
        ).status
        == 0
    )


def test_a_strategy_that_would_trade_differently_is_refused(trader, monkeypatch):
    class Moody(fs.Strategy):
        def on_bar(self, ctx):
            ctx.target(qty=float(Path("size").read_text()))

    save(ROWS[:50])
    Path("size").write_text("1")
    with trader(Moody, start="2015-03-02", guard=False) as paper:
        paper.poll()
    Path("size").write_text("2")
    with pytest.raises(fs.ForestepError, match="trades differently, from 2015-03-03"):
        trader(Moody, start="2015-03-02", guard=False)


def test_a_second_process_and_a_file_that_is_no_journal_are_refused(trader, cli):
    save(ROWS)
    run = ("paper", "buy-and-hold", "A.csv", "--once", "--journal")
    with trader():
        assert "in use by another process" in cli(*run, "run.journal").err
    assert cli(*run, "run.journal").status == 0
    Path("notes").write_text("kept" * 100)
    assert "as a journal" in cli(*run, "notes").err
    assert "also an input" in cli(*run, "A.csv").err
    with closing(sqlite3.connect("run.journal")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer forestep" in cli(*run, "run.journal").err
    assert Path("notes").read_text() == "kept" * 100


@pytest.mark.parametrize("version", [1, 2])
def test_a_journal_of_each_format_goes_on(cli, version):
    shutil.copy(FIXTURES / f"journal-{version}.sqlite", "j")
    save(ROWS[:100])
    Path("R.csv").write_text("date,rate\n2014-12-01,0.02\n2015-03-02,0.04\n")
    flags = ("A.csv", "--timezone", "America/New_York", "--commission", "0.001", "--json")
    flags += ("--cash-rate", "R.csv") * (version > 1)
    answer = cli("paper", *CROSS, *flags, "--journal", "j", "--once").json
    expected = cli("backtest", *CROSS, *flags, "--start", ROWS["time"][40]).json
    assert answer["final_equity"] == approx(expected["final_equity"])
    assert answer["trades"] == expected["trades"] > 3


def test_a_notifier_that_fails_stops_nothing_and_misses_nothing(trader):
    class Flaky(fs.Notifier):
        def notify(self, event):
            if len(heard) == limit:
                raise ConnectionError("no network")
            heard.append(event.number)

    heard = []
    for count, limit in ((50, 1), (60, 1), (70, None)):
        save(ROWS[:count])
        with trader(notifiers=[Flaky()]) as paper:
            paper.poll()
            assert any("no network" in line for line in paper.remarks()) == (count == 60), limit
            events = paper.events()
    assert heard == [event.number for event in events]


def test_json_lines_are_neither_doubled_nor_left_half_written(cli):
    events = [fs.Event("fill", "2024-01-02", "Bought.", number=n, run="a") for n in (1, 2)]

    def notify(event):
        fs.registry.create("notifier", "json-lines", path="log").notify(event)

    notify(events[0])
    with Path("log").open("a") as file:
        file.write('{"run": "a", "numb')
    for event in events:
        notify(event)
    assert [json.loads(line)["number"] for line in Path("log").read_text().splitlines()] == [1, 2]
    Path("log").write_text("mine")
    with pytest.raises(fs.ForestepError, match="something else"):
        notify(events[0])


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_kills_lose_and_double_nothing(tmp_path):
    assert survives_kills(tmp_path, ROWS.write_csv().encode(), list(CROSS), 4)["fills"] > 10


def test_the_real_ccxt_client_paper_trades(cli):
    pytest.importorskip("ccxt")
    with Exchange(100, behind=40) as exchange:
        feed = f"ccxt,url={exchange.url},pause=0"
        for behind, troubles in ((40, []), (20, [429, "drop"]), (1, [500])):
            exchange.behind, exchange.troubles = behind, troubles
            answer = cli(
                "paper", *CROSS, "BTC/USDT", "--feed", feed, "--journal", "j", "--once", "--json"
            ).json
    bars = exchange.bars["BTCUSDT"][:139]
    expected = fs.backtest(
        fs.registry.create("strategy", "sma-cross", fast=2, slow=5), bars, start=bars.time[100]
    )
    assert (answer["bars"], answer["final_equity"]) == (39, expected.equity[-1])
    assert answer["trades"] > 1


def test_a_changed_price_in_the_journal_is_noticed(trader):
    save(ROWS[:50])
    with trader() as paper:
        paper.poll()
    path, price = Path("run.journal"), np.float64(ROWS["close"][3])
    path.write_bytes(path.read_bytes().replace(price.tobytes(), (price + 0.01).tobytes()))
    with pytest.raises(fs.ForestepError, match="damaged"):
        trader()
