"""Turns a signal, written once, into a strategy of each style."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import forestep as fs


class Case(NamedTuple):
    """Each part makes a strategy for some bars. `honest` is the same idea without the leak."""

    strategy: Callable
    honest: Callable | None = None


def frame(bars):
    columns = {name: getattr(bars, name) for name in ("open", "high", "low", "close", "volume")}
    return pd.DataFrame(columns, index=pd.DatetimeIndex(bars.local_time))


def ahead(values, by=1):
    return np.append(values[by:], np.full(min(by, len(values)), np.nan))


def behind(values, by=1):
    return np.append(np.full(min(by, len(values)), np.nan), values[:-by])


def with_rules(make):
    class WithRules(fs.Strategy):
        def rules(self, bars):
            return make(bars)

    return lambda _: WithRules()


def in_numpy(signal):
    """Long while `signal(bars)` is true."""
    return with_rules(lambda bars: fs.Rules(enter=(up := signal(bars)), exit=~up))


def in_pandas(signal):
    """Long while `signal(frame)` is true."""
    return in_numpy(lambda bars: np.asarray(signal(frame(bars)), dtype=bool))


def with_weights(weights):
    class WithWeights(fs.Strategy):
        def weights(self, bars):
            return np.asarray(weights(frame(bars[bars.symbols[0]])), dtype=float)

    return lambda _: WithWeights()


def by_bar(prepare, wants):
    """Keeps `prepare(strategy, bars)`, and is long while `wants(kept, ctx)` is true."""

    class ByBar(fs.Strategy):
        def setup(self, bars):
            self.kept = prepare(self, bars)

        def on_bar(self, ctx):
            if not wants(self.kept, ctx):
                if ctx.position:
                    ctx.close_position()
            elif not ctx.position:
                ctx.buy(weight=1)

    return lambda _: ByBar()


def kept(signal):
    """`setup` keeps `signal(frame)` as an array, and `on_bar` reads it at the current bar."""
    return by_bar(lambda _, b: np.asarray(signal(frame(b))), lambda up, ctx: up[ctx.index])


def tracked(signal):
    return by_bar(lambda s, b: s.track(signal(frame(b)) * 1.0), lambda up, _: up.now > 0)


def returns(f):
    return f.close.pct_change()


def coming(f, bars=1):
    return f.close.shift(-bars) / f.close - 1


def cross(f, fast=10, slow=30):
    return f.close.rolling(fast).mean() > f.close.rolling(slow).mean()


def rsi(f, period=14):
    change = f.close.diff()
    gain = change.clip(lower=0).ewm(alpha=1 / period).mean()
    return 100 * gain / change.abs().ewm(alpha=1 / period).mean()


def volatility(f, period=20):
    return returns(f).rolling(period).std()


def turbulent(f, times=1.5):
    return volatility(f) > times * volatility(f).rolling(250).mean()


def latch(on, off):
    """True from each `on` until the next `off`."""
    return pd.Series(np.where(on, 1.0, np.where(off, 0.0, np.nan)), on.index).ffill() > 0
