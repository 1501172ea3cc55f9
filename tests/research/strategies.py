"""Strategies and bars that the research tests share."""

import numpy as np

import forestep as fs
from forestep import indicators as ta


class Cross(fs.Strategy):
    fast: int = 10
    slow: int = 30

    def rules(self, bars):
        up = ta.sma(bars.close, self.fast) > ta.sma(bars.close, self.slow)
        return fs.Rules(enter=up, exit=~up, qty=10)


class CrossByBar(fs.Strategy):
    fast: int = 10
    slow: int = 30

    def setup(self, bars):
        self.gap = self.track(ta.sma(bars.close, self.fast) - ta.sma(bars.close, self.slow))

    def on_bar(self, ctx):
        if self.gap.now > 0:
            if not ctx.position:
                ctx.buy(qty=10)
        elif ctx.position:
            ctx.close_position()


class Peeking(fs.Strategy):
    ahead: int = 0

    def rules(self, bars):
        up = np.append(bars.close[self.ahead :], np.zeros(self.ahead))[: len(bars)] > bars.open
        return fs.Rules(enter=up, exit=~up)


def bars_of(close):
    start = np.append(close[0], close[:-1])
    return fs.Bars(
        time=np.busday_offset("2000-01-03", np.arange(len(close))),
        open=start,
        high=np.maximum(start, close),
        low=np.minimum(start, close),
        close=close,
    )


def trending(count=3_000, seed=0):
    """A planted edge: the drift keeps its sign for 100 bars at a time."""
    random = np.random.default_rng(seed)
    drift = np.repeat(random.choice([-0.003, 0.003], count // 100), 100)
    return bars_of(100 * np.exp(np.cumsum(drift + random.normal(0, 0.01, count))))
