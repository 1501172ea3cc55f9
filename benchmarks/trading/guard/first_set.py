"""The strategies that the guard was built and tuned on."""

import functools

import numpy as np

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
    turbulent,
    volatility,
    with_rules,
    with_weights,
)
from forestep import indicators as ta


def trend(b):
    return ta.sma(b.close, 10) > ta.sma(b.close, 30)


def gain(b):
    return ahead(b.close) / b.close - 1


def steps(f):
    return np.arange(len(f))


def later(values, ctx, by=1):
    return values[min(ctx.index + by, len(values) - 1)]


def low_pass(close):
    spectrum = np.fft.rfft(close)
    spectrum[len(spectrum) // 20 :] = 0
    return np.fft.irfft(spectrum, len(close))


def swing_low(f, lag=0):
    low = f.low == f.low.rolling(11, center=True).min()
    high = f.high == f.high.rolling(11, center=True).max()
    return latch(low.shift(lag, fill_value=False), high.shift(lag, fill_value=False))


def week(f):
    return f.index.to_period("W")


def zscore(values):
    return (values - values.mean()) / values.std()


def sized(size):
    return with_rules(lambda b: fs.Rules(enter=True, max_bars=3, weight=size(b)))


def events(signal, **keywords):
    return with_rules(lambda b: fs.Rules(enter=np.asarray(signal(frame(b))), **keywords))


def dip(f):
    return returns(f) < -volatility(f)


PANDAS_LEAKS = {
    "next return": lambda f: coming(f) > 0,
    "next week": lambda f: coming(f, 5) > 0,
    "next month": lambda f: coming(f, 21) > 0,
    "next candle": lambda f: (f.close > f.open).shift(-1, fill_value=False),
    "difference the wrong way": lambda f: f.close.diff(-1) < 0,
    "signal moved back": lambda f: cross(f, 2, 5).shift(-1, fill_value=False),
    "centred mean": lambda f: f.close.rolling(21, center=True).mean() > f.close,
    "centred slope": lambda f: f.close.rolling(41, center=True).mean().diff() > 0,
    "reversed average": lambda f: f.close[::-1].ewm(span=10).mean()[::-1] > f.close,
    "week's close": lambda f: f.close.groupby(week(f)).transform("last") > f.close,
    "week's mean": lambda f: f.close.groupby(week(f)).transform("mean") > f.close,
    "backward fill": lambda f: f.close.where(steps(f) % 7 == 0).bfill() > f.close,
    "interpolation": lambda f: f.close.where(steps(f) % 9 == 0).interpolate().diff() > 0,
    "swings": swing_low,
    "whole z-score": lambda f: zscore(rsi(f)) < -0.5,
    "whole rank": lambda f: f.close.rank(pct=True) < 0.5,
    "coming low": lambda f: f.low[::-1].rolling(10).min()[::-1] > f.close * (1 - 2 * volatility(f)),
    "in turbulence": lambda f: np.where(turbulent(f), coming(f) > 0, cross(f)),
    "when oversold": lambda f: cross(f) | ((rsi(f) < 30) & (coming(f) > 0)),
    "vetoed at the month's end": lambda f: cross(f) & ~((f.index.day >= 28) & (coming(f) < 0)),
    "on Fridays": lambda f: np.where(f.index.day_of_week == 4, coming(f) > 0, cross(f)),
    "in October": lambda f: np.where(f.index.month == 10, coming(f) > 0, cross(f)),
    "dodges crashes": lambda f: cross(f) & ~(coming(f) < -3 * volatility(f)),
    "catches jumps": lambda f: cross(f) | (coming(f) > 3 * volatility(f)),
    "dodges bad weeks": lambda f: cross(f) & ~(coming(f, 5) < -4 * volatility(f)),
    "after the warm-up": lambda f: np.where(steps(f) > 1_500, coming(f) > 0, cross(f)),
    "for a while": lambda f: np.where(steps(f) // 400 == 4, coming(f) > 0, cross(f)),
    "every 17th bar": lambda f: np.where(steps(f) % 17 == 0, coming(f) > 0, cross(f)),
    "confirmed entries": lambda f: latch(cross(f) & (coming(f, 10) > 0), ~cross(f)),
    "early exits": lambda f: cross(f) & cross(f).shift(-3, fill_value=True),
    "coming calm": lambda f: volatility(f).shift(-20) < volatility(f),
}
NUMPY_LEAKS = {
    "roll": lambda b: np.roll(b.close, -1) > b.close,
    "difference padded at the end": lambda b: np.append(np.diff(b.close), 0) > 0,
    "gradient": lambda b: np.gradient(b.close) > 0,
    "convolution": lambda b: np.convolve(b.close, np.ones(9) / 9, "same")[: len(b)] > b.close,
    "low-pass filter": lambda b: low_pass(b.close) > b.close,
    "fit": lambda b: b.close < np.polyval(np.polyfit(steps(b), b.close, 7), steps(b)),
    "lowest from here": lambda b: np.minimum.accumulate(b.close[::-1])[::-1] > b.close * 0.99,
    "indicator moved back": lambda b: ahead(ta.sma(b.close, 20), 10) > b.close,
    "next high and low": lambda b: ahead(b.high) - b.close > b.close - ahead(b.low),
    "second next bar": lambda b: ahead(b.close, 2) > ahead(b.close),
    "when overbought": lambda b: np.where(ta.rsi(b.close) > 65, gain(b) > 0, trend(b)),
    "after a fall": lambda b: np.where(ta.roc(b.close, 3) < -1, gain(b) > 0, trend(b)),
}
LEAKY = {
    **{f"pandas: {name}": Case(in_pandas(s), in_pandas(cross)) for name, s in PANDAS_LEAKS.items()},
    **{f"numpy: {name}": Case(in_numpy(s), in_numpy(trend)) for name, s in NUMPY_LEAKS.items()},
    **{
        f"kept: {name}": Case(kept(PANDAS_LEAKS[name]), in_pandas(cross))
        for name in ("centred mean", "in turbulence", "vetoed at the month's end", "for a while")
    },
    **{
        f"tracked: {name}": Case(tracked(PANDAS_LEAKS[name]), in_pandas(cross))
        for name in ("swings", "when oversold", "dodges crashes")
    },
    **{
        f"on_bar: {name}": Case(
            by_bar(lambda _, b: (b.close, trend(b), ta.rsi(b.close)), wants), in_numpy(trend)
        )
        for name, wants in {
            "next index": lambda k, ctx: later(k[0], ctx) > ctx.close,
            "slice": lambda k, ctx: k[0][ctx.index : ctx.index + 6].mean() > ctx.close,
            "late": lambda k, ctx: (
                later(k[0], ctx) > ctx.close if ctx.index > 1_260 else k[1][ctx.index]
            ),
            "when overbought": lambda k, ctx: (
                later(k[0], ctx) > ctx.close if k[2][ctx.index] > 65 else k[1][ctx.index]
            ),
            "to leave": lambda k, ctx: (
                k[1][ctx.index] and not (ctx.position and later(k[0], ctx) < 0.99 * ctx.close)
            ),
            "next signal": lambda k, ctx: later(k[1], ctx, 2),
        }.items()
    },
    **{
        f"among many trades: {name}": Case(events(leak, max_bars=2), events(cross, max_bars=2))
        for name, leak in {
            "vetoed on Fridays": lambda f: (
                cross(f) & ~((f.index.day_of_week == 4) & (coming(f) < 0))
            ),
            "vetoed by the week": lambda f: cross(f) & ~((f.index.day >= 28) & (coming(f, 5) < 0)),
            "added in a calm": lambda f: cross(f) | (~turbulent(f, 0.7) & (coming(f) > 0)),
        }.items()
    },
    "size by the next bar": Case(
        sized(lambda b: np.where(gain(b) > 0, 1.0, 0.2)), sized(lambda b: 0.6)
    ),
    "dips that recover": Case(
        events(lambda f: dip(f) & (coming(f, 3) > 0), max_bars=3), events(dip, max_bars=3)
    ),
    "dips that do not crash": Case(
        events(lambda f: dip(f) & ~(coming(f) < -volatility(f)), max_bars=1),
        events(dip, max_bars=1),
    ),
    "limit at the next low": Case(
        with_rules(
            lambda b: fs.Rules(enter=trend(b), limit=np.fmin(ahead(b.low), b.close), max_bars=2)
        ),
        with_rules(lambda b: fs.Rules(enter=trend(b), limit=b.low, max_bars=2)),
    ),
    "weights by the next return": Case(
        with_weights(lambda f: (0.5 + coming(f) / volatility(f) / 10).clip(0, 1)),
        with_weights(lambda f: f.close * 0 + 0.5),
    ),
    "weights, zero at first": Case(
        with_weights(lambda f: (coming(f) > 0) & (steps(f) >= 1_260)), in_pandas(cross)
    ),
    "weights, in turbulence": Case(
        with_weights(lambda f: np.where(turbulent(f, 1.3), coming(f) > 0, (rsi(f) / 100).round(1))),
        with_weights(lambda f: (rsi(f) / 100).round(1)),
    ),
}


def from_outside(make):
    """`make(frame of all the bars)` gives a strategy's maker, as a notebook's earlier cell would."""
    return lambda bars: make(frame(bars))(bars)


def by_date(signal, mix=lambda _, up: up):
    def make(whole):
        up = signal(whole)
        return in_pandas(lambda f: mix(f, up.reindex(f.index, fill_value=False)))

    return from_outside(make)


def by_constructor(signal):
    class Given(fs.Strategy):
        def __init__(self, up):
            self.up = up

        def rules(self, bars):
            return fs.Rules(enter=self.up[: len(bars)], exit=~self.up[: len(bars)])

    return lambda bars: Given(np.asarray(signal(frame(bars))))


def by_index(signal):
    def make(bars):
        up = list(signal(frame(bars)))

        class Indexing(fs.Strategy):
            def on_bar(self, ctx):
                ctx.target(weight=float(up[ctx.index]))

        return Indexing()

    return make


def memoised(signal):
    def make(bars):
        memo = {}
        return in_pandas(lambda f: memo.setdefault("up", signal(f))[: len(f)])(bars)

    return make


def cached(signal):
    def make(bars):
        load = functools.cache(lambda: signal(frame(bars)))
        return in_pandas(lambda f: load()[: len(f)])(bars)

    return make


OUTSIDE = {
    f"{way.__name__}: {name}": Case(way(signal))
    for way in (by_date, by_constructor, by_index, memoised, cached)
    for name, signal in {"next return": PANDAS_LEAKS["next return"], "honest": cross}.items()
} | {
    "beside a cross": Case(by_date(lambda f: coming(f) > -0.02, lambda f, up: cross(f) & up)),
    "a figure of the whole": Case(
        lambda whole: in_numpy(lambda b: b.close < whole.close.mean())(whole)
    ),
}


def supertrend(b):
    band, up, level = 3 * ta.atr(b.high, b.low, b.close), np.zeros(len(b), bool), -np.inf
    for bar, (close, width) in enumerate(zip(b.close.tolist(), band.tolist(), strict=True)):
        up[bar] = close > level
        level = max(level, close - width) if up[bar] else min(level, close + width)
    return up


PANDAS_HONEST = {
    "cross": cross,
    "averages": lambda f: f.close.ewm(span=12).mean() > f.close.ewm(span=26).mean(),
    "RSI band": lambda f: latch(rsi(f) < 30, rsi(f) > 55),
    "expanding z-score": lambda f: rsi(f) < rsi(f).expanding().mean(),
    "rolling rank": lambda f: f.close.rolling(100).rank(pct=True) > 0.8,
    "rolling median": lambda f: f.close > f.close.rolling(51).median(),
    "window of time": lambda f: f.close > f.close.sort_index().rolling("30D").mean().to_numpy(),
    "channel": lambda f: latch(
        f.close > f.high.rolling(20).max().shift(), f.close < f.low.rolling(10).min().shift()
    ),
    "confirmed swings": lambda f: swing_low(f, lag=5),
    "week so far": lambda f: f.close > f.open.groupby(week(f)).transform("first"),
    "week's running high": lambda f: f.close >= f.close.groupby(week(f)).cummax(),
    "last week's close": lambda f: (
        f.close > f.close.groupby(week(f)).last().shift().reindex(week(f)).to_numpy()
    ),
    "calm": lambda f: cross(f) & ~turbulent(f),
    "skew": lambda f: returns(f).rolling(60).skew() < 0,
    "correlation": lambda f: returns(f).rolling(40).corr(returns(f).shift()) > 0,
    "drawdown": lambda f: f.close > 0.9 * f.close.cummax(),
    "Mondays": lambda f: f.index.day_of_week == 0,
    "turn of the month": lambda f: (f.index.day >= 27) | (f.index.day <= 3),
    "winter": lambda f: ~f.index.month.isin([5, 6, 7, 8, 9, 10]),
    "cross on weekdays": lambda f: cross(f) & (f.index.day_of_week < 4),
    "streak": lambda f: (returns(f) < 0).rolling(3).sum() == 3,
}
NUMPY_HONEST = {
    "trend": trend,
    "MACD": lambda b: ta.macd(b.close)[2] > 0,
    "bands": lambda b: b.close < ta.bbands(b.close)[2],
    "TA-Lib": lambda b: b.close > ta.kama(b.close),
    "parabolic stop": lambda b: b.close > ta.sar(b.high, b.low),
    "trailing convolution": lambda b: np.convolve(b.close, np.ones(9) / 9)[: len(b)] < b.close,
    "momentum": lambda b: b.close > behind(b.close, 60),
    "running mean": lambda b: b.close > np.cumsum(b.close) / (steps(b) + 1),
    "loop": supertrend,
    "weeks": lambda b: b.close > b.timeframe("1w", lambda weeks: ta.sma(weeks.close, 4)),
    "cycle": lambda b: steps(b) % 20 < 10,
    "seeded draws": lambda b: np.random.default_rng(0).random(len(b)) < 0.5,
}
HONEST = {
    **{f"pandas: {name}": Case(in_pandas(signal)) for name, signal in PANDAS_HONEST.items()},
    **{f"numpy: {name}": Case(in_numpy(signal)) for name, signal in NUMPY_HONEST.items()},
    **{
        f"kept: {name}": Case(kept(PANDAS_HONEST[name])) for name in ("RSI band", "Mondays", "calm")
    },
    **{f"tracked: {name}": Case(tracked(PANDAS_HONEST[name])) for name in ("cross", "channel")},
    "on_bar: slice": Case(
        by_bar(lambda _, b: b.close, lambda c, ctx: c[max(ctx.index - 20, 0)] < ctx.close)
    ),
    "on_bar: history": Case(
        by_bar(lambda *_: None, lambda _, ctx: ctx.history(9).close[0] < ctx.close)
    ),
    "on_bar: leaves at the end": Case(
        by_bar(lambda _, b: len(b), lambda n, ctx: ctx.index < n - 2)
    ),
    "dips": Case(events(dip, max_bars=3, stop_loss=fs.percent(2))),
    "limits": Case(with_rules(lambda b: fs.Rules(enter=trend(b), limit=b.low, max_bars=2))),
    "volatility target": Case(with_weights(lambda f: (0.005 / volatility(f)).clip(0, 1))),
}
