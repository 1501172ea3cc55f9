"""Sweeps: 300 SMA pairs against raptorbt's batch, one core against two, memory, and the guard."""

import numpy as np
import raptorbt

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from benchmarks.trading.bench_backtest import CONFIG, COSTS, peer_columns
from benchmarks.trading.strategies import Cross, Untraceable

GRID = {"fast": range(5, 25), "slow": range(30, 105, 5)}
BARS = 100_000
PRELUDE = "import forestep as fs; from benchmarks.trading.strategies import Cross\n"


def peer_sweep(columns):
    """Each average is computed once here too."""
    means = {n: raptorbt.sma(columns[4], n) for periods in GRID.values() for n in periods}
    sizes, items = np.full(BARS, 0.01), []
    for fast in GRID["fast"]:
        for slow in GRID["slow"]:
            up = means[fast] > means[slow]
            items.append(raptorbt.BatchSingleItem(f"{fast}/{slow}", up, ~up, position_sizes=sizes))
    return [run.metrics for _, run in raptorbt.batch_single_backtest(*columns, items, CONFIG)]


def speed():
    bars = fs.sample_bars(BARS, step="m")
    columns = peer_columns(bars)

    def ours(workers=None):
        return fs.sweep(Cross, bars, GRID, workers=workers, **COSTS)

    peer_trades = [metrics.total_trades for metrics in peer_sweep(columns)]
    assert np.abs(ours()["trades"].to_numpy() - peer_trades).max() <= 1
    mine, judged, peer = best_seconds(
        ours, lambda: ours().overfitting, lambda: peer_sweep(columns), rounds=3
    )
    runs = len(peer_trades) * BARS / 1e6
    detail = f"{runs / mine:.0f}M against {runs / peer:.0f}M bar-runs/s"
    report("300 pairs x 100,000 bars, against raptorbt", peer / mine, at_least=10, detail=detail)
    report("  with the overfitting figures read too", peer / judged, detail=f"{judged:.3f} s")
    one, two = best_seconds(lambda: ours(1), lambda: ours(2), rounds=7)
    report("  two cores over one", one / two, at_least=1.7, detail=f"{one:.3f} s, {two:.3f} s")


def memory():
    sweep = f"fs.sweep(Cross, fs.sample_bars({BARS}, step='m'), {GRID}, **{COSTS}).overfitting"
    report("  peak memory", peak_megabytes(PRELUDE + sweep), "MB", at_most=300)
    # One process, so that its peak is the whole cost.
    grid = {"fast": range(2, 202), "slow": range(30, 530)}
    sweep = f"fs.sweep(Cross, fs.sample_bars(2_000), {grid}, workers=1).overfitting"
    report(
        "100,000 trials x 2,000 bars, peak memory",
        peak_megabytes(PRELUDE + sweep),
        "MB",
        at_most=500,
    )


def by_bar():
    class ByBar(fs.Strategy):
        fast: int = 10
        slow: int = 30

        def setup(self, bars):
            sma = fs.indicators.sma
            self.gap = self.track(sma(bars.close, self.fast) - sma(bars.close, self.slow))

        def on_bar(self, ctx):
            if self.gap.now > 0:
                if not ctx.position:
                    ctx.buy(qty=10)
            elif ctx.position:
                ctx.close_position()

    bars = fs.sample_bars(BARS, step="m")
    jobs = (lambda n=n: fs.sweep(ByBar, bars, GRID, workers=n, **COSTS) for n in (1, 2))
    one, two = best_seconds(*jobs, rounds=1)
    report(
        "on_bar, same grid, two processes over one", one / two, detail=f"{one:.2f} s, {two:.2f} s"
    )


def guard():
    wide = {f"S{number}": fs.sample_bars(5_000, seed=number) for number in range(500)}
    for label, strategy, bars in (
        ("2,000 bars", Cross, fs.sample_bars(2_000)),
        ("1,000,000 bars", Cross, fs.sample_bars(1_000_000, step="m")),
        ("2,000 bars, by reruns", Untraceable, fs.sample_bars(2_000)),
        ("1,000,000 bars, by reruns", Untraceable, fs.sample_bars(1_000_000, step="m")),
        ("500 symbols x 5,000 bars", "momentum-rotation", wide),
    ):
        on, off = best_seconds(
            *(
                lambda on=on, s=strategy, b=bars: fs.backtest(s, b, guard=on).stats
                for on in (True, False)
            ),
            rounds=15,
        )
        report(
            f"the guard's cost, {label}",
            1e3 * (on - off),
            "ms",
            detail=f"{1e3 * off:.3g} ms without",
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


if __name__ == "__main__":
    speed()
    memory()
    by_bar()
    guard()
    false_verdicts()
