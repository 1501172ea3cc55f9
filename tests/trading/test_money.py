"""Margin, interest, withdrawals, spreads, ticks, and levels that cannot be prices."""

import inspect

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import FLAT, bars_of, play, rows

LEVERED = {"cash": 1_000, "leverage": 10, "maintenance_margin": 0.05}


def margin_call(side):
    """Where 1,000 + 100 x the move equals 5% of the value held."""
    return 9_000 / 95 if side.sign > 0 else 11_000 / 105


def test_liquidation_is_where_equity_meets_maintenance(side):
    result = play({0: side.buying(qty=100)}, side.bars(FLAT, (100, 104, 80, 103)), **LEVERED)
    assert rows(result.fills[1], "time", "price", "reason") == [
        ("01-02", round(margin_call(side), 6), "liquidation")
    ]
    assert result.equity[-1] == approx(5 * margin_call(side))


def test_a_gap_past_maintenance_is_liquidated_at_the_open(side):
    result = play(
        {0: side.buying(qty=100)}, side.bars(FLAT, FLAT, (85, 104, 80, 103), 103), **LEVERED
    )
    assert side.fills(result)[1:] == [(-100, 85, "liquidation")]
    assert result.equity[-1] == approx(-500)


@pytest.mark.parametrize(
    ("exits", "path", "reason"),
    [
        ({"stop_loss": 97}, "worse", "stop_loss"),
        ({"stop_loss": 90}, "worse", "liquidation"),
        ({"take_profit": 103}, "worse", "liquidation"),
        ({"take_profit": 103}, "better", "take_profit"),
        ({"take_profit": 120}, "better", "liquidation"),
    ],
)
def test_liquidation_competes_with_the_exits(side, exits, path, reason):
    bars = side.bars(FLAT, (100, 104, 80, 103))
    result = play({0: side.buying(qty=100, **exits)}, bars, path=path, **LEVERED)
    assert result.trades["exit_reason"].to_list() == [reason]


@pytest.mark.parametrize("path", ["worse", "better"])
@pytest.mark.parametrize("symbols", [1, 2])
def test_no_account_survives_negative_equity(side, symbols, path):
    class Levered(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=side.sign > 0, enter_short=side.sign < 0, weight=10 / symbols)

    bars = dict.fromkeys("AB"[:symbols], side.bars(*[FLAT] * 5, (100, 105, 70, 105), 120, 130))
    result = fs.backtest(Levered(), bars, leverage=10, maintenance_margin=0, path=path)
    assert result.equity[5:].tolist() == [0, 0, 0]
    assert set(result.trades["exit_reason"]) == {"liquidation"}


def test_holdings_that_may_have_offset_each_other_make_an_ambiguous_bar():
    bars = dict.fromkeys("AB", bars_of(FLAT, FLAT, (100, 107, 93, 100)))
    script = {0: lambda ctx: (ctx["A"].buy(qty=50), ctx["B"].sell(qty=50))}
    result = play(script, bars, **LEVERED)
    assert result.stats["ambiguous_bars"] == 1
    assert result.equity[-1] == approx(500)
    assert result.other_path.equity[-1] == 1_000


def test_ten_times_bitcoin_in_its_crash_is_liquidated(shared):
    bars = fs.read_bars(shared / "bars/history/BTCUSDT_1h_2019_2023_binance.csv")
    bars = bars[np.searchsorted(bars.time, np.datetime64("2021-05-19T12:00")) :][:5]
    result = play(
        {0: lambda ctx: ctx.buy(weight=10), 2: lambda ctx: ctx.close_position()}, bars, leverage=10
    )
    assert result.trades["exit_reason"].to_list() == ["liquidation"]
    assert result.stats["max_drawdown"] > 0.5


class Constant(fs.Strategy):
    weight: float = 1

    def weights(self, bars):
        return np.full(len(bars.time), self.weight)


@pytest.fixture
def spy(shared):
    return fs.read_bars(shared / "bars/history/SPY_daily_2000_2024.csv")


def test_the_sharpe_ratio_does_not_depend_on_the_weight(spy, side):
    def sharpes(**rates):
        runs = (
            fs.backtest(
                Constant(weight=side.sign * weight), spy, leverage=3, risk_free=0.03, **rates
            )
            for weight in (0.25, 1, 2)
        )
        return [run.stats["sharpe"] for run in runs]

    assert np.ptp(sharpes()) < 0.02
    assert np.ptp(sharpes(cash_rate=0, margin_rate=0)) > 0.4


def test_cash_earns_and_loans_cost():
    rates = {"cash": 1_000, "cash_rate": 0.0365, "margin_rate": 0.073, "leverage": 3}
    assert play({}, bars_of(100, 100), **rates).equity[-1] == approx(1_000.1)
    levered = play({0: lambda ctx: ctx.buy(qty=20)}, bars_of(100, 100, 100), **rates)
    assert np.diff(levered.equity) == approx([0.1, -999.9 * 0.0002])


def test_rates_may_be_series():
    days = pd.to_datetime(["2023-12-01", "2024-01-02"])
    for series in (pd.Series([0.0365, 0.073], days), {"2023-12-01": 3.65, "2024-01-02": 7.3}):
        result = play({}, bars_of(100, 100, 100), cash=1_000, cash_rate=series)
        assert result.equity == approx([1_000, 1_000.1, 1_000.1 * 1.0002])
    short = play(
        {0: lambda ctx: ctx.sell(qty=10)},
        bars_of(*[100] * 3),
        borrow_rate=pd.Series([0.365, 1.46], days),
    )
    assert short.stats["carry"] == approx(4)
    with pytest.raises(fs.ForestepError, match=r"0\.75% or 75%"):
        play({}, bars_of(100, 100), cash_rate={"2023-12-01": 0.75})
    with pytest.raises(fs.ForestepError, match="begins on 2024-06-01"):
        play({}, bars_of(100, 100), cash_rate={"2024-06-01": 0.01})


@pytest.mark.parametrize(
    "costs", [{}, {"commission": 0.01, "fee_minimum": 2, "lot": 1, "spread": 0.2}]
)
def test_holdings_are_sold_in_proportion_to_pay_a_withdrawal(side, costs):
    bars = dict.fromkeys("AB", side.bars(*[100] * 5))
    script = {0: lambda ctx: (side.buy(ctx["A"], qty=600), side.buy(ctx["B"], qty=300))}
    result = play(script, bars, deposits={"2024-01-04": -40_000}, **costs)
    held = [side.sign * result.position(symbol)[-1] for symbol in "AB"]
    assert held == approx([400, 200], rel=0.03 if costs else 1e-9)
    assert 0 <= result.equity[-1] - 100 * sum(held) + 1e-6 < 250
    assert result.fills["reason"].to_list()[2:] == ["withdrawal"] * 2


def test_a_withdrawal_from_spy_is_no_free_loan(spy):
    stats = fs.backtest("buy-and-hold", spy, deposits={"2010-01-04": -30_000}).stats
    assert stats["final_cash"] == approx(0, abs=1e-6)
    assert stats["total_return"] == stats["buy_and_hold_return"] == approx(4.33, abs=0.03)


def test_buy_and_hold_invests_deposits(spy):
    deposits = dict.fromkeys(np.arange("2000-02", "2024-01", dtype="M8[M]").astype(str), 1_000)
    for strategy in (Constant(), "buy-and-hold"):
        stats = fs.backtest(strategy, spy, cash=1_000, deposits=deposits).stats
        assert stats["buy_and_hold_return"] == approx(stats["total_return"], rel=1e-6)
        assert stats["total_return"] > 4


@pytest.mark.parametrize("engine", ["forestep", "backtrader"])
def test_the_bars_spread_is_charged_by_default(side, engine):
    pytest.importorskip(engine)
    bars = side.bars(100, 100, 100, spread=[0.1, 0.2, 0.4])
    script = {0: side.buying(qty=10), 1: side.selling(qty=10)}
    charged = play(script, bars, engine=engine)
    assert (charged.equity[-1], charged.stats["spread_cost"]) == approx((99_997, 3))
    assert "spread from the file" in str(charged)
    assert play(script, bars, engine=engine, spread=0).equity[-1] == 100_000


@pytest.mark.parametrize(
    "level",
    [
        {"stop_loss": 0.02},
        {"take_profit": 0.1},
        {"stop_loss": 2},
        {"take_profit": 10},
        {"limit": 0.01},
        {"targets": [(0.1, 1)]},
    ],
)
def test_a_level_that_cannot_be_a_price_is_an_error(side, level):
    class Ruled(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=side.sign > 0, enter_short=side.sign < 0, **level)

    with pytest.raises(fs.ForestepError, match=r"fs\.percent"):
        fs.backtest(Ruled(), bars_of(400, 400))
    with pytest.raises(fs.ForestepError, match=r"fs\.percent"):
        play(
            {0: lambda ctx: (ctx.buy if side.sign > 0 else ctx.sell)(qty=1, **level)},
            bars_of(400, 400),
        )


def test_levels_are_rounded_to_the_tick_against_the_trader(side):
    bars = side.bars(
        FLAT, (100, 102, 100, 101), (101, 101, 90, 90), (90, 90, 80, 85), (85, 99, 85, 99)
    )
    script = {
        0: side.buying(qty=1, stop=101.1, stop_loss=94.9),
        2: side.buying(qty=1, limit=84.9, take_profit=95.2),
    }
    assert [price for _, price, _ in side.fills(play(script, bars, tick=0.25))] == [
        101.25,
        94.75,
        85,
        95,
    ]
    slipped = play({0: side.buying(qty=1)}, bars, tick=0.25, slippage_points=0.01)
    assert side.fills(slipped) == [(1, 100.25, "market")]


def test_help_lists_every_setting():
    shown = inspect.signature(fs.backtest).parameters
    assert {name: shown[name].default for name in vars(fs.Settings())} == vars(fs.Settings())
