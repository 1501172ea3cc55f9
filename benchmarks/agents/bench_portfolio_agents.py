"""What the portfolio agents learn: with a planted edge, with none, and on real markets."""

import sys

import numpy as np

import forestep as fs
from benchmarks.harness import SHARED, report
from benchmarks.trading.synthetic_bars import signal_bars
from forestep import registry

SEEDS, DAYS, SYMBOLS, COMMISSION = range(3), 5_000, 5, 0.0005
AGENTS = ("td3-portfolio", "sac-portfolio")


class Follow(fs.Strategy):
    """Holds each symbol in proportion to its signal, as someone who knew the edge might."""

    def weights(self, bars):
        return bars.matrix("signal").clip(-1, 1) / len(bars)


def synthetic(edge):
    """Each seed has bars of its own."""
    for name in AGENTS:
        agent, tests, known = registry.create("strategy", name, features="signal"), [], []
        for seed in SEEDS:
            bars = signal_bars(DAYS, SYMBOLS, edge, 100 + seed)
            training = fs.train(agent, bars, seed=seed, commission=COMMISSION)
            tests.append(training.best.test.scores)
            start = training.market.time[0]
            known.append(fs.backtest(Follow(), bars, start=start, commission=COMMISSION).stats)
            print(f"    {training.verdict}")
        sharpe = np.nan_to_num([test["sharpe"] for test in tests])
        detail = (
            f"{sharpe.min():.2f} to {sharpe.max():.2f}; median return "
            f"{np.median([test['total_return'] for test in tests]):.1%}; following the signal "
            f"{np.median([stats['sharpe'] for stats in known]):.2f}"
        )
        report(f"{name}, edge {edge}: test Sharpe ratio", np.median(sharpe), "", detail=detail)


def planted():
    synthetic(0.1)


def walks():
    synthetic(0)


def real():
    if not SHARED.is_dir():
        return
    files = sorted((SHARED / "bars" / "history" / "stocks").glob("*.csv"))
    bars = {file.stem: fs.read_bars(file) for file in files}
    for name in AGENTS:
        training = fs.train(name, bars, seeds=len(SEEDS), commission=COMMISSION)
        median, least, most = (one["total_return"] for one in training.over_seeds().values())
        detail = f"{least:.1%} to {most:.1%}. {training.verdict}"
        report(f"{name} on {len(bars)} stocks: test return", 100 * median, "%", detail=detail)


PARTS = {part.__name__: part for part in (planted, walks, real)}
if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
