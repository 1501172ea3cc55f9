import html
import json
import re

import numpy as np
import pytest
from pytest import approx

import forestep as fs
from forestep import indicators as ta
from forestep.report import write_report
from forestep.report.trading import candles, ledger, tracks
from forestep.report.trading.backtest import backtest_page
from forestep.report.trading.equity import MOST_YEARS, period_returns
from tests.trading.scripted import FLAT, bars_of, play

MARKUP = "<b>x</b></script><img src=x onerror=console.error(1)>"


class Report:
    """The charts and tables of a rendered page, by their section's heading."""

    def __init__(self, result):
        self.text = backtest_page(result).render().partition("</main>")[0]
        sections = (part.partition("<h2>")[2] for part in self.text.split("<section")[1:])
        self.sections = dict(section.split("</h2>", 1) for section in sections)

    def views(self, title):
        found = re.findall(r'class="figure">(.*?)</script>', self.sections[title])
        return [json.loads(figure)["data"] for figure in found]

    def traces(self, title, view=0):
        return {trace.get("name"): trace for trace in reversed(self.views(title)[view])}

    def rows(self, title):
        rows = re.findall(r"<tr>(.*?)</tr>", self.sections[title])
        return [[html.unescape(cell) for cell in re.findall(r">([^<]*)</t[dh]>", r)] for r in rows]


PRICES, EQUITY = "Prices, entries and exits", "Equity and drawdown"


def shifted(bars, by, **changes):
    prices = {name: getattr(bars, name) + by for name in ("open", "high", "low", "close")}
    return fs.Bars(time=bars.time, **prices | changes)


def test_it_opens_offline_and_markup_stays_text(browse, tmp_path):
    class Tagged(fs.Strategy):
        note: str = MARKUP

        def setup(self, bars):
            self.track(ta.rsi(bars[MARKUP].close), MARKUP, symbol=MARKUP)

        def on_bar(self, ctx):
            if ctx.index % 10 == 0:
                ctx[MARKUP].buy(qty=1, max_bars=3, tag=f"{MARKUP}{ctx.index % 20}")
                ctx["B"].buy(qty=1e9, tag=MARKUP)

    noted = shifted(fs.sample_bars(60), 0, notes=[MARKUP])
    write_report(fs.backtest(Tagged, {MARKUP: noted, "B": noted}), tmp_path / "report.html")
    choose = 'const list = document.querySelector("select"); list.selectedIndex = 1;'
    with (tmp_path / "report.html").open("a") as page:
        page.write(f'<script>{choose} list.dispatchEvent(new Event("change"));</script>')
    shown = browse(tmp_path / "report.html")
    assert "<img" not in shown.replace(f'data-unformatted="{MARKUP}', "")
    assert "<b>x" not in shown
    text = html.escape(MARKUP, quote=False)
    for place in ("<option>", '<td class="left">', "<p>", '">'):
        assert place + text in shown
    assert shown.count(f">{text}</text>") == 3  # The symbol, its track and its holdings.
    assert shown.count("js-plotly-plot") == 10  # Nine at first, and the symbol chosen.


def test_the_command_writes_it_for_either_engine(cli, tmp_path):
    for engine in ("forestep", "backtrader"):
        flags = ("--engine", engine, "--end", "2015-12", "--report", "r.html", "--json")
        stats = cli("backtest", "sma-cross", *flags).json
        page = (tmp_path / "r.html").read_text(encoding="utf-8").partition("</main>")[0]
        assert f"<b>{stats['final_equity']:,.2f}</b>" in page
        assert f"buy and hold {stats['buy_and_hold_return']:.2%}" in page
        assert "synthetic" in page
        assert ("there is no band" in page) == (engine == "forestep")


def test_the_band_runs_between_the_two_paths():
    script = {0: lambda ctx: ctx.buy(qty=1, stop_loss=95, take_profit=110)}
    result = play(script, bars_of(FLAT, FLAT, (100, 112, 94, 100)), cash=1000)
    assert "--other-path" in Report(result).sections[EQUITY]
    assert result.other_path.equity[-1] == 1010
    report = Report(result)
    traces = report.traces(EQUITY)
    assert traces["Strategy"]["y"] == [1000, 1000, 995]
    assert traces["Strategy"]["fill"] == "tonexty"
    assert traces["On the better path inside bars"]["y"] == [1000, 1000, 1010]
    assert report.rows("Figures")[1] == ["Final equity", "995.00", "1,010.00", "1,000.00"]


def test_thinning_keeps_every_extreme():
    class Spiky(fs.Strategy):
        def rules(self, bars):
            self.track(np.where(bars.close > 900, 7.0, 0.0), "spike")
            return fs.Rules(enter=True, qty=1)

    close = fs.sample_bars(200_003).close.copy()
    close[[77_777, -2]] = 999.25, 1.5
    walk = fs.sample_bars(len(close))
    bars = shifted(walk, 0, open=close, high=close, low=close, close=close)
    result = fs.backtest(Spiky, bars, gaps="real")
    report = Report(result)
    traces = report.traces(PRICES)
    assert len(traces["asset"]["x"]) <= candles.CANDLES
    assert (max(traces["asset"]["high"]), min(traces["asset"]["low"])) == (999.25, 1.5)
    assert max(traces["spike"]["y"]) == 7
    *_, equity, fall = report.views(EQUITY)[0]
    assert (min(equity["y"]), max(equity["y"])) == (result.equity.min(), result.equity.max())
    assert -min(fall["y"]) == approx(result.stats["max_drawdown"])
    assert len(report.views("Monthly returns")[0][0]["y"]) == MOST_YEARS
    assert len(report.text) < 1_000_000


def test_the_pages_of_a_longer_run_show_every_bar_and_fill():
    bars = fs.sample_bars(1_300)
    result = fs.backtest("sma-cross", bars, start="2015-03-02")
    pages = Report(result).views(PRICES)[-3:]
    closes = [close for page in pages for close in page[0]["close"]]
    assert closes == approx(bars.close[result.market.first_step :], rel=1e-8)
    marked = [y for page in pages for one in page if one.get("mode") == "markers" for y in one["y"]]
    assert sorted(marked) == sorted(result.fills["price"])


def test_a_reversal_is_both_an_exit_and_an_entry():
    script = {
        0: lambda ctx: ctx.buy(qty=2),
        1: lambda ctx: ctx.sell(qty=1),
        2: lambda ctx: ctx.sell(qty=3),
        3: lambda ctx: (ctx.close_position(), ctx.buy(qty=1)),
    }
    traces = Report(play(script, bars_of(100, 101, 102, 103, 104))).traces(PRICES)
    marks = [traces[name]["y"] for name in ("Long entry", "Short entry", "Exit")]
    assert marks == [[101, 104], [103], [102, 103, 104]]


@pytest.mark.parametrize("shift", [0, -50, 10_000], ids=["near 100", "near an RSI", "high"])
def test_prices_get_overlays_and_oscillators_get_panes(shift):
    class Drawn(fs.Strategy):
        def rules(self, bars):
            macd, signal, _ = ta.macd(bars.close)
            for name, values in {
                "sma": ta.sma(bars.close, 50),
                "band": ta.bbands(bars.close)[0],
                "rsi": ta.rsi(bars.close),
                "threshold": np.full(len(bars), 30),
                "macd": macd,
                "signal": signal,
                "nothing": np.full(len(bars), np.inf),
            }.items():
                self.track(values, name)
            return fs.Rules()

    bars = shifted(fs.sample_bars(400, seed=1), shift)
    lines, undrawn = tracks.arrange(fs.backtest(Drawn, bars), bars)
    panes = {line.name: line.pane for line in lines}
    assert panes == {"sma": 0, "band": 0, "rsi": 1, "threshold": 1, "macd": 2, "signal": 2}
    assert not undrawn


def test_monthly_returns_compound_and_leave_out_deposits():
    time = np.array(["2023-12-28", "2023-12-29", "2023-12-30", "2024-02-01"], "datetime64[us]")
    script = {0: lambda ctx: ctx.buy(qty=10)}
    bars = bars_of(100, 100, 110, 99, time=time)
    result = play(script, bars, cash=1000, deposits={"2024-02-01": 1100})
    assert period_returns(time, result.growth, "M")[1] == approx([0.1, np.nan, -0.05], nan_ok=True)
    months, years = Report(result).views("Monthly returns")[0]
    assert (months["text"][0][-1], months["text"][1][:3]) == ("10.0%", ["", "-5.0%", ""])
    assert [row[0] for row in years["text"]] == ["10.0%", "-5.0%"]


def test_costs_lead_from_the_gain_to_the_profit():
    script = {0: lambda ctx: ctx.buy(qty=10), 1: lambda ctx: ctx.close_position()}
    bars = bars_of(FLAT, (100, 101, 99, 100), (110, 111, 109, 110), dividend=[0, 0, 1])
    result = play(script, bars, fee_flat=2, spread=0.6, slippage_points=0.5, swap_long=0.1)
    amounts = [float(row[1]) for row in Report(result).rows("Costs")[1:]]
    assert amounts == [100, 10, -4, -6, -10, -1, 89]


def test_long_tables_keep_the_largest_trades_and_the_rare_refusal():
    class Busy(fs.Strategy):
        def on_bar(self, ctx):
            ctx.buy(qty=1, max_bars=1)
            ctx.buy(qty=0 if ctx.index == 690 else 1e9)

    result = fs.backtest(Busy, fs.sample_bars(700))
    report = Report(result)
    header, *trades = report.rows("Trades")
    profits = [float(row[header.index("Profit")]) for row in trades]
    assert len(trades) == ledger.MOST_ROWS < len(result.trades)
    assert max(profits) == approx(result.trades["pnl"].max(), abs=0.005)
    assert min(profits) == approx(result.trades["pnl"].min(), abs=0.005)
    assert {row[1] for row in report.rows("Refused orders")[1:]} == {
        "not enough cash",
        "size of zero",
    }


def test_times_are_on_the_datas_own_clock():
    time = np.datetime64("2024-11-03T04") + np.arange(4).astype("timedelta64[h]")
    local = time - np.array([4, 4, 5, 5], "timedelta64[h]")
    bars = bars_of(100, 101, 102, 103, time=time, local_time=local)
    report = Report(play({0: lambda ctx: ctx.buy(qty=1)}, bars))
    assert report.rows("Trades")[1][1] == "2024-11-03 01:00"
    assert len(set(report.traces(PRICES)["asset"]["x"])) == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("bars", "settings"),
    [
        (fs.sample_bars(1), {}),
        (bars_of(*[100] * 50), {}),
        (shifted(fs.sample_bars(200), -100), {}),
        (bars_of(*range(100, 140), *range(140, 10, -30), 5), {"leverage": 50}),
        (
            {"A": fs.sample_bars(90), "B": fs.sample_bars(9), "C": fs.sample_bars(300)[200:]},
            {"start": "2015-02", "end": "2015-04"},
        ),
    ],
    ids=["one bar", "flat", "negative prices", "ruin", "symbols outside the dates"],
)
def test_odd_runs_show_no_nan(bars, settings):
    class Geared(fs.Strategy):
        def rules(self, bars):
            self.track(ta.sma(bars.close, 3))
            return fs.Rules(enter=True, qty=10_000 if "leverage" in settings else 1)

    report = Report(fs.backtest(Geared, bars, **settings))
    assert {EQUITY, PRICES, "Monthly returns", "Costs", "Trades", "Refused orders"} <= {
        *report.sections
    }
    assert not re.search(r"\b(nan|inf|NaT)\b", report.text, re.IGNORECASE)


def test_a_click_on_a_trade_shows_its_bars_with_its_stop_and_target(browse, tmp_path):
    script = {
        0: lambda ctx: ctx.buy(qty=1, max_bars=1),
        2: lambda ctx: ctx.sell(qty=2, stop_loss=110, take_profit=90),
        3: lambda ctx: ctx.move_exits(stop_loss=104),
    }
    result = play(script, bars_of(FLAT, FLAT, FLAT, FLAT, FLAT, (100, 105, 99, 100), FLAT))
    write_report(result, tmp_path / "report.html")
    with (tmp_path / "report.html").open("a") as page:
        page.write("""<script>
          document.querySelectorAll(".close-up ~ .scroll tbody tr")[1].click();
          const drawn = document.querySelector(".close-up .js-plotly-plot").data.slice(1);
          const text = JSON.stringify(drawn.map(({ name, x, y }) => [name, x, y]));
          document.querySelector("h1").textContent = text;
        </script>""")
    shown = browse(tmp_path / "report.html")
    assert "<p>Short 2 asset, left by stop loss, with a loss of 8.00.</p>" in shown
    assert json.loads(re.search("<h1>(.*?)</h1>", shown)[1]) == [
        ["Stop", [2.5, 3.5, 5.5, None], [110, 104, 104, None]],
        ["Target", [2.5, 3.5, 5.5, None], [90, 90, 90, None]],
        ["Entry", [3], [100]],
        ["Exit", [5], [104]],
    ]


def test_a_report_runs_none_of_the_strategys_code_again():
    calls = []

    class Arrays(fs.Strategy):
        def rules(self, bars):
            calls.append("rules")
            return fs.Rules(enter=True, qty=1, stop_loss=95, take_profit=110)

    class Callbacks(Arrays):
        def on_fill(self, ctx, fill):
            calls.append("fill")

    bars = bars_of(FLAT, FLAT, (100, 112, 94, 100))
    reports = [Report(fs.backtest(kind, bars, guard=False)) for kind in (Arrays, Callbacks)]
    assert calls == ["rules", "rules", "fill", "fill"]
    assert ["Better path" in report.rows("Figures")[0] for report in reports] == [True, False]
