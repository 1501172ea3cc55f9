"""Whether a symbol can trade, and what splits do: delistings, halts, membership and real shares."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import FLAT, bars_of, fault, play, rows, stamps


@pytest.mark.parametrize(("haircut", "price"), [(0, 98), (0.5, 49)])
def test_a_delisted_symbol_is_settled_on_the_next_step(side, haircut, price):
    bars = {"GONE": bars_of(100, 100, 98), "LIVE": bars_of(*[100] * 6)}
    script = {
        0: lambda ctx: side.buy(ctx["GONE"], qty=10, stop_loss=80),
        4: lambda ctx: side.buy(ctx["GONE"], qty=10),
    }
    result = play(script, bars, delisting_haircut=haircut, fee_flat=1)
    assert rows(result.fills[1], "time", "qty", "price", "fee", "reason") == [
        ("01-04", -10 * side.sign, price, 0, "delisted")
    ]
    assert result.stats["final_cash"] == approx(99_999 + side.sign * 10 * (price - 100))
    assert result.refusals["reason"].to_list() == ["delisted"]
    assert np.isnan(fs.Universe(bars).matrix("close")[:, 0]).tolist() == [False] * 3 + [True] * 3


def test_a_delisted_symbols_money_is_free():
    class Switch(fs.Strategy):
        def weights(self, bars):
            early = np.arange(len(bars.time)) < 3
            return np.column_stack([early, ~early])

    assert fs.backtest(Switch(), fault("delisted")).stats["total_return"] == approx(1)


def test_a_pause_at_the_end_of_the_bars_is_no_delisting():
    weekdays = np.busday_offset("2024-01-01", np.arange(10))
    bars = {"STOCK": bars_of(*[100] * 10, time=weekdays), "COIN": bars_of(*[100] * 14)}
    assert fs.backtest("buy-and-hold", bars).stats["open_trades"] == 2
    assert fs.backtest("buy-and-hold", bars, end="2024-01-07").stats["open_trades"] == 2
    assert not np.isnan(fs.Universe(bars).head(7).matrix("close")).any()


def test_nothing_fills_in_a_halt(side):
    result = play({0: side.buying(qty=1), 1: side.selling(qty=1)}, fault("halt.csv"))
    assert rows(result.fills, "time", "price") == [("03-19", 100), ("03-22", 60)]
    targeted = play({1: lambda ctx: ctx.target(qty=side.sign)}, fault("halt.csv"))
    assert rows(targeted.fills, "time", "price") == [("03-22", 60)]


def test_flat_bars_of_a_symbol_without_volume_do_trade(side):
    assert side.fills(play({0: side.buying(qty=1)}, side.bars(100, 100))) == [(1, 100, "market")]


def test_a_symbol_given_as_data_is_never_traded():
    bars, other = fs.sample_bars(300), fs.sample_bars(400, seed=1)

    class Filtered(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=bars["other"] > 0)

    result = fs.backtest(Filtered(), bars, data={"other": other})
    assert np.array_equal(result.equity, fs.backtest("buy-and-hold", bars).equity)
    assert result.stats["buy_and_hold_return"] == result.stats["total_return"]
    seen = []
    play({5: lambda ctx: seen.append(ctx.value("other"))}, bars, data={"other": other})
    assert seen == [other.close[5]]


@pytest.mark.parametrize("by_target", [False, True])
def test_a_symbol_is_held_only_while_it_is_a_member(side, by_target):
    members = pl.DataFrame({"symbol": ["A"], "start": ["2024-01-03"], "end": ["2024-01-05"]})

    def insist(ctx):
        if by_target:
            ctx.target(qty=side.sign)
        elif not ctx.position:
            side.buy(ctx, qty=1)

    result = play(
        dict.fromkeys(range(8), insist), side.bars(*[100] * 8, symbol="A"), members=members
    )
    assert (side.sign * result.position()).tolist() == [0, 0, 1, 1, 1, 0, 0, 0]
    assert result.trades["exit_reason"].to_list() == ["left_index"]
    assert set(result.refusals["reason"]) == {"not in the index"}


def test_signals_see_no_crash_in_a_listed_split():
    raw, control = (
        fs.backtest("sma-cross", fault(f"raw_split{kind}.csv")) for kind in ("", "_control")
    )
    assert raw.stats["total_return"] == approx(0.3085, abs=5e-5)
    assert raw.equity == approx(control.equity, rel=1e-5)
    former = fs.backtest("sma-cross", fault("raw_split.csv"), signal_prices="raw")
    assert former.stats["total_return"] == approx(0.2711, abs=5e-5)


def test_a_quantity_worked_out_from_a_price_is_refused_after_a_split():
    bars = bars_of(100, 100, 50, 50, 50, 50, split=[1, 1, 2, 1, 1, 1])

    def by_bar(at, size):
        class ByBar(fs.Strategy):
            def on_bar(self, ctx):
                if ctx.index == at:
                    ctx.buy(**size(ctx))

        return ByBar

    def from_price(ctx):
        return {"qty": int(10_000 / ctx.close)}

    class ByRules(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=bars.time == np.datetime64(when), qty=10_000 / bars.close)

    when = bars.time[3]
    for strategy in (by_bar(3, from_price), ByRules):
        with pytest.raises(fs.ForestepError, match=r"quantities from prices.*after a split"):
            fs.backtest(strategy, bars)
        assert fs.backtest(strategy, bars, signal_prices="raw").fills["qty"].to_list() == [200]
    right = (
        by_bar(0, from_price),
        by_bar(3, lambda _: {"qty": 7}),
        by_bar(3, lambda _: {"value": 1e4}),
    )
    assert [fs.backtest(one, bars).fills["qty"][0] for one in right] == [100, 7, 200]


def test_fills_use_the_prices_and_shares_of_their_day(side):
    dip = (50, 50, 47, 50) if side.sign > 0 else (50, 53, 50, 50)
    bars, seen = bars_of(100, 100, 50, 50, dip, split=[1, 1, 2, 1, 1]), []

    def after_the_split(ctx):
        seen.extend([ctx.close, ctx.entry_price, ctx.position, ctx.history(3).close.tolist()])
        side.buy(ctx, qty=10, stop_loss=95)

    for market in (bars, fs.Market(bars).universe):
        result = play({0: side.buying(qty=10), 2: after_the_split}, market, fee_per_unit=0.1)
        stop = side.price(95) / 2
        assert rows(result.fills, "qty", "price", "fee") == [
            (10 * side.sign, 100, 1),
            (10 * side.sign, 50, 1),
            (-10 * side.sign, stop, 1),
        ]
        assert (side.sign * result.position()).tolist() == [0, 10, 20, 30, 20]
    assert seen[:4] == [100, 100, 20 * side.sign, [100, 100, 100]]


@pytest.mark.parametrize("by_target", [False, True])
def test_lots_and_fees_count_real_shares_where_prices_are_adjusted(side, by_target):
    bars = bars_of(25, 25, 25, raw_close=[100, 100, 100], adjusted=True)
    buy = (
        (lambda ctx: ctx.target(weight=side.sign * 0.95)) if by_target else side.buying(weight=0.95)
    )
    result = play({0: buy}, bars, cash=1_000, lot=1, fee_per_unit=0.5)
    assert rows(result.fills, "qty", "fee") == [(side.sign * 9 * 4, 4.5)]


def test_the_fraction_that_a_split_leaves_is_settled_in_cash(side):
    result = play({0: side.buying(qty=15)}, fault("split_lot.csv"), lot=1)
    assert result.position()[-1] == side.sign
    assert rows(result.fills[1], "qty", "price", "reason") == [
        (-0.5 * side.sign, 100, "cash_in_lieu")
    ]
    assert result.equity == approx(100_000)


@pytest.mark.parametrize(("after", "ratio"), [(50.5, 2), (14.4, 7), (1_010, 0.1)])
def test_an_unlisted_split_is_refused_until_it_is_explained(side, after, ratio):
    bars, script = bars_of(100, 100, 100, after, after), {0: side.buying(qty=10)}
    with pytest.raises(fs.ForestepError, match=r'2024-01-04 \(bar 3\).*gaps="split".*gaps="real"'):
        play(script, bars)
    with pytest.raises(fs.ForestepError, match="looks like"):
        fs.backtest("buy-and-hold", bars)
    for told in ({"gaps": "split"}, {"splits": {"2024-01-04": ratio}}):
        assert play(script, bars, **told).equity[-1] == approx(
            100_000 + side.sign * 10 * (after * ratio - 100)
        )
    for told in ({"gaps": "real"}, {"splits": {"asset": {"2024-01-04": 1}}}):
        assert play(script, bars, **told).equity[-1] == approx(
            100_000 + side.sign * 10 * (after - 100)
        )
    assert np.isnan(play({}, bars).stats["buy_and_hold_return"])


def test_apples_split_left_in_is_refused(shared):
    bars = fs.read_bars(shared / "bars/history/stocks/AAPL.csv", adjust=False)
    factor = np.where(bars.time < np.datetime64("2014-06-09"), 7, 1)
    prices = {name: getattr(bars, name) * factor for name in ("open", "high", "low", "close")}
    raw = fs.Bars(time=bars.time, volume=bars.volume, **prices)
    with pytest.raises(fs.ForestepError, match=r"2014-06-09.*7-for-1"):
        fs.backtest("buy-and-hold", raw)
    told = fs.backtest("buy-and-hold", raw, gaps="split").stats
    assert (
        told["total_return"]
        == told["buy_and_hold_return"]
        == approx(bars.close[-1] / bars.open[1] - 1)
    )


def test_finer_bars_settle_which_level_came_first(side):
    hours = side.bars(FLAT, (100, 112, 94, 100), time=stamps("2024-01-01", 2, 60))
    quarters = [FLAT] * 4 + [FLAT, (111, 112, 105, 105), (105, 105, 94, 95), (95, 100, 95, 100)]
    finer = side.bars(*quarters, time=stamps("2024-01-01", 8, 15))
    script = {0: side.buying(qty=1, stop_loss=95, take_profit=110)}
    assert side.fills(play(script, hours))[1] == (-1, 95, "stop_loss")
    settled = play(script, hours, finer=finer)
    assert side.fills(settled)[1] == (-1, 111, "take_profit")
    assert settled.stats["ambiguous_bars"] == 0
    partly = play(script, hours, finer=finer[:5])
    assert side.fills(partly)[1] == (-1, 95, "stop_loss")
    assert "missing for 1 of the 2 bars" in str(partly)
    with pytest.raises(fs.ForestepError, match="do not add up"):
        play(script, hours, finer=side.bars(*[90] * 8, time=finer.time))


def test_brackets_with_finer_bars_exit_as_on_the_minutes_themselves(shared):
    minutes = fs.read_bars(shared / "bars/history/EURUSD_M1")
    hours = minutes.resample("1h")
    last_minutes = np.searchsorted(minutes.time, hours.end) - 1

    class Brackets(fs.Strategy):
        def rules(self, bars):
            due = np.isin(np.arange(len(bars)), last_minutes) | (len(bars) == len(hours))
            odd = (bars.time.astype("M8[h]").astype(int) % 2).astype(bool)
            exits = {"stop_loss": fs.points(0.0004), "take_profit": fs.points(0.0005)}
            return fs.Rules(enter=due & odd, enter_short=due & ~odd, qty=1_000, **exits)

    def run(bars, **finer):
        return fs.backtest(Brackets(), bars, guard=False, slippage_points=1e-5, **finer)

    fine, settled, coarse = run(minutes), run(hours, finer=minutes), run(hours)
    columns = "qty", "price", "reason"
    assert len(fine.fills) > 5_000
    assert settled.fills.select(columns).equals(fine.fills.select(columns))
    assert coarse.stats["ambiguous_bars"] > 10 * settled.stats["ambiguous_bars"] > 0
