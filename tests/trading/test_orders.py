"""Order types, sizes and exits beyond the worked cases."""

import numpy as np
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import FLAT, bars_of, play

IN = (1, 100, "market")


@pytest.mark.parametrize(
    ("size", "qty"),
    [
        ({"value": 500}, 5),
        ({"weight": 0.25}, 25),
        ({"risk": 0.01, "stop_loss": 96}, 25),
        ({"risk": 0.01, "trailing_stop": fs.percent(5)}, 20),
    ],
)
def test_sizes_use_the_fill_price(side, size, qty):
    result = play({0: side.buying(**size)}, side.bars(99, FLAT), cash=10_000)
    assert side.fills(result) == [(qty, 100, "market")]


@pytest.mark.parametrize(
    ("order", "settings", "filled", "reason"),
    [
        ({"weight": 2}, {}, 10, "not enough cash"),
        ({"qty": 2.7}, {"lot": 1}, 2, "lot step"),
        ({"value": 50}, {"lot": 1}, 0, "lot step"),
        ({"qty": 0}, {}, 0, "size of zero"),
        ({"risk": 0.01, "stop_loss": 101}, {}, 0, "price already past the stop"),
    ],
)
def test_every_cut_has_a_reason(side, order, settings, filled, reason):
    result = play({0: side.buying(**order)}, side.bars(FLAT, FLAT), cash=1_000, **settings)
    assert result.refusals.select("filled", "reason").rows() == [(side.sign * filled, reason)]
    assert reason in str(result)


def test_a_reversal_that_cannot_be_paid_still_closes(side):
    script = {0: side.buying(qty=1), 1: side.selling(qty=500)}
    assert side.fills(play(script, side.bars(*[FLAT] * 3), cash=1_000)) == [IN, (-1, 100, "market")]


def test_a_reversal_is_two_trades_that_share_the_fee(side):
    script = {0: side.buying(qty=1), 1: side.selling(qty=4)}
    result = play(script, side.bars(100, 100, 102, 101), fee_flat=4)
    assert result.trades.select("qty", "pnl", "fees", "open").rows() == [
        (1, -3, 5, False),
        (3, 0, 3, True),
    ]


def test_sums_of_fractions_close_exactly(side):
    script = {0: side.buying(qty=0.1), 1: side.buying(qty=0.2), 2: side.selling(qty=0.3)}
    assert play(script, side.bars(*[FLAT] * 4)).stats["open_trades"] == 0


def test_on_close_fills_at_the_next_close(side):
    result = play({0: side.buying(qty=1, on_close=True)}, side.bars(FLAT, (100, 104, 99, 103)))
    assert side.fills(result) == [(1, 103, "on_close")]


def test_ioc_has_only_the_open(side):
    bars = side.bars(FLAT, (100, 100, 90, 91), 91)
    assert side.fills(play({0: side.buying(qty=1, limit=95, tif="ioc")}, bars)) == []


@pytest.mark.parametrize(("until", "fills"), [("2024-01-02", 0), ("2024-01-03", 1)])
def test_good_till_date_includes_its_date(side, until, fills):
    result = play({0: side.buying(qty=1, limit=95, until=until)}, side.bars(100, 100, 94))
    assert len(result.fills) == fills


@pytest.mark.parametrize(("dip", "fills"), [(2, 1), (3, 0)])
def test_a_day_order_lasts_its_whole_day(side, dip, fills):
    time = np.array(["2024-01-02T10", "2024-01-02T11", "2024-01-02T12", "2024-01-03T10"], "M8[h]")
    bars = side.bars(*(94 if bar == dip else 100 for bar in range(4)), time=time)
    assert len(play({0: side.buying(qty=1, limit=95, tif="day")}, bars).fills) == fills


def test_a_triggered_stop_limit_waits_for_its_limit(side):
    order = side.buying(qty=1, stop=105, limit=106)
    result = play({0: order}, side.bars(100, 108, (107, 107, 104, 104)))
    assert side.fills(result) == [(1, 106, "stop_limit")]


def test_a_trailing_stop_follows_the_closes_and_never_loosens(side):
    bars = side.bars(100, 100, (100, 120, 100, 110), 107, (107, 107, 101, 102))
    result = play({0: side.buying(qty=1, trailing_stop=5)}, bars)
    assert side.fills(result) == [IN, (-1, 105, "trailing_stop")]


def test_a_trailing_entry(side):
    result = play({0: side.buying(qty=1, trail=3)}, side.bars(100, 95, 90, (91, 96, 91, 95)))
    assert side.fills(result) == [(1, 93, "trailing_stop")]


def test_time_exit(side):
    result = play({0: side.buying(qty=1, max_bars=2)}, side.bars(100, 100, 101, 102, 103))
    assert side.fills(result) == [IN, (-1, 102, "time_exit")]
    assert result.trades["bars"].to_list() == [2]


def test_modify_moves_a_waiting_order_and_then_its_exits(side):
    orders, answers = [], []
    script = {
        0: lambda ctx: orders.append(side.buy(ctx, qty=1, limit=90, stop_loss=80)),
        1: lambda ctx: answers.append(orders[0].modify(qty=2, limit=side.price(98))),
        2: lambda ctx: answers.append(orders[0].modify(stop_loss=side.price(96))),
        3: lambda ctx: answers.append(orders[0].modify(qty=3)),
    }
    result = play(script, side.bars(100, 100, (100, 100, 97, 99), (99, 99, 95, 95)))
    assert side.fills(result) == [(2, 98, "limit"), (-2, 96, "stop_loss")]
    assert answers == [True, True, False]


def test_cancelling_all_orders_keeps_the_exits(side):
    script = {0: side.buying(qty=1, stop_loss=95), 1: lambda ctx: ctx.cancel()}
    assert side.fills(play(script, side.bars(100, 100, 90))) == [IN, (-1, 90, "stop_loss")]


def test_exits_never_sell_more_than_is_held(side):
    script = {0: side.buying(qty=5, stop_loss=95), 1: side.selling(qty=3)}
    assert side.fills(play(script, side.bars(100, 100, 100, 90)))[-1] == (-2, 90, "stop_loss")


def test_a_capped_stop_keeps_selling(side):
    bars = side.bars(100, 100, 90, 99, volume=[0, 100, 60, 100])
    result = play({0: side.buying(qty=10, stop_loss=95)}, bars, volume_cap=0.1)
    assert side.fills(result)[1:] == [(-6, 90, "stop_loss"), (-4, 99, "stop_loss")]


def test_slippage_stays_in_the_bar_and_the_spread_comes_on_top(side):
    bars = side.bars(100, (100, 101, 99, 100), spread=[0, 0.5])
    result = play({0: side.buying(qty=10)}, bars, slippage=0.05, spread="file")
    assert side.fills(result) == [(10, 101, "market")]
    assert (result.stats["slippage_cost"], result.stats["spread_cost"]) == (10, 2.5)
    assert result.equity[-1] == 100_000 - 12.5


def test_a_split_changes_the_shares_and_the_levels_but_not_the_equity():
    bars = bars_of(100, 100, 25, (25, 25, 20, 21), split=[1, 1, 4, 1])
    result = play({0: lambda ctx: ctx.buy(qty=10, stop_loss=92)}, bars)
    assert list(result.equity) == [100_000, 100_000, 100_000, 99_920]
    assert list(result.position()) == [0, 10, 40, 0]
    assert result.trades.select("qty", "entry_price", "exit_price").rows() == [(40, 25, 23)]


def test_a_sale_inside_one_bar_funds_no_purchase_inside_another():
    bars = {
        "A": bars_of(100, 100, (100, 110, 100, 105)),
        "B": bars_of(100, 100, (100, 100, 90, 95)),
    }
    script = {
        0: lambda ctx: ctx["A"].buy(qty=10, take_profit=105),
        1: lambda ctx: ctx["B"].buy(qty=10, limit=95),
    }
    result = play(script, bars, cash=1_000)
    assert result.refusals.select("symbol", "reason").rows() == [("B", "not enough cash")]


def test_scarce_cash_goes_to_the_order_sent_first():
    flat = bars_of(100, 100)
    result = play(
        {0: lambda ctx: [ctx[s].buy(qty=8) for s in "BA"]}, {"A": flat, "B": flat}, cash=1_000
    )
    assert result.fills["symbol"].to_list() == ["B"]


def test_terms_by_symbol():
    bars = {"ES": bars_of(100, 100, 101), "SPY": bars_of(100, 100, 101)}
    script = {0: lambda ctx: [ctx[symbol].buy(qty=1) for symbol in ctx.symbols]}
    result = play(script, bars, fee_flat=1, instruments={"ES": {"multiplier": 50, "fee_flat": 2}})
    assert result.trades.select("symbol", "pnl").rows() == [("ES", 48), ("SPY", 0)]


def test_on_fill_sees_tags_and_its_orders_trade_from_the_next_bar():
    class Flipper(fs.Strategy):
        def setup(self, bars):
            self.events = []

        def on_bar(self, ctx):
            self.events.append(ctx.index)
            if ctx.index == 0:
                ctx.buy(qty=2, tag="in")

        def on_fill(self, ctx, fill):
            self.events.append((fill.qty, fill.price, fill.tag))
            ctx.close_position(tag="out")

    strategy = Flipper()
    result = fs.backtest(strategy, bars_of(100, 101, 102))
    assert result.strategy.events == [0, (2, 101, "in"), 1, (-2, 102, "out"), 2]
    assert result.trades.select("tag", "exit_tag", "exit_reason").rows() == [("in", "out", "exit")]


def test_prices_below_zero_give_money_results_and_no_meaningless_return():
    bars = bars_of(-10, -10, -8, -8)
    script = {0: lambda ctx: ctx.buy(qty=5, take_profit=-8), 2: lambda ctx: ctx.buy(weight=1)}
    result = play(script, bars)
    assert result.trades.select("pnl", "return").rows() == [(10, None)]
    assert result.refusals["reason"].to_list() == ["price not above zero"]
    assert np.isnan(result.stats["buy_and_hold_return"])


def test_a_ruined_account_is_liquidated_and_its_figures_stay_sane():
    result = play({0: lambda ctx: ctx.sell(weight=1)}, bars_of(100, 100, 250, 260, 50), cash=1_000)
    assert result.fills["reason"].to_list() == ["market", "liquidation"]
    assert result.stats["total_return"] == approx(-1.5)
    assert result.stats["sharpe"] < 0
    assert np.isnan(result.stats["annual_return"])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda ctx: ctx.buy(), "exactly one of qty="),
        (lambda ctx: ctx.buy(qty=1, value=5), "exactly one of"),
        (lambda ctx: ctx.buy(qty="ten"), "qty must be a number"),
        (lambda ctx: ctx.buy(qty=1, stoploss=5), "Did you mean 'stop_loss'"),
        (lambda ctx: ctx.buy(qty=1, stop_loss=110, take_profit=90), "swapped"),
        (lambda ctx: ctx.buy(risk=0.01), "needs a stop_loss"),
        (lambda ctx: ctx.buy(qty=1, max_bars=0), "max_bars must be 1 or more"),
        (lambda ctx: ctx.buy(qty=1, tif="week"), "Unknown tif"),
        (lambda ctx: ctx.buy(qty=1, until="soon"), "until must be a date"),
        (lambda ctx: ctx.set_exits(stop_loss=90), "no position"),
        (lambda ctx: ctx["asest"], "Did you mean 'asset'"),
        (lambda ctx: [ctx.buy(qty=1, limit=1) for _ in range(10_001)], "More than 10000 orders"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(fs.ForestepError, match=message):
        play({0: action}, bars_of(100, 100))
