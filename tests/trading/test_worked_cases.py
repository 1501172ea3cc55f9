"""The worked cases of the execution rules, each for a long and for its mirror image."""

import numpy as np
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import FLAT, bars_of, play

IN = (1, 100, "market")


def bracket(side):
    return side.buying(qty=1, stop_loss=95, take_profit=110)


@pytest.mark.parametrize(
    ("bar", "path", "out", "ambiguous"),
    [
        ((90, 92, 88, 91), "worse", (-1, 90, "stop_loss"), 0),
        ((100, 112, 94, 100), "worse", (-1, 95, "stop_loss"), 1),
        ((100, 112, 94, 100), "better", (-1, 110, "take_profit"), 1),
        ((115, 116, 94, 100), "worse", (-1, 115, "take_profit"), 0),
        ((100, 110, 96, 100), "worse", (-1, 110, "take_profit"), 0),
    ],
)
def test_bracket(side, bar, path, out, ambiguous):
    result = play({0: bracket(side)}, side.bars(FLAT, FLAT, bar), path=path)
    assert side.fills(result) == [IN, out]
    assert result.stats["ambiguous_bars"] == ambiguous


def test_exits_are_live_on_the_entry_bar(side):
    result = play({0: bracket(side)}, side.bars(FLAT, (100, 101, 90, 99)))
    assert side.fills(result) == [IN, (-1, 95, "stop_loss")]


@pytest.mark.parametrize("bar", [(99, 100, 90, 92), (93, 100, 90, 92)])
@pytest.mark.parametrize("by_order", [False, True])
def test_a_market_exit_leaves_no_stop_behind(side, bar, by_order):
    leave = side.selling(qty=1) if by_order else lambda ctx: ctx.close_position()
    result = play({0: bracket(side), 1: leave}, side.bars(FLAT, FLAT, bar, 80))
    assert side.fills(result) == [IN, (-1, bar[0], "market" if by_order else "exit")]


def test_the_high_may_have_come_before_a_limit_entry(side):
    order = side.buying(qty=1, limit=98, take_profit=101)
    result = play({0: order}, side.bars(FLAT, (100, 102, 97, 99)))
    assert side.fills(result) == [(1, 98, "limit")]
    assert result.stats["ambiguous_bars"] == 1


def test_the_price_may_have_dipped_between_a_stop_entry_and_its_target(side):
    order = side.buying(qty=1, stop=105, stop_loss=102, take_profit=107)
    result = play({0: order}, side.bars(FLAT, (100, 108, 99, 107)))
    assert side.fills(result) == [(1, 105, "stop"), (-1, 102, "stop_loss")]


@pytest.mark.parametrize(
    ("stop", "bar", "price"), [(105, (110, 112, 109, 111), 110), (52, (50, 52, 49, 51), 52)]
)
def test_stop_entry(side, stop, bar, price):
    result = play({0: side.buying(qty=1, stop=stop)}, side.bars(50, bar))
    assert side.fills(result) == [(1, price, "stop")]


def test_a_gap_through_a_trailing_stop(side):
    result = play({0: side.selling(qty=1, trailing_stop=2)}, side.bars(50, 50, 60))
    assert side.fills(result) == [(-1, 50, "market"), (1, 60, "trailing_stop")]


def test_a_trailing_stop_tightens_only_at_the_close(side):
    bars = side.bars(FLAT, FLAT, (100, 110, 94, 108))
    result = play({0: side.buying(qty=1, trailing_stop=5)}, bars)
    assert side.fills(result) == [IN, (-1, 95, "trailing_stop")]


def test_the_nearer_of_two_oco_limits_fills(side):
    def send(ctx):
        side.buy(ctx, qty=1, limit=95, oco=side.buy(ctx, qty=1, limit=90))

    result = play({0: send}, side.bars(FLAT, (100, 100, 89, 92), 80))
    assert side.fills(result) == [(1, 95, "limit")]
    assert result.stats["ambiguous_bars"] == 0


def test_slippage_never_passes_the_limit(side):
    order = side.buying(qty=1, stop=105, limit=105.5)
    result = play({0: order}, side.bars(FLAT, (100, 108, 99, 107)), slippage_points=2)
    assert side.fills(result) == [(1, 105.5, "stop_limit")]


def test_an_order_cancelled_in_its_own_callback_never_fills(side):
    result = play({0: lambda ctx: side.buy(ctx, qty=1).cancel()}, side.bars(FLAT, FLAT))
    assert side.fills(result) == []


@pytest.mark.parametrize(("rows", "fills"), [((94, 100), [(1, 94, "limit")]), ((100, 94), [])])
def test_a_day_order_lives_through_the_next_daily_bar(side, rows, fills):
    result = play({0: side.buying(qty=1, limit=95, tif="day")}, side.bars(FLAT, *rows))
    assert side.fills(result) == fills


def test_an_order_waits_for_its_symbols_next_bar(side):
    bars = {
        "A": side.bars(
            (100, 100, 90, 100), FLAT, time=np.array(["2024-01-01", "2024-01-04"], "M8[D]")
        ),
        "B": side.bars(*[FLAT] * 4),
    }
    waiting = []
    script = {
        0: lambda ctx: side.buy(ctx["A"], qty=1, limit=95),
        2: lambda ctx: waiting.extend(ctx["A"].orders),
    }
    assert side.fills(play(script, bars)) == []
    assert len(waiting) == 1


@pytest.mark.parametrize("by_order", [False, True])
def test_only_the_unaffordable_order_is_refused(side, by_order):
    def both(ctx):
        side.buy(ctx, qty=1_000)
        side.sell(ctx, qty=5) if by_order else ctx.close_position()

    result = play({0: side.buying(qty=5), 1: both}, side.bars(FLAT, FLAT, FLAT), cash=1_000)
    assert [fill[0] for fill in side.fills(result)] == [5, -5]
    assert result.refusals.select("wanted", "filled", "reason").rows() == [
        (side.sign * 1_000, 0, "not enough cash")
    ]
    assert "1 order(s) refused or cut: not enough cash" in str(result)


def weighted(rows, bars, **settings):
    class Weighted(fs.Strategy):
        def weights(self, universe):
            return np.array(rows, dtype=float)[: len(universe.time)]

    return fs.backtest(Weighted(), bars, **settings)


def test_a_sale_funds_the_next_purchase(side):
    flat = bars_of(*[FLAT] * 3)
    rows = side.sign * np.array([[0, 1], [1, 0], [1, 0]])
    result = weighted(rows, {"B": flat, "A": flat}, cash=1_000, commission=0.01)
    first = 1_000 / 101
    assert result.fills["symbol"].to_list() == ["A", "A", "B"]
    assert list(side.sign * result.fills["qty"]) == approx([first, -first, first * 99 / 101])
    assert result.stats["final_cash"] >= 0
    assert result.stats["refused_orders"] == 0


def test_a_full_weight_is_sized_to_fit_a_gap(side):
    bars = bars_of(100, 125)
    ordered = play({0: side.buying(weight=1)}, bars, cash=1_010, commission=0.01)
    targeted = weighted([side.sign] * 2, bars, cash=1_010, commission=0.01)
    for result in (ordered, targeted):
        assert list(result.fills["qty"]) == approx([side.sign * 8])
        assert result.stats["refused_orders"] == 0


@pytest.mark.parametrize("share", [0.5, 0.3])
@pytest.mark.parametrize("costs", [{}, {"commission": 0.01, "fee_flat": 1}, {"lot": 1}])
def test_the_same_weights_at_flat_prices_trade_once(side, share, costs):
    bars = {"A": bars_of(*[33] * 5), "B": bars_of(*[70] * 5)}
    assert len(weighted([[side.sign * share] * 2] * 5, bars, **costs).fills) == 2


def test_fractional_quantities(side):
    result = play({0: side.buying(qty=0.01)}, bars_of(50_000, 50_000), cash=1_000)
    assert result.position()[-1] == side.sign * 0.01


@pytest.mark.parametrize("closed", [False, True])
def test_multiplier(side, closed):
    script = {0: side.buying(qty=1), **({1: side.selling(qty=1)} if closed else {})}
    fee = 2.5 if closed else 5
    result = play(script, side.bars(100, 100, 101), multiplier=50, fee_flat=fee)
    assert result.equity[-1] - 100_000 == approx(45)
    assert result.trades.select("pnl", "open").rows() == [(approx(45), not closed)]


def test_liquidation_below_maintenance(side):
    bars = side.bars(100, 100, 96, 85, 84, 120)
    result = play({0: side.buying(qty=40)}, bars, cash=1_000, leverage=4, maintenance_margin=0.15)
    assert side.fills(result) == [(40, 100, "market"), (-40, 85, "liquidation")]
    assert result.trades["exit_reason"].to_list() == ["liquidation"]
    assert result.equity[-1] == approx(400)


def test_minimum_fee(side):
    result = play({0: side.buying(value=50)}, side.bars(FLAT, FLAT), commission=0.01, fee_minimum=1)
    assert result.stats["fees"] == 1


def test_fees_turn_a_gain_into_a_losing_trade(side):
    script = {0: side.buying(qty=1), 1: side.selling(qty=1)}
    result = play(script, side.bars(100, 100, 101.5), fee_flat=1)
    assert result.trades["pnl"].to_list() == [approx(-0.5)]
    assert result.stats["win_rate"] == 0


def test_partial_sales_each_pay_the_flat_fee(side):
    script = {0: side.buying(qty=10), 1: side.selling(qty=4), 2: side.selling(qty=6)}
    result = play(script, side.bars(*[FLAT] * 4), fee_flat=5)
    assert result.equity[-1] == 100_000 - 15
    assert result.trades["fees"].to_list() == [15]


def test_carry_counts_the_weekend(side):
    days = np.array(["2024-01-04", "2024-01-05", "2024-01-08"], dtype="datetime64[D]")
    bars = side.bars(FLAT, FLAT, FLAT, time=days)
    result = play({0: side.selling(qty=100)}, bars, borrow_rate=0.0365, swap_long=0.01)
    assert list(result.equity) == approx([100_000, 100_000, 99_997])
    assert result.stats["carry"] == approx(3)


@pytest.mark.parametrize("adjusted", [False, True])
def test_dividend(side, adjusted):
    bars = side.bars(FLAT, FLAT, FLAT, dividend=[0, 5, 1], adjusted=adjusted)
    result = play({0: side.buying(qty=10)}, bars)
    assert (
        result.equity[-1] - 100_000 == result.stats["dividends"] == side.sign * 10 * (not adjusted)
    )


def test_a_deposit_is_no_return(side):
    bars = side.bars(*[FLAT] * 4)
    result = play({0: side.buying(qty=5)}, bars, cash=1_000, deposits={"2024-01-03": 1_000})
    assert list(result.equity) == [1_000, 1_000, 2_000, 2_000]
    assert result.stats["total_return"] == result.stats["max_drawdown"] == 0


def test_two_orders_share_the_volume_cap(side):
    def send(ctx):
        side.buy(ctx, qty=6)
        side.buy(ctx, qty=6)

    result = play({0: send}, side.bars(FLAT, FLAT, 101, volume=[100] * 3), volume_cap=0.1)
    assert side.fills(result) == [(6, 100, "market"), (4, 100, "market"), (2, 101, "market")]
    assert result.refusals["reason"].to_list() == ["volume cap"]


def test_drawdown_counts_from_the_starting_cash(side):
    result = play({0: side.buying(qty=1)}, side.bars(100, (100, 100, 90, 90), 95), cash=100)
    assert list(result.equity) == [100, 90, 95]
    assert result.stats["max_drawdown"] == approx(0.1)


def test_annualising_by_the_bars_observed():
    days = np.busday_offset("2023-01-02", np.arange(521))
    days = np.delete(days, np.arange(15, 521, 30))  # holidays
    time = (days[:, None] + (570 + 15 * np.arange(26)).astype("timedelta64[m]")).ravel()
    result = play({}, bars_of(*[100] * len(time), time=time))
    assert result.stats["periods_per_year"] == approx(26 * 252, rel=0.01)


def test_an_hourly_bar_is_visible_once_it_has_closed():
    time = np.datetime64("2024-01-02T09:00") + (15 * np.arange(9)).astype("timedelta64[m]")
    seen = bars_of(*range(1, 10), time=time).timeframe("1h", lambda hours: hours.close)
    # The bars stamped 09:45 and 10:45 close at 10:00 and 11:00.
    np.testing.assert_array_equal(seen, [np.nan] * 3 + [4] * 4 + [8] * 2)


@pytest.mark.parametrize("bad", [-1.0, float("nan"), float("inf")])
@pytest.mark.parametrize(
    "name", ["qty", "value", "weight", "risk", "limit", "stop", "stop_loss", "take_profit"]
)
def test_a_bad_number_names_its_argument_and_bar(side, name, bad):
    options = {name: bad} if name in ("value", "weight", "risk") else {"qty": 1, name: bad}
    bars = bars_of(*[FLAT] * 4)

    class ByRules(fs.Strategy):
        def rules(self, bars):
            signal = {"enter" if side.sign > 0 else "enter_short": np.arange(len(bars)) == 2}
            return fs.Rules(**signal, **options)

    with pytest.raises(fs.ForestepError, match=f"^{name} .* at bar 2"):
        play({2: lambda ctx: (ctx.buy if side.sign > 0 else ctx.sell)(**options)}, bars)
    with pytest.raises(fs.ForestepError, match=f"^{name} .* at bar 2"):
        fs.backtest(ByRules(), bars)
