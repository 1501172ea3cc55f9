"""Seeded random order streams, checked against what must hold for any of them."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import forestep as fs
from forestep._core import trading as core
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market

SEEDS = range(60)
STEPS = 80


def random_bars(random, count=STEPS, gaps=False):
    """Prices on a coarse grid, so that levels are often touched exactly."""
    close = 100 + np.cumsum(random.integers(-3, 4, count)).clip(-60, None)
    open = np.append(100, close[:-1]) + random.integers(-2, 3, count)
    days = (
        np.sort(random.choice(count * 5 // 4, count, replace=False)) if gaps else np.arange(count)
    )
    return fs.Bars(
        time=np.datetime64("2024-01-01") + days.astype("timedelta64[D]"),
        open=open,
        high=np.maximum(open, close) + random.integers(0, 4, count),
        low=np.minimum(open, close) - random.integers(0, 4, count),
        close=close,
        volume=random.integers(1, 60, count),
        dividend=(random.random(count) < 0.05) * 0.5,
    )


def random_settings(random):
    choices = {
        "commission": 0.002,
        "fee_flat": 0.5,
        "fee_minimum": 1,
        "fee_per_unit": 0.01,
        "slippage": 0.004,
        "spread": 0.1,
        "volume_cap": 0.5,
        "borrow_rate": 0.05,
        "swap_long": 0.01,
        "lot": 0.5,
        "multiplier": 2,
        "leverage": 3,
        "path": "better",
        "deposits": {"2024-01-20": 500},
    }
    return {"cash": 5_000} | {name: v for name, v in choices.items() if random.random() < 0.4}


class Stream(fs.Strategy):
    """Sends every kind of order. An order's tag is its limit, so that fills can be held to it."""

    seed: int = 0
    long_only: bool = False

    def setup(self, bars):
        self.random = np.random.default_rng(self.seed)
        self.accounts = []

    def on_bar(self, ctx):
        self.accounts.append((ctx.cash, [ctx[symbol].position for symbol in ctx.symbols]))
        for symbol in ctx.symbols:
            while ctx[symbol].index >= 0 and self.random.random() < 0.45:
                self.act(ctx[symbol])

    def act(self, ctx):
        random = self.random
        side = 1 if self.long_only or random.random() < 0.5 else -1
        roll = random.random()
        if roll < 0.1:
            return ctx.close_position(on_close=roll < 0.03)
        if roll < 0.15:
            return ctx.cancel()
        if roll < 0.22:
            return ctx.target(weight=side * random.random() * 0.6)
        if roll < 0.26 and ctx.position:
            return ctx.set_exits(trailing_stop=3, take_profit=fs.points(4))
        sizes = [{"qty": random.integers(1, 30)}, {"value": 900}, {"weight": 0.7}]
        options = sizes[random.integers(3)]
        for name, chance, value in (
            ("limit", 0.4, ctx.close - side * random.integers(-2, 5)),
            ("stop", 0.3, ctx.close + side * random.integers(-1, 5)),
            ("trail", 0.05, 2),
            ("stop_loss", 0.4, ctx.close - side * random.integers(1, 6)),
            ("take_profit", 0.4, ctx.close + side * random.integers(1, 6)),
            ("trailing_stop", 0.15, fs.percent(3)),
            ("max_bars", 0.2, random.integers(1, 5)),
            ("tif", 0.3, ["day", "ioc"][random.integers(2)]),
        ):
            if random.random() < chance:
                options[name] = value
        options["on_close"] = roll > 0.9 and not options.keys() & {"stop", "trail"}
        if ctx.orders and random.random() < 0.2:
            options["oco"] = ctx.orders[-1]
        return (ctx.buy if side > 0 else ctx.sell)(**options, tag=options.get("limit"))


def random_run(seed, **params):
    random = np.random.default_rng(seed)
    bars = {name: random_bars(random, gaps=seed % 2) for name in "ABC"[: 1 + seed % 3]}
    settings = random_settings(random)
    result = fs.backtest(Stream(seed=seed, **params), bars, **settings)
    return result.strategy, bars, settings, result


@pytest.mark.parametrize("seed", SEEDS)
def test_the_account_identity_holds_at_every_step(seed):
    _, bars, settings, result = random_run(seed)
    universe, fills = fs.Universe(bars), result.fills
    units = settings.get("multiplier", 1)
    change = np.zeros(len(result.time))
    change[np.searchsorted(result.time, np.datetime64("2024-01-20"))] += 500 * (
        "deposits" in settings
    )
    for symbol, own in bars.items():
        trades = fills.filter(pl.col("symbol") == symbol)
        at = np.searchsorted(own.time, trades["time"].to_numpy())
        qty, price, fee = (trades[name].to_numpy() for name in ("qty", "price", "fee"))
        before = np.cumsum(np.bincount(at, qty, minlength=len(own)))[:-1]
        days = np.diff(own.time) / np.timedelta64(1, "D")
        carry = days * np.where(
            before < 0,
            -before * own.close[:-1] * settings.get("borrow_rate", 0) / 365,
            before * settings.get("swap_long", 0),
        )
        gain = np.append(0, units * (before * (np.diff(own.close) + own.dividend[1:]) - carry))
        gain += np.bincount(at, units * qty * (own.close[at] - price) - fee, minlength=len(own))
        change[np.searchsorted(universe.time, own.time)] += gain
    assert len(fills) > 0
    assert result.equity == approx(5_000 + np.cumsum(change), abs=1e-6)
    earned = result.equity[-1] - 5_000 - result.stats["deposits"]
    assert result.trades["pnl"].sum() == approx(earned, abs=1e-6)
    assert result.trades["fees"].sum() == approx(fills["fee"].sum())


@pytest.mark.parametrize("seed", SEEDS)
def test_fills_stay_inside_their_bar_their_limit_and_the_volume_cap(seed):
    strategy, bars, settings, result = random_run(seed)
    used = {}
    for time, symbol, qty, price, _, reason, limit in result.fills.rows():
        own = bars[symbol]
        (bar,) = np.flatnonzero(own.time == np.datetime64(time))
        assert own.low[bar] <= price <= own.high[bar]
        if limit and reason in ("limit", "stop_limit", "on_close"):
            assert qty * (price - float(limit)) <= 0
        used[symbol, bar] = used.get((symbol, bar), 0) + abs(qty)
        assert used[symbol, bar] <= settings.get("volume_cap", np.inf) * own.volume[bar] + 1e-9
    held = np.array([positions for _, positions in strategy.accounts])
    for place, symbol in enumerate(bars):
        assert result.position(symbol) == approx(held[:, place], abs=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_later_bars_never_change_an_earlier_fill(seed):
    _, bars, settings, result = random_run(seed)
    cut = result.time[25 + seed % 40]
    changed = {}
    for symbol, own in bars.items():
        arrays = own.arrays()
        del arrays["local_time"]
        for name in ("open", "high", "low", "close", "volume"):
            arrays[name] = np.where(own.time > cut, arrays[name][::-1] + 7, arrays[name])
        changed[symbol] = fs.Bars(**arrays)
    other = fs.backtest(Stream(seed=seed), changed, **settings)
    earlier = pl.col("time") <= cut
    assert other.fills.filter(earlier).equals(result.fills.filter(earlier))
    assert np.array_equal(other.equity[result.time <= cut], result.equity[result.time <= cut])


@pytest.mark.parametrize("seed", SEEDS)
def test_purchases_never_overdraw_a_cash_account(seed):
    random = np.random.default_rng(seed)
    bars = {name: random_bars(random, gaps=True) for name in "ABC"}
    strategy = Stream(seed=seed, long_only=True)
    result = fs.backtest(strategy, bars, cash=2_000, commission=0.01, slippage=0.003, spread=0.2)
    assert min(cash for cash, _ in result.strategy.accounts) >= 0


@pytest.mark.parametrize("seed", SEEDS)
def test_skipping_idle_bars_changes_nothing(seed):
    random = np.random.default_rng(seed)
    arrays = random_bars(random, 300).arrays()
    bars = fs.Bars(**{name: arrays[name] for name in arrays.keys() - {"dividend"}})
    signals = dict(
        zip(
            ("enter", "exit", "enter_short", "exit_short"),
            random.random((4, 300)) < 0.05,
            strict=True,
        )
    )
    choices = {
        "limit": fs.points(2),
        "stop": fs.points(1),
        "stop_loss": fs.points(6),
        "take_profit": fs.percent(7),
        "trailing_stop": 9,
        "max_bars": 12,
        "entry_bars": 3,
        "weight": 2.9,
    }
    options = {name: value for name, value in choices.items() if random.random() < 0.4}

    class Skipping(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(**{name: on[: len(bars)] for name, on in signals.items()}, **options)

    class Stepping(Skipping):
        def on_fill(self, ctx, fill):
            """With a callback, the engine visits every bar."""

    settings = random_settings(random)
    skipped, stepped = (fs.backtest(style(), bars, **settings) for style in (Skipping, Stepping))
    assert skipped.fills.equals(stepped.fills)
    assert np.array_equal(skipped.equity, stepped.equity)
    assert skipped.stats == stepped.stats


def every_stage(strategy, bars, settings):
    """A market that may go on is never surveyed, so the broker takes no short way through it."""
    return Engine().run(strategy, Market(bars, fs.Settings(**settings), ongoing=[bars.symbol]))


def assert_same_records(short, long):
    for name, ours, theirs in zip(short.records._fields, short.records, long.records, strict=True):
        assert repr(np.asarray(ours).tolist()) == repr(np.asarray(theirs).tolist()), name


def eventful_bars(random, count):
    """Some of them have halts, dividends or a split."""
    arrays = {name: one.copy() for name, one in random_bars(random, count).arrays().items()}
    del arrays["local_time"]
    if random.random() < 0.5:
        del arrays["dividend"]
    halted = random.random(count) < random.choice([0, 0.05])
    for name in ("open", "high", "low"):
        arrays[name][halted] = arrays["close"][halted]
    arrays["volume"][halted] = 0
    if random.random() < 0.3:
        arrays["split"] = np.where(np.arange(count) == count // 2, 2.0, 1.0)
        for name in ("open", "high", "low", "close"):
            arrays[name] /= np.cumprod(arrays["split"])
    return fs.Bars(**arrays)


@pytest.mark.parametrize("seed", range(300))
def test_going_from_fill_to_fill_changes_nothing(seed):
    random, count = np.random.default_rng(seed), 200
    bars = eventful_bars(random, count)
    sides = ("enter", "exit", "enter_short", "exit_short")[: random.choice([2, 4])]
    often = random.choice([0.03, 0.1, 0.5])
    options = {side: random.random(count) < often for side in sides}
    choices = {
        "stop_loss": [fs.points(4), fs.percent(random.uniform(0, 5, count)), bars.close][seed % 3],
        "take_profit": fs.percent(4),
        "trailing_stop": 5,
        "break_even": fs.points(2),
        "max_bars": 1 + seed % 9,
        "targets": [(fs.points(2), 0.5)],
        "reduce": random.random(count) < 0.05,
        "invest_deposits": True,
    }
    options |= {name: value for name, value in choices.items() if random.random() < 0.25}
    if isinstance(options.get("stop_loss"), np.ndarray):
        options["stop_loss"] = bars.split_adjusted().close
    sizes = [{}, {"qty": 20}, {"qty": 60.3}, {"value": 4_000}, {"weight": 2.9}, {"qty": 0}]
    options |= {"risk": 0.02} if "trailing_stop" in options else sizes[seed % 6]

    class Ruled(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(**options)

    settings = random_settings(random) | [{}, {"risk_free": 0.03}, {"tick": 0.25}][seed % 7 % 3]
    if seed % 5:
        settings.pop("volume_cap", None)
    short = fs.backtest(Ruled, bars, guard=False, **settings)
    assert_same_records(short, every_stage(Ruled(), bars, settings))


@pytest.mark.parametrize("seed", SEEDS)
def test_passing_quiet_bars_changes_no_callback(seed):
    random = np.random.default_rng(seed)
    bars, settings = eventful_bars(random, 200), random_settings(random)

    class Seldom(Stream):
        def act(self, ctx):
            if ctx.index % 7 == 0:
                super().act(ctx)

    short = fs.backtest(Seldom(seed=seed), bars, guard=False, **settings)
    long = every_stage(Seldom(seed=seed), bars, settings)
    assert short.strategy.accounts == long.strategy.accounts
    assert_same_records(short, long)


@pytest.mark.parametrize("count", [1, 2, 5, 36, 37, 2_052, 2_053, 5_000])
@pytest.mark.parametrize("symbols", [1, 3])
def test_a_curve_measured_in_pieces_equals_the_whole(count, symbols):
    bars = {f"S{seed}": fs.sample_bars(count, seed=seed) for seed in range(symbols)}
    market = Market(bars, fs.Settings(commission=0.001, risk_free=0.02 * (count % 2)))
    curve = market.buy_and_hold()
    last, pieces = core.measure_buy_and_hold(market.native, 1e-4)
    assert (last, repr(pieces)) == (curve[-1], repr(core.measure_curve(curve, 1e-4)))
    if count > 2:
        returns, peaks = np.diff(curve) / curve[:-1], np.maximum.accumulate(curve)
        downside = np.sqrt(np.mean(np.minimum(returns - 1e-4, 0) ** 2))
        wanted = returns.mean(), returns.std(ddof=1), downside, (1 - curve / peaks).max()
        assert pieces[1:5] == approx(wanted)


@pytest.mark.parametrize("seed", SEEDS)
def test_skipping_the_idle_steps_of_a_portfolio_changes_nothing(seed):
    random = np.random.default_rng(seed)
    bars = {}
    for name in "ABC":
        arrays = random_bars(random, 300, gaps=seed % 2).arrays()
        whole = fs.Bars(**{name: arrays[name] for name in arrays.keys() - {"dividend"}})
        bars[name] = whole[30:250] if name == "C" and seed % 3 == 0 else whole
    signals = {name: random.random((4, 300)) < 0.02 for name in bars}
    rows = random.uniform(-0.6, 0.6, (400, 3))
    rows[random.random(rows.shape) < 0.97] = np.nan

    class Ruled(fs.Strategy):
        def rules(self, bars):
            enter, leave, short, cover = signals[bars.symbol]
            own = {"enter": enter, "exit": leave, "enter_short": short, "exit_short": cover}
            return fs.Rules(**{name: on[: len(bars)] for name, on in own.items()})

    class Weighted(fs.Strategy):
        def weights(self, bars):
            return rows[: len(bars.time)]

    class Held(fs.Strategy):
        def rules(self, bars):
            return fs.Rules(enter=np.arange(len(bars)) == 0, invest_deposits=True)

    # At this leverage the weights run the account to ruin.
    settings = random_settings(random) if seed % 4 else {"leverage": 20, "maintenance_margin": 0}
    rows *= 1 if seed % 4 else 15
    for skipping in (Ruled, Weighted, Held):
        stepping = type("Stepping", (skipping,), {"on_fill": lambda self, ctx, fill: None})
        skipped, stepped = (
            fs.backtest(style, bars, guard=False, **settings) for style in (skipping, stepping)
        )
        assert skipped.fills.equals(stepped.fills)
        assert np.array_equal(skipped.equity, stepped.equity)
        assert skipped.stats == stepped.stats
    assert np.array_equal(stepped.market.buy_and_hold(), stepped.equity)
