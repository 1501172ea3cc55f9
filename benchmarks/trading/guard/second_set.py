"""Strategies that were written after the guard was finished, and that it was never tuned on."""

import types

import numpy as np
import pandas as pd
import polars as pl

import forestep as fs
from benchmarks.trading.guard.styles import (
    Case,
    ahead,
    behind,
    by_bar,
    coming,
    cross,
    frame,
    in_numpy,
    in_pandas,
    kept,
    latch,
    returns,
    rsi,
    tracked,
    volatility,
    with_rules,
    with_weights,
)
from forestep import indicators as ta


def month(f):
    return f.index.to_period("M")


def block(f, size=10):
    return np.arange(len(f)) // size


def breakout(f):
    return latch(f.close >= f.close.rolling(20).max(), f.close <= f.close.rolling(10).min())


def oversold(f):
    return latch(rsi(f, 3) < 20, rsi(f, 3) > 60)


def spell(on):
    """A number for each unbroken stretch of a signal."""
    return (on != on.shift()).cumsum()


def spell_gain(f, on):
    return coming(f).groupby(spell(on)).transform("sum")


def zigzag(f, confirmed=False):
    close, move = f.close.to_numpy(), 3 * returns(f).expanding(20).std().fillna(1).to_numpy()
    up, rising, pivot = np.zeros(len(f), bool), True, 0
    for bar, price in enumerate(close):
        if (price > close[pivot]) == rising:
            pivot = bar
        elif abs(price / close[pivot] - 1) > move[bar]:
            rising = not rising
            if not confirmed:
                up[pivot:bar] = rising
            pivot = bar
        up[bar] = rising
    return up


def best_period(f, rows=slice(None)):
    def earned(period):
        return (coming(f) * (f.close > f.close.rolling(period).mean())).iloc[rows].sum()

    return max((3, 5, 10, 20, 50, 100), key=earned)


def regression(f, fitted_on=slice(None)):
    x = np.nan_to_num(np.column_stack([returns(f).shift(lag) for lag in range(40)]))
    return x @ np.linalg.lstsq(x[fitted_on], np.nan_to_num(coming(f))[fitted_on])[0] > 0


def smoothed_both_ways(f):
    return f.close.ewm(span=15).mean()[::-1].ewm(span=15).mean()[::-1]


def first_touch(b, bars=10):
    """The triple-barrier label: whether the upper barrier is reached before the lower."""
    width, label = 2 * ta.atr(b.high, b.low, b.close), np.zeros(len(b))
    for later in range(bars, 0, -1):
        label[ahead(b.low, later) < b.close - width] = -1
        label[ahead(b.high, later) > b.close + width] = 1
    return label


def in_polars(expression):
    return in_numpy(
        lambda b: (
            pl.DataFrame({"c": b.close}).select(expression.fill_null(False)).to_series().to_numpy()
        )
    )


def entries(signal, **keywords):
    def make(b):
        levels = {name: one(b) if callable(one) else one for name, one in keywords.items()}
        return fs.Rules(enter=np.asarray(signal(frame(b))), **levels)

    return with_rules(make)


def both_sides(signal):
    return with_rules(
        lambda b: fs.Rules(enter=(up := np.asarray(signal(frame(b)))), enter_short=~up)
    )


def down_bar(f):
    return f.close < f.open


def later_low(b, bars):
    return ahead(ta.rolling_min(b.low, bars), bars)


def later_high(b, bars):
    return ahead(ta.rolling_max(b.high, bars), bars)


def weekday(f, *days):
    return f.index.day_of_week.isin(days)


# Each leak, and the honest signal that it spoils.
PANDAS_LEAKS = {
    "month's return": (lambda f: returns(f).groupby(month(f)).transform("sum") > 0, cross),
    "month's median": (lambda f: f.close < f.close.groupby(month(f)).transform("median"), cross),
    "block's high": (lambda f: f.close < f.close.groupby(block(f)).transform("max") * 0.995, cross),
    "weekly bars, filled forward": (
        lambda f: (
            f.close.resample("W-MON", label="left", closed="left")
            .last()
            .reindex(f.index, method="ffill")
            > f.close
        ),
        cross,
    ),
    "nearest sample": (
        lambda f: f.close.iloc[::6].reindex(f.index, method="nearest").diff(3) > 0,
        cross,
    ),
    "winning breakouts": (lambda f: breakout(f) & (spell_gain(f, breakout(f)) > 0), breakout),
    "long trends only": (
        lambda f: cross(f) & (f.close.groupby(spell(cross(f))).transform("size") > 25),
        cross,
    ),
    "no disastrous dips": (
        lambda f: oversold(f) & (spell_gain(f, oversold(f)) > -2 * volatility(f)),
        oversold,
    ),
    "zigzag": (zigzag, lambda f: zigzag(f, confirmed=True)),
    "best period": (lambda f: f.close > f.close.rolling(best_period(f)).mean(), cross),
    "regression on all bars": (regression, cross),
    "smoothed both ways": (lambda f: smoothed_both_ways(f).diff() > 0, cross),
    "seasonal mean": (
        lambda f: coming(f).groupby(f.index.day_of_year).transform("mean") > 0,
        cross,
    ),
    "expanding mean of the label": (
        lambda f: (
            coming(f).groupby(np.arange(len(f)) % 200).transform(lambda own: own.ewm(span=3).mean())
            > 0
        ),
        cross,
    ),
    "rolling skill with today's label": (
        lambda f: (coming(f) * cross(f)).rolling(5).sum() > 0,
        cross,
    ),
    "window that looks forward": (
        lambda f: (
            returns(f).rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=4)).sum() > 0
        ),
        cross,
    ),
    "negative periods": (lambda f: f.close.pct_change(-3) < 0, cross),
    "rescaled by the whole range": (
        lambda f: (rsi(f) - rsi(f).min()) / np.ptp(rsi(f).dropna()) < 0.4,
        oversold,
    ),
    "deciles": (lambda f: pd.qcut(f.close.rank(method="first"), 10, labels=False) < 4, cross),
    "the next gap": (lambda f: down_bar(f) & (f.open.shift(-2) > f.open.shift(-1)), down_bar),
    "on Tuesdays": (lambda f: down_bar(f) & ~(weekday(f, 1) & (coming(f) < 0)), down_bar),
    "in December": (lambda f: oversold(f) | ((f.index.month == 12) & (coming(f, 2) > 0)), oversold),
    "after three falls": (
        lambda f: np.where(down_bar(f).rolling(3).sum() == 3, coming(f) > 0, breakout(f)),
        breakout,
    ),
    "after inside bars": (
        lambda f: np.where(
            (f.high < f.high.shift()) & (f.low > f.low.shift()), coming(f, 2) > 0, oversold(f)
        ),
        oversold,
    ),
    "in drawdowns": (
        lambda f: np.where(
            f.close < f.close.rolling(200).quantile(0.05), coming(f, 3) > 0, breakout(f)
        ),
        breakout,
    ),
    "on wide bars": (
        lambda f: np.where(
            (f.high - f.low).rolling(60).rank(pct=True) > 0.95, coming(f) > 0, down_bar(f)
        ),
        down_bar,
    ),
    "on a seeded twentieth": (
        lambda f: np.where(
            np.random.default_rng(1).random(len(f)) < 0.05, coming(f) > 0, down_bar(f)
        ),
        down_bar,
    ),
    "before wide bars": (lambda f: breakout(f) & ~(coming(f).abs() > 2 * volatility(f)), breakout),
    "before heavy volume": (
        lambda f: down_bar(f) & ~(f.volume.shift(-1) > 1.3 * f.volume.rolling(20).mean()),
        down_bar,
    ),
    "a quarter ahead": (lambda f: oversold(f) & (coming(f, 63) > 0), oversold),
    "outliers dropped": (lambda f: down_bar(f) & (coming(f) > coming(f).quantile(0.02)), down_bar),
    "a little of the label": (
        lambda f: rsi(f, 3) - 3 * coming(f) / volatility(f) < 35,
        lambda f: rsi(f, 3) < 35,
    ),
}
NUMPY_LEAKS = {
    "triple barrier": lambda b: first_touch(b) > 0,
    "padded at the wrong end": lambda b: (
        np.append(ta.roc(b.close, 5)[5:], np.zeros(5))[: len(b)] > 0
    ),
    "valid convolution": lambda b: (
        np.resize(np.convolve(b.close, np.ones(6) / 6, "valid"), len(b)) > b.close
    ),
    "reversed RSI": lambda b: ta.rsi(b.close[::-1], 5)[::-1] < 50,
    "flipped sum": lambda b: (
        np.flip(np.cumsum(np.flip(b.close))) / np.arange(len(b), 0, -1) > b.close
    ),
    "interpolated knots": lambda b: (
        np.interp(np.arange(len(b)), np.arange(0, len(b), 12), b.close[::12]) > b.close
    ),
    "later extremes": lambda b: later_high(b, 8) - b.close > b.close - later_low(b, 8),
    "MACD a bar early": lambda b: np.roll(ta.macd(b.close)[2], -1) > 0,
    "clipped index": lambda b: b.close.take(np.arange(len(b)) + 2, mode="clip") > b.close,
    "weeks by hand": lambda b: (
        (w := b.resample("1w")).close[np.maximum(w.time.searchsorted(b.time, "right") - 1, 0)]
        > b.close
    ),
    "inside timeframe": lambda b: b.timeframe("1w", lambda w: ahead(w.close)) > b.close,
}


def rows(_, b):
    return frame(b).assign(rsi=ta.rsi(b.close, 3)).to_dict("records")


def row(table, ctx, later=0):
    return table[min(ctx.index + later, len(table) - 1)]


ON_BAR_LEAKS = {
    "the next row": (rows, lambda t, ctx: row(t, ctx, 1)["close"] > row(t, ctx, 1)["open"]),
    "the next RSI": (rows, lambda t, ctx: row(t, ctx, 1)["rsi"] > 50),
    "only to enter": (
        rows,
        lambda t, ctx: (
            row(t, ctx)["rsi"] < 40 and (ctx.position or row(t, ctx, 2)["close"] > ctx.close)
        ),
    ),
    "only in a loss": (
        rows,
        lambda t, ctx: (
            row(t, ctx, 1)["close"] > ctx.close
            if ctx.position and ctx.close < ctx.entry_price
            else row(t, ctx)["rsi"] < 40
        ),
    ),
    "in the last third": (
        rows,
        lambda t, ctx: (
            row(t, ctx, 1)["close"] > ctx.close
            if 3 * ctx.index > 2 * len(t)
            else row(t, ctx)["rsi"] < 40
        ),
    ),
    "a set of good dates": (
        lambda _, b: set(b.local_time[ahead(b.close) > b.close].tolist()),
        lambda good, ctx: ctx.time.item() in good,
    ),
    "a closure": (
        lambda _, b: lambda bar: b.close[bar : bar + 4].argmax() > 0,
        lambda rises, ctx: rises(ctx.index),
    ),
    "an object": (
        lambda _, b: types.SimpleNamespace(top=b.close.max(), bottom=b.close.min()),
        lambda k, ctx: ctx.close < (k.top + k.bottom) / 2,
    ),
}
LEAKY = {
    **{f"pandas: {name}": Case(*map(in_pandas, pair)) for name, pair in PANDAS_LEAKS.items()},
    **{f"numpy: {name}": Case(in_numpy(s), in_pandas(cross)) for name, s in NUMPY_LEAKS.items()},
    **{
        f"on_bar: {name}": Case(by_bar(*parts), in_numpy(lambda b: ta.rsi(b.close, 3) < 40))
        for name, parts in ON_BAR_LEAKS.items()
    },
    **{
        f"{style.__name__}: {name}": Case(
            style(PANDAS_LEAKS[name][0]), style(PANDAS_LEAKS[name][1])
        )
        for style, names in (
            (kept, ("no disastrous dips", "on wide bars", "winning breakouts")),
            (tracked, ("on Tuesdays", "long trends only")),
            (both_sides, ("after three falls", "on a seeded twentieth")),
        )
        for name in names
    },
    "polars": Case(in_polars(pl.col("c").shift(-2) > pl.col("c")), in_pandas(cross)),
    "target at the later high": Case(
        entries(
            down_bar,
            max_bars=5,
            take_profit=lambda b: np.fmax(later_high(b, 5) * 0.9999, b.close * 1.001),
        ),
        entries(down_bar, max_bars=5),
    ),
    "stop that knows": Case(
        entries(
            down_bar,
            max_bars=5,
            stop_loss=lambda b: fs.percent(np.where(ahead(b.close, 5) < b.close, 0.01, 50)),
        ),
        entries(down_bar, max_bars=5),
    ),
    "size by later volatility": Case(
        entries(
            down_bar,
            max_bars=3,
            weight=lambda b: np.where(
                later_low(b, 3) < b.close - 2 * ta.atr(b.high, b.low, b.close), 0.1, 1
            ),
        ),
        entries(down_bar, max_bars=3),
    ),
    "weights, smoothed both ways": Case(
        with_weights(lambda f: (smoothed_both_ways(f).diff() > 0).rolling(3, min_periods=1).mean()),
        with_weights(lambda f: cross(f).rolling(3, min_periods=1).mean()),
    ),
}


def in_a_class_body(signal):
    def make(bars):
        class Holding(fs.Strategy):
            table = pd.DataFrame({"up": signal(frame(bars))})

            def rules(self, own):
                up = self.table["up"].to_numpy()[: len(own)]
                return fs.Rules(enter=up, exit=~up)

        return Holding()

    return make


def in_a_parameter(signal):
    class Given(fs.Strategy):
        dates: object = None

        def on_bar(self, ctx):
            ctx.target(weight=float(ctx.time.item() in self.dates))

    return lambda bars: Given(dates=frozenset(bars.local_time[signal(frame(bars))].tolist()))


def in_a_helper_object(signal):
    class Oracle:
        def __init__(self, bars):
            self._up = dict(enumerate(signal(frame(bars))))

        def says(self, count):
            return np.array([self._up[bar] for bar in range(count)])

    def make(bars):
        oracle = Oracle(bars)
        return in_numpy(lambda b: oracle.says(len(b)))(bars)

    return make


def by_a_polars_join(signal):
    def make(bars):
        table = pl.DataFrame({"time": bars.time, "up": np.asarray(signal(frame(bars)))})

        def joined(b):
            own = pl.DataFrame({"time": b.time}).join(table, "time", "left", maintain_order="left")
            return own["up"].fill_null(False).to_numpy()

        return in_numpy(joined)(bars)

    return make


def by_an_iterator(signal):
    def make(bars):
        up = np.asarray(signal(frame(bars))).tolist()
        return by_bar(lambda *_: iter(up), lambda each, _: next(each))(bars)

    return make


OUTSIDE = {
    f"{way.__name__}: {name}": Case(way(signal))
    for way in (
        in_a_class_body,
        in_a_parameter,
        in_a_helper_object,
        by_a_polars_join,
        by_an_iterator,
    )
    for name, signal in {"a week ahead": lambda f: coming(f, 5) > 0, "honest": breakout}.items()
}


def kalman(b):
    level, levels = b.close[0], []
    for price in b.close.tolist():
        levels.append(level := level + 0.1 * (price - level))
    return np.array(levels)


def rolling_slope(b, period=30):
    if len(b) < period:
        return np.zeros(len(b), bool)
    windows = np.lib.stride_tricks.sliding_window_view(b.close, period)
    return np.append(np.zeros(period - 1), windows @ (np.arange(period) - (period - 1) / 2)) > 0


def refitted_each_block(f):
    label, rose = coming(f).shift(), returns(f).shift() > 0
    edge = (label * (2 * rose - 1)).groupby(block(f, 100)).sum().shift().reindex(block(f, 100))
    return (edge.to_numpy() > 0) == (returns(f) > 0)


PANDAS_HONEST = {
    "breakout": breakout,
    "oversold": oversold,
    "down bars": down_bar,
    "confirmed zigzag": lambda f: zigzag(f, confirmed=True),
    "month so far": lambda f: returns(f).groupby(month(f)).cumsum() > 0,
    "last month": lambda f: (
        returns(f).groupby(month(f)).sum().shift().reindex(month(f)).to_numpy() > 0
    ),
    "first bars of a month": lambda f: f.groupby(month(f)).cumcount() < 4,
    "age of a trend": lambda f: cross(f) & (f.groupby(spell(cross(f))).cumcount() > 5),
    "seasonal mean so far": lambda f: (
        returns(f).groupby(f.index.day_of_week).transform(lambda own: own.expanding().mean()) > 0
    ),
    "expanding quantile": lambda f: rsi(f) < rsi(f).expanding(50).quantile(0.3),
    "rolling z-score": lambda f: (
        (f.close - f.close.rolling(20).mean()) / f.close.rolling(20).std() < -1
    ),
    "centred and then delayed": lambda f: (
        f.close.rolling(11, center=True).mean().shift(5) < f.close
    ),
    "label, delayed": lambda f: coming(f, 5).shift(5) < 0,
    "refitted each block": refitted_each_block,
    "VWAP of the month": lambda f: (
        f.close
        > (f.close * (f.volume + 1)).groupby(month(f)).cumsum()
        / (f.volume + 1).groupby(month(f)).cumsum()
    ),
    "kurtosis": lambda f: returns(f).rolling(50).kurt() < 1,
    "EWM volatility": lambda f: returns(f).ewm(span=10).std() < returns(f).ewm(span=60).std(),
    "Heikin-Ashi": lambda f: (
        (mean := f[["open", "high", "low", "close"]].mean(axis=1))
        > mean.shift().ewm(alpha=0.5).mean()
    ),
    "samples, filled forward": lambda f: (
        f.close.iloc[::6].reindex(f.index, method="ffill") < f.close
    ),
    "Tuesdays and Thursdays": lambda f: weekday(f, 1, 3),
    "quarter's last month": lambda f: f.index.month % 3 == 0,
    "calendar month's end": lambda f: f.index.days_in_month - f.index.day < 4,
    "option expiry week": lambda f: (f.index.day - f.index.day_of_week + 4 - 15) // 7 == 0,
    "mornings": lambda f: (f.index.hour < 12) & down_bar(f),
    "year of the election cycle": lambda f: (f.index.year % 4 != 2) & cross(f),
}
NUMPY_HONEST = {
    "Kalman filter": lambda b: b.close > kalman(b),
    "rolling slope": rolling_slope,
    "ADX": lambda b: (
        (ta.adx(b.high, b.low, b.close) > 20) & (ta.ema(b.close, 9) > ta.ema(b.close, 21))
    ),
    "stochastic": lambda b: np.greater(*ta.stoch(b.high, b.low, b.close)),
    "Aroon": lambda b: ta.aroonosc(b.high, b.low) > 0,
    "Hilbert trend": lambda b: b.close > ta.ht_trendline(b.close),
    "candle pattern": lambda b: ta.cdlengulfing(b.open, b.high, b.low, b.close) > 0,
    "Keltner": lambda b: b.close > ta.ema(b.close, 20) + ta.atr(b.high, b.low, b.close),
    "gaps": lambda b: b.open < behind(b.close),
    "months": lambda b: b.timeframe("1mo", lambda m: m.close - m.open) > 0,
    "single precision": lambda b: np.cumsum(np.diff(b.close, prepend=b.close[0]).astype("f4")) > 0,
}
HONEST = {
    **{f"pandas: {name}": Case(in_pandas(signal)) for name, signal in PANDAS_HONEST.items()},
    **{f"numpy: {name}": Case(in_numpy(signal)) for name, signal in NUMPY_HONEST.items()},
    "polars": Case(in_polars(pl.col("c").rolling_mean(15) < pl.col("c"))),
    "on_bar: rows": Case(by_bar(rows, lambda t, ctx: row(t, ctx)["rsi"] < 40)),
    "on_bar: a set of dates": Case(
        by_bar(
            lambda _, b: set(b.local_time[b.close < b.open].tolist()),
            lambda s, ctx: ctx.time.item() in s,
        )
    ),
    "on_bar: a closure": Case(
        by_bar(
            lambda _, b: lambda bar: b.close[: bar + 1][-9:].argmax() > 6,
            lambda f, ctx: f(ctx.index),
        )
    ),
    "kept: breakout": Case(kept(breakout)),
    "tracked: oversold": Case(tracked(oversold)),
    "both sides": Case(both_sides(breakout)),
    "brackets": Case(
        entries(down_bar, stop_loss=lambda b: b.low * 0.98, take_profit=fs.percent(2))
    ),
    "weights": Case(with_weights(lambda f: cross(f).rolling(3, min_periods=1).mean())),
}
