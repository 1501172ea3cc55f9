"""`result.next_orders`, and the orders for a real account."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from benchmarks.paper.checks import orders_come_true
from forestep.trading.paper import orders as module
from tests.trading.scripted import FLAT, bars_of, play


def listed(orders, *more):
    return orders.select("qty", "limit", "stop", *more).rows()


@pytest.mark.parametrize("name", ["sma-cross", "breakout", "momentum-rotation"])
def test_they_are_what_the_backtest_then_sends(name):
    bars = {f"S{seed}": fs.sample_bars(200, seed=seed) for seed in range(6)}
    assert orders_come_true(name, bars, range(140, 170), commission=0.001, lot=1)


def test_entries_exits_and_waiting_orders_are_listed():
    script = {
        0: lambda ctx: (
            ctx.buy(qty=10, stop_loss=95, take_profit=110),
            ctx.buy(qty=3, limit=90, tag="dip"),
        ),
        2: lambda ctx: ctx.buy(value=250, stop_loss=fs.percent(2)),
    }
    orders = play(script, bars_of(FLAT, FLAT, FLAT), lot=1).next_orders
    assert sorted(listed(orders, "reason", "new", "oco", "stop_loss", "tag"), key=str) == [
        (-10, 110, None, "take_profit", False, 1, None, None),
        (-10, None, 95, "stop_loss", False, 1, None, None),
        (2, None, None, "market", True, None, 98, None),
        (3, 90, None, "limit", False, None, None, "dip"),
    ]
    assert play({}, bars_of(FLAT, FLAT)).next_orders.schema == orders.schema


HALF = {0: lambda ctx: ctx.buy(weight=0.5, stop_loss=95)}


@pytest.mark.parametrize(
    ("held", "cash", "trades", "drift"),
    [
        ({"asset": 500}, 50_000, [(-500, 95)], []),
        ({"asset": 50}, 5_000, [(-50, 95)], []),
        (None, 10_150, [(50, None), (-50, 95)], [("asset", 50, 0, -50)]),
        ({"ASSET": 80}, 2_000, [(-30, None), (-50, 95)], [("asset", 50, 80, 30)]),
        ({"asset": -10}, 11_000, [(60, None), (-50, 95)], [("asset", 50, -10, -60)]),
        ({"asset": 400}, None, [(100, None), (-500, 95)], [("asset", 500, 400, -100)]),
        ({"asset": 50, "GOLD": 3}, 5_000, [(-50, 95)], [("GOLD", 0, 3, 3)]),
    ],
)
def test_a_real_account_is_taken_to_the_strategys_holdings(held, cash, trades, drift):
    found = fs.orders_for(play(HALF, bars_of(FLAT, FLAT, FLAT), lot=1), held, cash)
    assert found.orders.select("qty", "stop").rows() == trades
    assert found.drift.rows() == drift


def test_fixed_quantities_are_not_scaled_and_an_exit_sells_what_is_really_held():
    script = {0: lambda ctx: ctx.buy(qty=10, stop_loss=95)}
    result = play(script, bars_of(FLAT, FLAT))
    assert listed(fs.orders_for(result, cash=50_000).orders)[0] == (10, None, None)
    assert listed(fs.orders_for(result, cash=50_000, sizes="scaled").orders)[0] == (5, None, None)
    assert listed(fs.orders_for(result, {"asset": 9}, min_trade=150).orders) == [(-9, None, 95)]
    leaving = play(script | {1: lambda ctx: ctx.close_position()}, bars_of(FLAT, FLAT))
    assert listed(fs.orders_for(leaving, {"asset": 7.5}).orders) == [(-7.5, None, None)]
    assert fs.orders_for(leaving, {}).orders.is_empty()


@pytest.mark.parametrize(
    ("now", "stale", "forming"),
    [
        ("2015-01-30T15:00", False, True),
        ("2015-01-31T15:00", False, False),
        ("2015-02-02T15:00", False, False),
        ("2015-02-03T15:00", True, False),
    ],
    ids=["Friday", "Saturday", "Monday", "Tuesday"],
)
def test_bars_that_end_on_a_friday_are_stale_once_monday_has_closed(
    monkeypatch, now, stale, forming
):
    monkeypatch.setattr(module, "utc_now", lambda: np.datetime64(now, "us"))
    found = fs.orders_for(fs.backtest("buy-and-hold", fs.sample_bars(22)))
    assert (found.stale, "stale" in str(found), "forming" in str(found)) == (stale, stale, forming)


def test_the_command(cli):
    bars = fs.sample_bars(60, symbol="SPY")
    bars.to_polars().write_csv("SPY.csv")
    run = ("orders", "buy-and-hold", "SPY.csv", "--lot", "1", "--positions", "held.csv")
    Path("held.csv").write_text("My account\n\nTicker;Side;Shares\nspy;Short;20\n")
    answer = cli(*run, "--cash", "12000", "--out", "orders.csv", "--json").json
    wanted = (12_000 - 20 * bars.close[-1]) / bars.close[-1]
    assert pl.read_csv("orders.csv")["qty"].to_list() == [approx(wanted + 20, abs=1)]
    assert (answer["stale"], answer["drift"][0]["held"]) == (True, -20)
    Path("held.csv").write_text("symbol,qty\n")
    assert "buy market" in cli(*run, "--cash", "0.5e4").out
    for text, cause in [
        ("symbol,qty\nSPY.US,5\n", "the bars have SPY"),
        ("symbol,qty\nSPY,many\n", "line 2"),
        ("symbol,qty\nSPDR,5\n", "The bars are named SPY"),
    ]:
        Path("held.csv").write_text(text)
        assert cause in cli(*run).err
    assert "also an input" in cli(*run, "--out", "held.csv").err


def test_adjusted_prices_give_orders_in_real_shares():
    bars = bars_of(50, 50, 50, adjusted=True, raw_close=[101, 101, 100])
    result = play({0: lambda ctx: ctx.buy(weight=0.5, stop_loss=45)}, bars, lot=1)
    assert listed(fs.orders_for(result).orders) == [(-499, None, 90)]
    found = fs.orders_for(result, {"asset": 49}, 5_100)
    assert (listed(found.orders), found.drift.is_empty()) == ([(-49, None, 90)], True)


@pytest.mark.parametrize("step", ["D", "h"])
def test_an_exchanges_calendar_tells_a_holiday_from_stale_bars(monkeypatch, step):
    pytest.importorskip("exchange_calendars")
    bars = fs.sample_bars(12 if step == "D" else 16 * 24, step=step).with_session("XNYS")
    result = fs.backtest("buy-and-hold", bars)  # It ends on the Friday before a holiday.
    for now, stale in (("2015-01-20T12:00", False), ("2015-01-20T22:00", True)):
        monkeypatch.setattr(module, "utc_now", lambda now=now: np.datetime64(now, "us"))
        assert fs.orders_for(result).stale == stale
