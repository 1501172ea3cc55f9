"""Bars of different lengths, offsets and zones in one account, and one clock in every output."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from tests.trading.scripted import bars_of, fault, play, rows, stamps

MINUTE = np.timedelta64(1, "m")


def on_bar_of(symbol, index, act):
    """A strategy that acts once, when this bar of this symbol has closed."""

    class Triggered(fs.Strategy):
        def on_bar(self, ctx):
            if ctx[symbol].has_bar and ctx[symbol].index == index:
                act(ctx)

    return Triggered()


def hours_and_half_hours(side):
    return {
        "A": side.bars(*[100] * 5, time=stamps("2024-01-02T09:00", 5, 60)),
        "B": side.bars(100, 101, 102, 103, 104, time=stamps("2024-01-02T09:30", 5, 60)),
    }


def test_an_order_skips_the_bar_that_is_already_open(side):
    strategy = on_bar_of("A", 1, lambda ctx: side.buy(ctx["B"], qty=1))
    result = fs.backtest(strategy, hours_and_half_hours(side))
    assert rows(result.fills, "time", "price") == [("01-02 11:30", side.price(102))]


def test_a_bar_shows_only_once_it_has_ended(side):
    seen = []
    bars = hours_and_half_hours(side)
    fs.backtest(on_bar_of("A", 1, lambda ctx: seen.append(ctx["B"].close)), bars, guard=False)
    assert seen == [100]
    assert fs.Universe(bars).matrix("close")[:4, 1] == approx(
        side.price(np.array([np.nan, 100, 100, 101])), nan_ok=True
    )


@pytest.mark.parametrize(
    "second_thought",
    [lambda order: order.cancel(), lambda order: order.modify(limit=80)],
    ids=["cancel", "modify"],
)
def test_an_order_cannot_be_taken_back_from_a_bar_that_has_begun(second_thought):
    bars = {
        "DAY": bars_of(100, (100, 100, 90, 91), 91),
        "HOUR": bars_of(*[100] * 72, time=stamps("2024-01-01", 72, 60)),
    }
    orders = []
    script = {
        23: lambda ctx: orders.append(ctx["DAY"].buy(qty=1, limit=95)),
        36: lambda ctx: second_thought(orders[0]),
    }
    assert rows(play(script, bars).fills, "time", "price") == [("01-02", 95)]


def test_a_delayed_order_can_be_seen_and_cancelled():
    seen = []

    def think_twice(ctx):
        order = ctx["B"].buy(qty=1)
        seen.append((order.waiting, len(ctx["B"].orders)))
        order.cancel()
        seen.append((order.waiting, len(ctx["B"].orders)))

    bars = {
        name: bars_of(*[100] * 5, time=stamps(first, 5, 60))
        for name, first in (("A", "2024-01-02T09:00"), ("B", "2024-01-02T09:30"))
    }
    assert fs.backtest(on_bar_of("A", 1, think_twice), bars).fills.is_empty()
    assert seen == [(True, 1), (False, 0)]


def test_midnight_in_new_york_begins_before_midnight_utc_ends(side):
    bars = {
        "COIN": side.bars(*[100] * 4, timezone="UTC"),
        "FUND": side.bars(100, 101, 102, 103, timezone="America/New_York"),
    }
    result = fs.backtest(on_bar_of("COIN", 1, lambda ctx: side.buy(ctx["FUND"], qty=1)), bars)
    assert rows(result.fills, "time", "price") == [("01-03 05:00", side.price(102))]


def test_a_daily_close_trades_at_the_next_sessions_first_minute(side):
    time = np.concatenate([stamps(f"2024-01-0{day}T09:30", 390, 1) for day in (1, 2, 3)])
    bars = {"D": side.bars(100, 100, 100), "M": side.bars(*[100] * len(time), time=time)}
    bars = {name: one.with_session("09:30-16:00") for name, one in bars.items()}
    for symbol, when in (("M", "01-02 09:30"), ("D", "01-02")):
        strategy = on_bar_of("D", 0, lambda ctx, symbol=symbol: side.buy(ctx[symbol], qty=1))
        assert rows(fs.backtest(strategy, bars).fills, "time") == [(when,)]


def test_the_same_money_is_not_spent_in_a_long_and_in_a_short_bar(side):
    bars = {
        "DAY": side.bars(*[100] * 3),
        "HOUR": side.bars(*[100] * 72, time=stamps("2024-01-01", 72, 60)),
    }
    script = {
        23: lambda ctx: side.buy(ctx["DAY"], weight=0.7),
        30: lambda ctx: side.buy(ctx["HOUR"], weight=0.7),
    }
    assert sorted(side.fills(play(script, bars))) == [(300, 100, "market"), (700, 100, "market")]


def test_a_rotation_waits_for_the_sale_that_pays_for_it():
    bars = {
        "DAY": bars_of(*[100] * 4),
        "HOUR": bars_of(*[100] * 96, time=stamps("2024-01-01", 96, 60)),
    }

    def rotate(ctx):
        ctx["DAY"].target(weight=0)
        ctx["HOUR"].target(weight=1)

    result = play({23: lambda ctx: ctx["DAY"].target(weight=1), 47: rotate}, bars)
    assert (result.position("DAY")[-1], result.position("HOUR")[-1]) == (0, 1000)


class Follow(fs.Strategy):
    """Holds the second symbol while the first one's last bar rose."""

    def weights(self, bars):
        rose = bars.matrix(lambda one: one.close > one.open)[:, 0] == 1
        return np.column_stack([np.zeros(len(rose)), rose])


def test_a_zone_is_no_window_on_the_future():
    shifted, control = (fs.backtest(Follow(), fault(name)) for name in ("zones", "zones_control"))
    assert control.stats["total_return"] == approx(0.0555, abs=1e-4)
    assert shifted.stats["total_return"] == approx(0.0555, abs=0.01)


def test_a_few_daily_bars_are_no_window_on_their_hours():
    bars = fault("short_mix")
    fills = fs.backtest(on_bar_of("DAILY", 4, lambda ctx: ctx["HOURLY"].buy(qty=1)), bars).fills
    assert rows(fills, "time") == [("01-06",)]


def grouped(minutes, length, offset, zone=None):
    """Bars of `length` minutes from a minute series with no gaps, the first `offset` minutes in."""
    count = (len(minutes) - offset) // length
    part = {
        name: getattr(minutes, name)[offset:][: count * length].reshape(count, length)
        for name in ("time", "open", "high", "low", "close")
    }
    time = pl.Series(part["time"][:, 0])
    return fs.Bars(
        time=time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else time,
        open=part["open"][:, 0],
        high=part["high"].max(axis=1),
        low=part["low"].min(axis=1),
        close=part["close"][:, -1],
    )


@pytest.mark.parametrize(("signal", "traded"), [((60, 0), (60, 30)), ((15, 0), (5, 0))])
def test_a_market_does_not_foretell_itself(shared, signal, traded):
    minutes = fs.read_bars(shared / "bars/history/EURUSD_M1/DAT_ASCII_EURUSD_M1_201703.csv")
    minutes = minutes.replaced({"time": stamps("2017-03-01", len(minutes), 1).astype("M8[us]")})
    result = fs.backtest(Follow(), {"A": grouped(minutes, *signal), "B": grouped(minutes, *traded)})
    returns = np.diff(np.log(result.equity))
    assert abs(returns.mean() / returns.std() * np.sqrt(len(returns))) < 2.5


class Restless(fs.Strategy):
    """Sends, changes and cancels orders in every symbol, by all that it can see of the others."""

    def on_bar(self, ctx):
        seen = sum(ctx[s].close for s in ctx.symbols if ctx[s].index >= 0) + ctx.equity / 1000
        random = np.random.default_rng(int(seen * 1e6))
        own, roll = ctx[ctx.symbols[random.integers(len(ctx.symbols))]], random.random()
        if own.index < 0:
            return
        if roll < 0.15:
            own.cancel()
        elif roll < 0.3:
            own.close_position()
        elif roll < 0.5:
            own.target(weight=random.uniform(-0.7, 0.7))
        elif roll < 0.8:
            (own.buy if roll < 0.7 else own.sell)(weight=random.random(), tag=str(ctx.index))
        elif own.orders:
            own.orders[0].modify(qty=random.integers(1, 200))


@pytest.mark.parametrize("seed", range(25))
def test_no_minute_after_a_bar_began_changes_an_order_that_fills_in_it(seed):
    random = np.random.default_rng(seed)
    zones = ["UTC", "America/New_York", "Asia/Kolkata", "Europe/Berlin"]
    shapes = {
        name: (int(length), int(random.integers(length)), zones[random.integers(4)])
        for name, length in zip(
            "ABCD", random.choice([3, 5, 15, 20, 60], 2 + seed % 3), strict=False
        )
    }
    moves = random.normal(0, 0.002, 600)

    def fills(moves):
        prices = 100 * np.exp(np.append(0, moves.cumsum()))
        open, close = prices[:-1], prices[1:]
        candles = np.column_stack([open, np.maximum(open, close), np.minimum(open, close), close])
        minutes = bars_of(*candles, time=stamps("2024-03-10T02:00", len(moves), 1))
        bars = {name: grouped(minutes, *shape) for name, shape in shapes.items()}
        found = fs.backtest(Restless(), bars, commission=0.001).fills
        began = (found["time"].to_numpy() - minutes.time[0]) // MINUTE
        return found.with_columns(minute=began).sort("minute", "symbol", maintain_order=True)

    real = fills(moves)
    assert len(real) > 5
    for cut in random.choice(real["minute"].to_numpy(), 3):
        other = fills(np.append(moves[:cut], random.normal(0, 0.004, len(moves) - cut)))
        so_far = pl.col("minute") <= cut
        assert other.filter(so_far).equals(real.filter(so_far))


def test_every_output_keeps_one_clock(tmp_path):
    bars = bars_of(*[100] * 5, time=stamps("2024-01-02T09:30", 5, 1), timezone="America/New_York")
    seen = []

    class Logging(fs.Strategy):
        def on_bar(self, ctx):
            if ctx.index == 1:
                seen.append(ctx.time)
                ctx.buy(qty=1)

        def on_fill(self, ctx, fill):
            seen.extend([ctx.time, fill.time])

    result = fs.backtest(Logging(), bars)
    assert [str(time)[11:16] for time in seen] == ["09:31", "09:32", "09:32"]
    for column in (result.fills["time"], result.trades["entry_time"]):
        assert column.dtype.time_zone == "America/New_York"
        assert column[0].isoformat() == "2024-01-02T09:32:00-05:00"
    result.export(tmp_path)
    for table in ("fills", "trades", "equity"):
        text = (tmp_path / f"{table}.csv").read_text()
        assert "09:32" in text
        assert "-05" in text


def test_a_portfolio_keeps_the_first_symbols_clock():
    time = stamps("2024-01-02T09:30", 5, 1)
    bars = {
        "NY": bars_of(*[100] * 5, time=time, timezone="America/New_York"),
        "CHI": bars_of(*[100] * 5, time=time - 60, timezone="America/Chicago"),
    }
    seen = []
    script = {
        0: lambda ctx: ctx["CHI"].buy(qty=1, until=ctx.time + MINUTE),
        1: lambda ctx: seen.extend([ctx.time, ctx["CHI"].time]),
    }
    assert rows(play(script, bars).fills, "time") == [("01-02 09:31",)]
    assert seen == [np.datetime64("2024-01-02T09:31")] * 2


@pytest.mark.parametrize("seed", range(4))
def test_a_run_that_is_given_its_bars_one_by_one_is_the_backtest(seed):
    from forestep.trading.strategy.signals import decide

    minutes = fs.sample_bars(300, step="m", seed=seed)
    universe = fs.Universe(
        {"A": grouped(minutes, 5, 0), "B": grouped(minutes, 5 + 10 * (seed % 2), seed // 2)}
    )
    settings, strategy, session = fs.Settings(commission=0.001, risk_free=0.05), Restless(), None
    for steps in range(12, len(universe.time) + 1):
        market = fs.Market(universe.head(steps), settings, ongoing=universe.symbols)
        decisions = decide(strategy, market.universe)
        if session:
            session.continue_on(market, decisions)
        session = session or fs.Session(strategy, market, decisions)
        session.advance(steps)
    records, whole = fs.Records.of(session.run), fs.backtest(Restless(), universe, **vars(settings))
    assert np.array_equal(records.fills, whole.records.fills)
    assert np.array_equal(records.equity, whole.equity)


def test_a_day_order_lasts_a_session_that_crosses_midnight(side):
    bars = side.bars(100, 100, 100, 94, time=stamps("2024-01-01T22:00", 4, 60))
    script = {0: side.buying(qty=1, limit=95, tif="day")}
    assert side.fills(play(script, bars)) == []
    assert side.fills(play(script, bars.with_session("18:00-17:00"))) == [(1, 94, "limit")]
