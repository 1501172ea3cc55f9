"""Strategies that trade each symbol by its own signals."""

import numpy as np

import forestep as fs
from forestep import indicators as ta


class BuyAndHold(fs.Strategy):
    """Buys equal shares of the symbols at the first chance, holds them, and invests deposits."""

    def rules(self, bars: fs.Bars) -> fs.Rules:
        return fs.Rules(enter=True, invest_deposits=True)


class SmaCross(fs.Strategy):
    """Long while the fast average is above the slow one; optionally short while below."""

    fast: int = 10
    slow: int = 30
    short: bool = False

    def rules(self, bars: fs.Bars) -> fs.Rules:
        fast, slow = ta.sma(bars.close, self.fast), ta.sma(bars.close, self.slow)
        self.track(fast, f"SMA {self.fast}")
        self.track(slow, f"SMA {self.slow}")
        up = fast > slow
        return fs.Rules(enter=up, exit=~up, enter_short=fast < slow if self.short else None)


class RsiReversion(fs.Strategy):
    """Buys when the RSI is below `buy_below`, and sells when it is back above `sell_above`."""

    period: int = 14
    buy_below: float = 30
    sell_above: float = 50

    def rules(self, bars: fs.Bars) -> fs.Rules:
        rsi = ta.rsi(bars.close, self.period)
        self.track(rsi, f"RSI {self.period}")
        return fs.Rules(enter=rsi < self.buy_below, exit=rsi > self.sell_above)


class Breakout(fs.Strategy):
    """Buys a close above the highs of `period` bars, and trails a stop `stop_atr` ATRs behind."""

    period: int = 20
    atr_period: int = 14
    stop_atr: float = 3.0

    def rules(self, bars: fs.Bars) -> fs.Rules:
        ceiling = np.append(np.nan, ta.rolling_max(bars.high, self.period)[:-1])
        distance = self.stop_atr * ta.atr(bars.high, bars.low, bars.close, self.atr_period)
        self.track(ceiling, f"High of {self.period}")
        return fs.Rules(enter=(bars.close > ceiling) & (distance > 0), trailing_stop=distance)
