"""Indicators against TA-Lib, through the public call of both, on a synthetic random walk."""

import inspect
from statistics import geometric_mean

import numpy as np
import talib

from benchmarks.harness import best_seconds, report
from forestep import indicators as ta
from forestep.indicators.talib_kernels import STAND_INS
from forestep.trading import sample_bars

KERNELS = [
    name
    for name in (*ta.__all__, "max", "min", *STAND_INS)
    if name.upper() in talib.get_functions()
]
# Some of each group, from the cheapest to the dearest.
IN_TALIB = [
    "ad",
    "adosc",
    "add",
    "adxr",
    "apo",
    "aroon",
    "avgprice",
    "beta",
    "bop",
    "cdldoji",
    "cdlengulfing",
    "cmo",
    "correl",
    "donchian",
    "dx",
    "hma",
    "ht_trendline",
    "kama",
    "linearreg",
    "ln",
    "maxindex",
    "medprice",
    "ppo",
    "sar",
    "stochf",
    "stochrsi",
    "supertrend",
    "t3",
    "trima",
    "trix",
    "typprice",
    "ultosc",
    "vwap",
]
SIZES = (1_000, 100_000, 1_000_000)


def time_both(name, bars, period=None, writable=False):
    """Nanoseconds a bar, ours and TA-Lib's, after a check that the two compute the same."""
    parameters = inspect.signature(getattr(ta, name)).parameters
    inputs = [key for key, one in parameters.items() if one.default is one.empty]
    args = [getattr(bars, "open" if key == "real1" else key, bars.close) for key in inputs]
    args = [column.copy() for column in args] if writable else args
    if period and len(parameters) > len(args):
        args.append(period)
    upper = name.upper()
    jobs = (lambda: getattr(ta, name)(*args)), (lambda: getattr(talib, upper)(*args))
    np.testing.assert_allclose(*(np.array(job())[..., :2000] for job in jobs), atol=1e-6)
    seconds = best_seconds(*jobs, rounds=7, calls=max(1, 300_000 // len(bars)))
    return [taken / len(bars) * 1e9 for taken in seconds]


def table(label, names, samples, targets, **how):
    """`targets` gives, by the number of bars, those of the geometric mean and of the worst."""
    print(f"\n{label}: ns a bar, forestep / TA-Lib {talib.__version__} = speed-up")
    print(" " * 13 + "".join(f"{len(bars):>22,} bars" for bars in samples))
    ratios = []
    for name in names:
        times = [time_both(name, bars, **how) for bars in samples]
        ratios.append([peer / ours for ours, peer in times])
        cells = (f"{ours:9.2f} /{peer:7.2f} ={peer / ours:6.2f}x" for ours, peer in times)
        print(f"{name:<13}{''.join(cells)}", flush=True)
    for bars, column in zip(samples, zip(*ratios, strict=True), strict=True):
        where = f"{label}, {len(bars):,} bars"
        mean_target, worst_target = targets.get(len(bars), (None, None))
        report(f"{where}: geometric mean", geometric_mean(column), at_least=mean_target)
        worst, name = min(zip(column, names, strict=True))
        report(f"{where}: worst", worst, at_least=worst_target, detail=name)


def main():
    samples = [sample_bars(size, step="m") for size in SIZES]
    targets = {1_000: (None, 1), 100_000: (2, None), 1_000_000: (None, 1)}
    for period in (None, 5, 200):
        label = f"period {period}" if period else "default periods"
        table(label, KERNELS, samples, targets, period=period)
    table("in TA-Lib, on Bars", IN_TALIB, samples[:2], {})
    table("in TA-Lib, on writable arrays", IN_TALIB, samples[:2], {}, writable=True)


if __name__ == "__main__":
    main()
