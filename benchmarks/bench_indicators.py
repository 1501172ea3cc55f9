"""Each kernel against TA-Lib, through the public call of both, on a synthetic random walk."""

from functools import partial
from statistics import geometric_mean

import numpy as np
import talib

from benchmarks.harness import best_seconds, report
from forestep import indicators as ta
from forestep.trading import sample_bars

INPUTS = {
    **dict.fromkeys(
        ["sma", "ema", "wma", "rsi", "macd", "bbands", "stddev", "roc", "max", "min"], ("close",)
    ),
    **dict.fromkeys(["cci", "trange", "atr", "adx", "stoch", "willr"], ("high", "low", "close")),
    "obv": ("close", "volume"),
    "mfi": ("high", "low", "close", "volume"),
}
SIZES = (1_000, 100_000, 1_000_000)


def time_both(name, bars, period):
    """Nanoseconds a bar, ours and TA-Lib's, after a check that the two compute the same."""
    args = [getattr(bars, column) for column in INPUTS[name]]
    if period and name not in ("trange", "obv"):
        args.append(period)
    jobs = partial(getattr(ta, name), *args), partial(getattr(talib, name.upper()), *args)
    np.testing.assert_allclose(*(np.array(job())[..., :2000] for job in jobs), atol=1e-6)
    seconds = best_seconds(*jobs, rounds=7, calls=max(1, 300_000 // len(bars)))
    return [taken / len(bars) * 1e9 for taken in seconds]


def main():
    samples = [sample_bars(size, step="m") for size in SIZES]
    for period in (None, 5, 200):
        label = f"period {period}" if period else "default periods"
        print(f"\n{label}: ns a bar, forestep / TA-Lib {talib.__version__} = speed-up")
        print(" " * 8 + "".join(f"{size:>22,} bars" for size in SIZES))
        ratios = []
        for name in INPUTS:
            times = [time_both(name, bars, period) for bars in samples]
            ratios.append([peer / ours for ours, peer in times])
            cells = (f"{ours:10.2f} /{peer:7.2f} ={peer / ours:5.1f}x" for ours, peer in times)
            print(f"{name:<8}{''.join(cells)}", flush=True)
        for size, column in zip(SIZES, zip(*ratios, strict=True), strict=True):
            where = f"{label}, {size:,} bars"
            mean_target, worst_target = (2, None) if size == 100_000 else (None, 1)
            report(f"{where}: geometric mean", geometric_mean(column), at_least=mean_target)
            worst, name = min(zip(column, INPUTS, strict=True))
            report(f"{where}: worst", worst, at_least=worst_target, detail=name)


if __name__ == "__main__":
    main()
