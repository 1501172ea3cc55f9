"""Short scripted runs, written for a long and mirrored for a short."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import forestep as fs

FLAT = (100, 100, 100, 100)
LEVELS = ("limit", "stop", "stop_loss", "take_profit")


def bars_of(*rows, time=None, **columns):
    """Daily bars from a Monday, from (open, high, low, close) rows or single prices."""
    open, high, low, close = np.array([np.broadcast_to(row, 4) for row in rows], dtype=float).T
    if time is None:
        time = np.datetime64("2024-01-01") + np.arange(len(rows)).astype("timedelta64[D]")
    return fs.Bars(time=time, open=open, high=high, low=low, close=close, **columns)


def play(script, bars, **settings):
    """Calls `script[step](ctx)` at the close of each step that has an entry."""

    class Scripted(fs.Strategy):
        def on_bar(self, ctx):
            if ctx.index in script:
                script[ctx.index](ctx)

    return fs.backtest(Scripted(), bars, **settings)


@dataclass
class Side:
    """For a short, prices are reflected about 100 and buys become sells."""

    sign: int

    def price(self, price):
        return 100 + self.sign * (price - 100)

    def bars(self, *rows, **columns):
        reflected = [self.price(np.broadcast_to(row, 4)) for row in rows]
        order = [0, 1, 2, 3] if self.sign > 0 else [0, 2, 1, 3]
        return bars_of(*(row[order] for row in reflected), **columns)

    def levels(self, options):
        return {
            name: self.price(value) if name in LEVELS and np.isscalar(value) else value
            for name, value in options.items()
        }

    def buy(self, ctx, **options):
        return (ctx.buy if self.sign > 0 else ctx.sell)(**self.levels(options))

    def sell(self, ctx, **options):
        return Side(-self.sign).buy(ctx, **Side(-self.sign).levels(self.levels(options)))

    def buying(self, **options):
        return lambda ctx: self.buy(ctx, **options)

    def selling(self, **options):
        return lambda ctx: self.sell(ctx, **options)

    def fills(self, result):
        """(qty, price, reason) of each fill, as the long would have it."""
        rows = result.fills.select("qty", "price", "reason").rows()
        return [(round(self.sign * q, 9), round(self.price(p), 9), why) for q, p, why in rows]


def fault(name, **reading):
    """Made-up bars on which a backtest once went wrong."""
    return fs.read_bars(Path(__file__).parent / "inputs" / name, **reading)


def stamps(first, count, minutes):
    return np.datetime64(first, "m") + np.arange(count) * minutes


def rows(frame, *names):
    """Some columns of a table as tuples, with times as text and numbers rounded."""

    def plain(cell):
        if hasattr(cell, "strftime"):
            return cell.strftime("%m-%d %H:%M").removesuffix(" 00:00")
        return round(cell, 6) if isinstance(cell, float) else cell

    return [tuple(map(plain, row)) for row in frame.select(*names).rows()]
