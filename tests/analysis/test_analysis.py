"""Benchmarks, drawdowns, exposure, entries and excursions: by hand, and against two libraries."""

import pickle

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from forestep.report import write_report
from tests.trading.scripted import FLAT, Side, bars_of, play

BARS = fs.sample_bars(600)


def rebuilt(bars, **changes):
    return fs.Bars(**{name: bars[name] for name in bars.names} | {"time": bars.time} | changes)


@pytest.fixture(scope="module")
def result():
    return fs.backtest("sma-cross", BARS, commission=0.001, benchmark=BARS)


def test_the_figures_are_those_of_quantstats(result):
    stats = pytest.importorskip("quantstats").stats
    returns, market = result.returns.to_pandas(), BARS.to_pandas()["close"].pct_change().dropna()
    own, periods = result.stats, result.stats["periods_per_year"]
    greeks = stats.greeks(returns, market, periods)
    assert (own["alpha"], own["beta"]) == approx((greeks["alpha"], greeks["beta"]))
    assert own["information_ratio"] == approx(
        stats.information_ratio(returns, market) * periods**0.5
    )
    assert own["sharpe"] == approx(stats.sharpe(returns, periods=periods))
    theirs = stats.rolling_sharpe(returns, rolling_period=126, periods_per_year=periods)
    assert result.rolling_sharpe(126).to_pandas().to_numpy() == approx(
        theirs.to_numpy(), nan_ok=True
    )
    falls = stats.drawdown_details(stats.to_drawdown_series(returns)).sort_values("max drawdown")
    assert result.drawdowns["depth"].to_numpy() == approx(-falls["max drawdown"].to_numpy() / 100)
    assert result.drawdowns["trough"].dt.strftime("%F").to_list() == list(falls["valley"])


def test_alpha_and_beta_with_a_risk_free_rate_are_those_of_empyrical():
    empyrical = pytest.importorskip("empyrical")
    result = fs.backtest("breakout", BARS, risk_free=0.03, benchmark=BARS)
    periods, market = (
        result.stats["periods_per_year"],
        BARS.to_pandas()["close"].pct_change().dropna(),
    )
    alpha, beta = empyrical.alpha_beta(
        result.returns.to_pandas(), market, 0.03 / periods, annualization=periods
    )
    assert result.stats["beta"] == approx(beta)
    assert (1 + result.stats["alpha"] / periods) ** periods - 1 == approx(alpha)


def test_a_benchmark_is_paired_whatever_its_bars_and_its_clock():
    hours = fs.sample_bars(2_400, step="h")
    split = np.where(np.arange(600) == 300, 2.0, 1)
    raw = {name: BARS[name] / np.cumprod(split) for name in ("open", "high", "low", "close")}
    for traded, benchmark in [
        (hours, hours.resample("1d")),
        (hours.resample("4h"), hours),
        (rebuilt(BARS, timezone="America/New_York"), rebuilt(BARS, timezone="Asia/Tokyo")),
        (BARS, fs.read_bars(BARS.to_polars().filter(pl.int_range(600) % 11 > 0))),
        (BARS, BARS.resample("1w")),
        (BARS, rebuilt(BARS, **raw, split=split)),
    ]:
        assert fs.backtest("buy-and-hold", traded, benchmark=benchmark).stats["beta"] == approx(
            1, abs=0.01
        )
    assert "covers only 2015-10-08" in str(fs.backtest("buy-and-hold", BARS, benchmark=BARS[200:]))
    with pytest.raises(fs.ForestepError, match="fewer than three"):
        fs.backtest("buy-and-hold", BARS[:100], benchmark=BARS[200:])
    with pytest.raises(fs.ForestepError, match="time zone"):
        fs.backtest("buy-and-hold", hours, benchmark=rebuilt(hours, timezone="UTC"))


def test_drawdowns():
    result = play(
        {0: lambda ctx: ctx.buy(qty=1)}, bars_of(100, 100, 90, 95, 110, 99, 88, 99), cash=100
    )
    rows = result.drawdowns.with_columns(pl.col(pl.Datetime).dt.day()).rows()
    assert rows == [(approx(0.2), 5, 7, None, 2, 3), (approx(0.1), 2, 3, 5, 1, 2)]
    assert result.stats["longest_drawdown_bars"] == 3
    assert play({}, bars_of(100, 100)).drawdowns.is_empty()


def test_exposure_turnover_weights_and_sides():
    script = {0: lambda ctx: (ctx["A"].buy(qty=6), ctx["B"].sell(qty=4))}
    result = play(script, {"A": bars_of(100, 100, 150), "B": bars_of(50, 50, 75)}, cash=1_000)
    assert result.holdings.drop("time").rows() == [(0, 0), (600, -200), (900, -300)]
    assert result.weights.to_pandas().iloc[-1].to_dict() == {"A": 0.75, "B": -0.25}
    assert result.exposure.drop("time").row(-1) == (0.75, -0.25, 0.5, 1)
    assert result.turnover["turnover"].to_list() == [0, 0.8, 0]
    assert result.by_side.select("side", "trades", "pnl").rows() == [
        ("long", 1, 300),
        ("short", 1, -100),
    ]


def test_returns_keep_their_zone_and_leave_out_deposits():
    bars = rebuilt(bars_of(100, 100, 110, 110), timezone="Europe/Berlin")
    result = play({0: lambda ctx: ctx.buy(qty=10)}, bars, cash=1_000, deposits={"2024-01-04": 500})
    returns = result.returns.to_pandas()
    assert returns.tolist() == approx([0, 0.1, 0])
    assert str(returns.index[0]) == "2024-01-02 00:00:00+01:00"


@pytest.mark.parametrize("side", [Side(1), Side(-1)], ids=["long", "short"])
def test_each_entry_has_its_own_profit(side):
    script = {
        0: side.buying(qty=10, tag="first"),
        1: side.buying(qty=5, tag="second", take_profit=108),
        2: side.buying(qty=1, tag="third"),
        3: side.selling(qty=10),
        4: side.selling(qty=3, tag="other way"),
    }
    result = play(
        script, side.bars(100, 100, 104, (106, 109, 106, 107), 110, 103, 101), fee_flat=0.3
    )
    assert result.entries.select("tag", "qty", "pnl", "open").rows() == [
        ("first", 10, approx(100 - 0.6), False),
        ("second", 5, approx(20 - 0.6), False),
        ("third", 1, approx(-3 - 0.3 - 0.1), False),
        ("other way", 2, approx(4 - 0.2), True),
    ]
    assert result.by_tag["tag"].to_list() == ["first", "second", "other way", "third"]


def test_entries_cross_a_split_and_share_a_dividend():
    script = {0: lambda ctx: ctx.buy(qty=1, tag="a"), 1: lambda ctx: ctx.buy(qty=1, tag="b")}
    for closing in ({}, {3: lambda ctx: ctx.close_position()}):
        bars = bars_of(100, 100, 110, 60, 65, split=[1, 1, 1, 2, 1], dividend=[0, 0, 0, 0, 1])
        result = play(script | closing, bars)
        assert result.entries["pnl"].to_list() == approx([32, 22], abs=0.5)
        assert result.entries["pnl"].sum() == approx(54)
        assert result.excursions.select("best", "worst").row(0) == approx((0.3, 0))


def test_entries_add_up_to_their_trades_in_a_random_stream():
    class Random(fs.Strategy):
        def on_bar(self, ctx):
            random = np.random.default_rng(ctx.index)
            own = ctx[str(random.integers(3))]
            exits = (
                {"stop_loss": fs.percent(1), "take_profit": fs.percent(1)}
                if random.random() < 0.5
                else {}
            )
            (own.buy if random.random() < 0.5 else own.sell)(qty=random.integers(1, 9), **exits)

    bars = {str(seed): fs.sample_bars(400, seed=seed) for seed in range(3)}
    result = fs.backtest(Random, bars, commission=0.001, borrow_rate=0.05)
    sums = result.entries.group_by("trade").agg(pl.col("pnl", "qty").sum()).sort("trade")
    assert sums["pnl"].to_numpy() == approx(result.trades["pnl"].to_numpy())
    assert sums["qty"].to_list() == result.trades["qty"].to_list()
    assert len(result.entries) > 2 * len(sums) > 100


@pytest.mark.parametrize("side", [Side(1), Side(-1)], ids=["long", "short"])
def test_excursions_count_only_prices_that_the_position_saw(side):
    def moves(entry, exit=None):
        bars = side.bars(FLAT, (100, 109, 98, 101), (101, 104, 99, 103), (103, 120, 80, 100))
        script = {0: side.buying(qty=1, **entry)} | ({2: exit} if exit else {})
        return play(script, bars).excursions.select("best", "worst").row(0)

    assert moves({}) == approx((0.2, -0.2))
    assert moves({}, lambda ctx: ctx.close_position()) == approx((0.09, -0.02))
    assert moves({"stop_loss": 95}) == approx((0.09, -0.05))
    assert moves({"limit": 99}, lambda ctx: ctx.close_position()) == approx((5 / side.price(99), 0))


def test_several_results_in_one_table_one_picture_and_one_report(result, tmp_path):
    comparison = fs.compare(
        {"<cross>": result, "late": fs.backtest("breakout", BARS, start="2016")}
    )
    assert comparison.table["sharpe"].to_list() == [
        one.stats["sharpe"] for one in comparison.results.values()
    ]
    assert comparison.returns.to_pandas()["late"].count() == len(comparison.results["late"].returns)
    assert "differ in symbols, dates or cash" in str(comparison)
    assert comparison._repr_html_().count("<polyline") == 4
    write_report(comparison, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<cross>" not in page + comparison._repr_html_()
    assert "<h2>Correlation</h2>" in page
    assert len(set(fs.compare([result, result]).results)) == 2


def test_a_result_draws_itself_and_keeps_its_benchmark_when_pickled(result):
    again = pickle.loads(pickle.dumps(result))
    assert again._repr_html_().count("<polyline") == 6
    assert "Information ratio" in str(again)


def test_the_command_takes_a_benchmark_and_rivals(cli):
    BARS.to_polars().write_csv("SPY.csv")
    run = ("backtest", "sma-cross", "SPY.csv", "--benchmark", "SPY.csv")
    answer = cli(*run, "--json").json
    assert (0 < answer["beta"] < 1, answer["guard"]) == (True, "proven")
    both = cli(*run, "--versus", "sma-cross,fast=5,slow=60", "--report", "r.html", "--json").json
    assert [row["beta"] == answer["beta"] for row in both["results"]] == [True, False]
