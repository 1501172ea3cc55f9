"""A monthly rank rotation of 3,000 symbols x 5,000 days, from frames to statistics.

Each month it holds the 50 symbols that rose most in a year. The peer is pandas with vectorbt.
"""

import sys

import numpy as np
import pandas as pd

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from forestep import indicators as ta
from forestep.indicators import cross_section as cs

HELD, LOOKBACK, FEE, CASH = 50, 252, 0.001, 1e7


class Rotation(fs.Strategy):
    def weights(self, bars):
        momentum = ta.rocp(bars.matrix("close"), LOOKBACK)
        best = cs.top_n(momentum, HELD, at=bars.schedule("month_end"))
        return bars.rebalance("month_end", best * (0.99 / HELD))


def wide_frame(symbols, days):
    """Closes, with a column for each symbol. A third of them list late."""
    random = np.random.default_rng(0)
    closes = random.normal(0, 0.015, (days, symbols))
    np.exp(np.cumsum(closes, axis=0, out=closes), out=closes)
    listed = np.where(np.arange(symbols) % 3, 0, random.integers(0, days // 2, symbols))
    closes[np.arange(days)[:, None] < listed] = np.nan
    dates = pd.bdate_range("2005-01-03", periods=days, name="date")
    return pd.DataFrame(100 * closes, dates, [f"S{number:04}" for number in range(symbols)])


def long_frame(symbols, days):
    """The same as a database gives it: a row for each date and symbol."""
    closes = wide_frame(symbols, days).rename_axis(columns="symbol").stack().dropna()
    return closes.rename("close").reset_index()


def ours(frame):
    stats = fs.backtest(Rotation(), fs.read_bars(frame), cash=CASH, commission=FEE).stats
    return stats["final_equity"], stats["sharpe"], stats["max_drawdown"]


def with_vectorbt(frame):
    """It ranks the month ends alone, and is given only the symbols that are ever held."""
    import vectorbt

    closes = (
        frame.pivot(index="date", columns="symbol", values="close") if "symbol" in frame else frame
    )
    ends = np.flatnonzero(np.diff(closes.index.month))
    ends = ends[ends >= LOOKBACK]
    momentum = closes.iloc[ends] / closes.iloc[ends - LOOKBACK].to_numpy()
    best = momentum.rank(axis=1, ascending=False, method="first") <= HELD
    closes = closes.loc[:, best.any()]
    targets = np.full(closes.shape, np.nan)
    targets[ends + 1] = best[closes.columns] * (0.99 / HELD)
    # Sales first. Sorting the orders of every day, as call_seq="auto" does, takes several times as long.
    sequence = np.tile(np.arange(closes.shape[1]), (len(closes), 1))
    sequence[ends + 1] = np.argsort(np.diff(targets[ends + 1], axis=0, prepend=0), axis=1)
    value = vectorbt.Portfolio.from_orders(
        closes,
        targets,
        size_type="targetpercent",
        fees=FEE,
        init_cash=CASH,
        cash_sharing=True,
        group_by=True,
        call_seq=sequence,
        max_orders=2 * HELD * len(ends),
        freq="1D",
    ).value()
    returns = value.pct_change()
    return value.iloc[-1], returns.mean() / returns.std(), 1 - (value / value.cummax()).min()


def rotation(make, symbols, days, target=None):
    frame = make(symbols, days)
    equity = []
    jobs = [lambda run=run: equity.append(run(frame)[0]) for run in (ours, with_vectorbt)]
    own, peer = best_seconds(*jobs, rounds=1 if target else 3)
    assert np.ptp(equity) < 1e-6 * equity[0]
    label = f"rotation, {symbols:,} x {days:,}, {make.__name__.replace('_', ' ')}"
    detail = f"{own:.3g} s; pandas with vectorbt {peer:.3g} s"
    report(label, peer / own, at_least=target, detail=detail)
    if target:
        code = f"import {__spec__.name} as b; b.ours(b.{make.__name__}({symbols}, {days}))"
        report(f"{label}: peak memory", peak_megabytes(code), "MB", at_most=3_000)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("wide", "long"):
        make = {"wide": wide_frame, "long": long_frame}[name]
        rotation(make, 3_000, 5_000, target=5)
        rotation(make, 100, 2_500)
