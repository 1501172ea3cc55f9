"""One symbol: both strategy styles against raptorbt, the whole command, and ten times the bars."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import raptorbt

import forestep as fs
from benchmarks.harness import SHARED, best_seconds, peak_megabytes, report
from benchmarks.trading.strategies import Cross, CrossByBar, Untraceable

COSTS = {"cash": 100_000, "commission": 0.001}
CONFIG = raptorbt.BacktestConfig(initial_capital=100_000.0, fees=0.001, fill_timing="next_bar_open")


class PeerCross(raptorbt.Strategy):
    """Reads ready lists, which is quicker in raptorbt than its streaming indicators."""

    def on_start(self, ctx):
        self.fast = raptorbt.sma(ctx.close, 10).tolist()
        self.slow = raptorbt.sma(ctx.close, 30).tolist()

    def on_bar(self, ctx):
        bar = ctx.idx
        if self.fast[bar] > self.slow[bar]:
            if ctx.is_flat:
                self.enter(size_frac=0.01)
        elif not ctx.is_flat:
            self.close_position()


def peer_columns(bars):
    stamps = bars.time.astype("datetime64[ns]").view(np.int64)
    return stamps, *(np.array(a) for a in (bars.open, bars.high, bars.low, bars.close, bars.volume))


def against_peer(label, ours, theirs, count, target, rounds):
    trades, peer_trades = ours()["trades"], theirs().total_trades
    # The peer skips a few one-bar trades in its callback style.
    assert abs(trades - peer_trades) <= 1 + 0.02 * trades, (trades, peer_trades)
    mine, peer = best_seconds(ours, theirs, rounds=rounds)
    speeds = (
        f"{count / mine / 1e6:.3g}M against {count / peer / 1e6:.3g}M bars/s, {trades:,} trades"
    )
    report(label, peer / mine, at_least=target, detail=speeds)


def styles(count, targets=(None, None)):
    bars = fs.sample_bars(count, step="m")
    columns = peer_columns(bars)
    sizes = np.full(count, 0.01)

    def peer_rules():
        up = raptorbt.sma(columns[4], 10) > raptorbt.sma(columns[4], 30)
        run = raptorbt.run_single_backtest(*columns, up, ~up, config=CONFIG, position_sizes=sizes)
        run.equity_curve()
        return run.metrics

    def peer_on_bar():
        return raptorbt.run_strategy_backtest(
            PeerCross, *columns, config=CONFIG, bar_stamp="close"
        ).metrics

    rounds = 5 if count > 100_000 else 100
    for name, strategy, peer, target, turns in (
        ("rules", Cross, peer_rules, targets[0], rounds),
        ("rules that need reruns", Untraceable, peer_rules, None, rounds),
        ("on_bar", CrossByBar, peer_on_bar, targets[1], rounds // 2),
    ):

        def ours(strategy=strategy):
            return fs.backtest(strategy(), bars, **COSTS).stats

        against_peer(f"{name}, {count:,} bars, against raptorbt", ours, peer, count, target, turns)


def whole_command():
    spy = SHARED / "bars/history/SPY_daily_2000_2024.csv"
    if not spy.exists():
        print("The command is not timed: the real data in ../shared is absent.")
        return
    ours, peer = best_seconds(
        *(
            lambda command=command: subprocess.run(command, capture_output=True, check=True)
            for command in (
                [shutil.which("forestep"), "backtest", "sma-cross", spy],
                [sys.executable, "-c", "import backtrader, pandas"],
            )
        )
    )
    detail = f"importing backtrader and pandas takes {peer:.2f} s"
    report("whole command on SPY", ours, "s", at_most=round(peer + 0.2, 2), detail=detail)


def ten_times(cash):
    costs = COSTS | {"cash": cash}
    small, large = (fs.sample_bars(count, step="m") for count in (1_000_000, 10_000_000))
    one, ten = best_seconds(
        *(lambda bars=bars: fs.backtest(Cross(), bars, **costs).stats for bars in (small, large))
    )
    report(
        f"10M bars over 1M, time, cash {cash:,}",
        ten / one,
        at_most=15,
        detail=f"{ten:.3f} s, {one:.4f} s",
    )

    names = ("time", "open", "high", "low", "close", "volume")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            np.save(Path(folder, name), getattr(large, name))
        # Frozen arrays that own their memory become the bars, so the process holds them once.
        peak = peak_megabytes(
            "import numpy as np, forestep as fs; from benchmarks.trading.strategies import Cross\n"
            f"columns = {{name: np.load(f'{folder}/{{name}}.npy').copy() for name in {names}}}\n"
            "for column in columns.values(): column.flags.writeable = False\n"
            f"fs.backtest(Cross(), fs.Bars(**columns), **{costs}).stats"
        )
    size = sum(getattr(large, name).nbytes for name in names) / 1e6
    detail = f"whole process {peak:.0f} MB, bars {size:.0f} MB"
    report("10M bars, peak memory over the bars'", peak / size, at_most=2, detail=detail)


if __name__ == "__main__":
    styles(1_000_000, targets=(5, 4))
    styles(10_000)
    styles(1_000)
    whole_command()
    ten_times(100_000)  # Fees drain this account, and millions of its orders are refused.
    ten_times(10_000_000)
