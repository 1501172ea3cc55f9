"""Sweeps against raptorbt's batch, one core against two, memory, and walk-forward's growth.

`python -m benchmarks.trading.bench_sweep [PART...]` runs some of `PARTS`.
"""

import itertools
import sys

import numpy as np
import raptorbt

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from benchmarks.trading.bench_backtest import CONFIG, COSTS, peer_columns
from benchmarks.trading.strategies import Cross, CrossByBar
from forestep import indicators as ta

GRID = {"fast": range(5, 25), "slow": range(30, 105, 5)}
WIDE_GRID = {"fast": range(2, 102), "slow": range(20, 120)}
BRACKET_GRID = {
    "fast": range(5, 25, 4),
    "slow": range(30, 105, 15),
    "stop": [0.2, 0.5, 1.0],
    "target": [0.3, 0.6, 1.0, 2.0],
}
BARS = 100_000
PRELUDE = "import forestep as fs; from benchmarks.trading.strategies import Cross\n"


class Bracketed(Cross):
    stop: float = 0.5
    target: float = 1.0

    def rules(self, bars):
        fast, slow = ta.sma(bars.close, self.fast), ta.sma(bars.close, self.slow)
        exits = {"stop_loss": fs.percent(self.stop), "take_profit": fs.percent(self.target)}
        return fs.Rules(enter=ta.crossover(fast, slow), exit=fast < slow, qty=10, **exits)


def peer_sweep(columns, grid):
    """Each average, signal and configuration is made once here too, and the batch uses all cores."""
    means = {n: raptorbt.sma(columns[4], n) for n in (*grid["fast"], *grid["slow"])}
    configs = [None]
    if "stop" in grid:
        configs = []
        for stop, target in itertools.product(grid["stop"], grid["target"]):
            config = raptorbt.BacktestConfig(100_000.0, 0.001, fill_timing="next_bar_open")
            config.set_fixed_stop(stop / 100)
            config.set_fixed_target(target / 100)
            configs.append(config)
    sizes, items = np.full(len(columns[4]), 0.01), []
    for fast, slow in itertools.product(grid["fast"], grid["slow"]):
        enter = means[fast] > means[slow]
        leave = ~enter
        if "stop" in grid:
            enter[1:] &= leave[:-1]
        items += [
            raptorbt.BatchSingleItem("", enter, leave, config=one, position_sizes=sizes)
            for one in configs
        ]
    return [run.metrics for _, run in raptorbt.batch_single_backtest(*columns, items, CONFIG)]


def against_peer(strategy, bars, grid, target, what=""):
    columns = peer_columns(bars)

    def ours(workers=None):
        return fs.sweep(strategy, bars, grid, workers=workers, **COSTS)

    table, peer_trades = ours(), [metrics.total_trades for metrics in peer_sweep(columns, grid)]
    assert table.guard == "proven"
    assert np.all(
        np.abs(table["trades"].to_numpy() - peer_trades) <= 1 + 0.02 * np.array(peer_trades)
    )
    mine, peer = best_seconds(ours, lambda: peer_sweep(columns, grid), rounds=2)
    judged, alone = best_seconds(lambda: ours().overfitting, lambda: ours(1), rounds=2)
    runs = len(table) * len(bars) / 1e6
    label = f"{len(table):,} trials x {len(bars):,} bars{what}, against raptorbt"
    detail = f"{mine:.3f} s against {peer:.2f} s; {runs / mine:.0f}M bar-runs/s"
    report(label, peer / mine, at_least=target, detail=detail)
    report("  with the overfitting figures read too", peer / judged, detail=f"{judged:.3f} s")
    report("  two cores over one", alone / mine, detail=f"{alone:.3f} s on one")


def speed():
    against_peer(Cross, fs.sample_bars(2_500), WIDE_GRID, 8)
    minutes = fs.sample_bars(BARS, step="m")
    against_peer(Cross, minutes, GRID, 25)
    against_peer(Bracketed, minutes, BRACKET_GRID, 25, " with stops")


def memory():
    sweep = f"fs.sweep(Cross, fs.sample_bars({BARS}, step='m'), {GRID}, **{COSTS}).overfitting"
    report(
        "300 trials x 100,000 bars, peak memory", peak_megabytes(PRELUDE + sweep), "MB", at_most=300
    )
    grid = {"fast": range(2, 202), "slow": range(30, 530)}
    sweep = f"fs.sweep(Cross, fs.sample_bars(2_000), {grid}).overfitting"
    report(
        "100,000 trials x 2,000 bars, peak memory",
        peak_megabytes(PRELUDE + sweep),
        "MB",
        at_most=500,
    )


def by_bar():
    class ByBar(CrossByBar):
        fast: int = 10
        slow: int = 30

        def setup(self, bars):
            self.fast = self.track(ta.sma(bars.close, self.fast))
            self.slow = self.track(ta.sma(bars.close, self.slow))

    bars = fs.sample_bars(BARS, step="m")
    jobs = (lambda n=n: fs.sweep(ByBar, bars, GRID, workers=n, **COSTS) for n in (1, 2))
    one, two = best_seconds(*jobs, rounds=1)
    report(
        "on_bar, 300 trials, two processes over one", one / two, detail=f"{one:.2f} s, {two:.2f} s"
    )


def walk_forward():
    grid = {"fast": range(5, 25, 2), "slow": range(30, 105, 15)}
    jobs = (
        lambda bars=bars: fs.walk_forward(Cross, bars, grid, train=2_000, test=500, cash=1e7).stats
        for bars in (fs.sample_bars(count, step="m") for count in (22_000, 202_000))
    )
    short, long = best_seconds(*jobs, rounds=2)
    detail = f"40 windows {short:.3f} s, 400 windows {long:.3f} s"
    report(
        "walk-forward of 50 trials, ten times the bars, time",
        long / short,
        at_most=15,
        detail=detail,
    )


def false_verdicts():
    grid = {"fast": range(2, 27), "slow": range(30, 190, 4), "short": True}
    verdicts = [
        fs.sweep("sma-cross", fs.sample_bars(seed=seed), grid, workers=1).overfitting
        for seed in range(100)
    ]
    naive = sum(verdict.sharpe_low > 0 for verdict in verdicts)
    report(
        "best of 1,000 trials called significant, 100 random walks",
        sum(verdict.significant for verdict in verdicts),
        "",
        at_most=5,
        detail=f"{naive} by the interval alone",
    )


PARTS = {part.__name__: part for part in (speed, memory, by_bar, walk_forward, false_verdicts)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
