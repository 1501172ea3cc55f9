"""How long a new bar takes to decide, by the length of the history and the number of symbols."""

import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import forestep as fs
from benchmarks.harness import report
from benchmarks.paper.checks import steps
from forestep import indicators as ta


class Tracked(fs.Strategy):
    """An `on_bar` strategy on a windowed, two recursive and a cumulative indicator."""

    def setup(self, bars: fs.Bars) -> None:
        self.trend = self.track(ta.ema(bars.close, 20) - ta.sma(bars.close, 200))
        self.range = self.track(ta.atr(bars.high, bars.low, bars.close))
        self.flow = self.track(ta.obv(bars.close, bars.volume))

    def on_bar(self, ctx: fs.Context) -> None:
        if not ctx.position and self.trend.now > 0 and self.flow.now > self.flow.ago(5):
            ctx.buy(weight=0.5, trailing_stop=fs.points(2 * self.range.now))


class WithPandas(fs.Strategy):
    """Code that the tracer cannot follow, which runs on the whole history for each bar."""

    def rules(self, bars: fs.Bars) -> fs.Rules:
        import pandas as pd

        close = pd.Series(bars.close)
        up = close.rolling(10).mean() > close.rolling(30).mean()
        return fs.Rules(enter=up, exit=~up)


def measure(label: str, strategy: Any, bars: Any, count: int, at_most: float | None = None) -> None:
    """The median time to push one step and read the next orders."""
    parts = steps(bars, len(fs.Universe(bars).time) - count)
    session, seconds = fs.LiveSession(strategy, next(parts), commission=0.0005), []
    for part in list(parts):
        began = time.perf_counter()
        session.push(part)
        len(session.next_orders)
        seconds.append(time.perf_counter() - began)
    median, slow = 1e3 * np.quantile(seconds, [0.5, 0.99])
    report(label, median, "ms", at_most=at_most, detail=f"99 in 100 under {slow:.3g} ms")


def measure_polls(size: int, folder: Path) -> None:
    """`PaperTrader.poll` on a file that has gained a line, and on one that has not changed."""
    path, count = folder / f"{size}.csv", 7
    rows = fs.sample_bars(size + count, step="m").to_polars()
    style: dict[str, Any] = {"float_precision": 5, "datetime_format": "%Y-%m-%d %H:%M:%S"}
    rows[:size].write_csv(path, **style)
    seconds = []
    with fs.PaperTrader("sma-cross", fs.FileFeed(sources=[path]), folder / str(size)) as trader:
        trader.poll()
        for row in range(size, size + count):
            with path.open("a") as file:
                file.write(rows[row].write_csv(include_header=False, **style))
            seconds.append([timeit.timeit(trader.poll, number=1) for _ in range(2)])
    grown, same = 1e3 * np.median(seconds, axis=0)
    report(f"A poll of a file of {size:,} rows", grown, "ms", detail=f"{same:.2g} ms unchanged")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (10_000, 100_000, 1_000_000):
            measure_polls(size, Path(scratch))
    for size in (10_000, 100_000, 1_000_000, 4_000_000):
        bars = fs.sample_bars(size, step="m")
        for name, strategy in {
            "sma-cross": "sma-cross",
            "breakout": "breakout",
            "on_bar": Tracked,
        }.items():
            measure(f"A bar after {size:,}, {name}", strategy, bars, 500, 5)
        if size <= 1_000_000:
            measure(f"A bar after {size:,}, pandas", WithPandas, bars, 20)
    symbols = {f"S{seed}": fs.sample_bars(2_500, seed=seed) for seed in range(500)}
    for name in ("sma-cross", "breakout", "momentum-rotation"):
        measure(f"A step of 500 symbols after 2,500, {name}", name, symbols, 40, 50)
