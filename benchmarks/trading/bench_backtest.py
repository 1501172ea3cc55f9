"""One symbol against raptorbt at two sizes, the whole command, and ten times the bars."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import raptorbt

import forestep as fs
from benchmarks.harness import SHARED, best_seconds, peak_megabytes, report
from benchmarks.trading.strategies import Cross, CrossByBar, InPandas

COSTS = {"cash": 100_000, "commission": 0.001}
CONFIG = raptorbt.BacktestConfig(initial_capital=100_000.0, fees=0.001, fill_timing="next_bar_open")
FIELDS = ("open", "high", "low", "close", "volume")


class PeerCross(raptorbt.Strategy):
    """Registered indicators under `run_strategies` are raptorbt's fastest way bar by bar."""

    def on_start(self, ctx):
        self.fast = self.register_indicator(raptorbt.Indicator.sma(10), symbol="S")
        self.slow = self.register_indicator(raptorbt.Indicator.sma(30), symbol="S")
        self.held = False

    def on_bar(self, ctx):
        slow = self.slow.value
        if (slow is not None and self.fast.value > slow) != self.held:
            self.held = not self.held
            if self.held:
                self.enter(size_frac=0.01)
            else:
                self.close_position()


def peer_columns(bars):
    stamps = bars.time.astype("datetime64[ns]").view(np.int64)
    return stamps, *(np.array(a) for a in (bars.open, bars.high, bars.low, bars.close, bars.volume))


def against_peer(label, ours, theirs, target, rounds):
    trades, peer_trades = ours()["trades"], theirs().total_trades
    # The peer skips a few one-bar trades in its callback style.
    assert abs(trades - peer_trades) <= 1 + 0.02 * trades, (trades, peer_trades)
    mine, peer = best_seconds(ours, theirs, rounds=rounds)
    speeds = f"{mine * 1e3:.3g} ms against {peer * 1e3:.3g} ms, {trades:,} trades"
    report(label, peer / mine, at_least=target, detail=speeds)


def peer_bar_by_bar(strategy, columns):
    data = {"S": dict(zip(("timestamps", *FIELDS), columns, strict=True))}
    return raptorbt.run_strategies([strategy], data, CONFIG, bar_stamp="close")[0].metrics


def peer_signals(columns, up):
    sizes = np.full(len(up), 0.01)
    return raptorbt.run_single_backtest(
        *columns, up, ~up, config=CONFIG, position_sizes=sizes
    ).metrics


def peer_rules(columns):
    return peer_signals(columns, raptorbt.sma(columns[4], 10) > raptorbt.sma(columns[4], 30))


def frame_columns(frame):
    return frame.index.asi8, *(frame[name].to_numpy() for name in FIELDS)


def peer_in_pandas(columns):
    close = pd.Series(columns[4])
    return peer_signals(columns, (close.rolling(10).mean() > close.rolling(30).mean()).to_numpy())


def styles(count, step, targets):
    bars = fs.sample_bars(count, step=step)
    columns = peer_columns(bars)
    frame = pd.DataFrame(dict(zip(FIELDS, columns[1:], strict=True)), columns[0].view("M8[ns]"))

    def ours(strategy, bars=bars, guard=True):
        # Cash enough that fees never drain the account, as they cannot the peer's, which trades 1%.
        return fs.backtest(strategy(), bars, guard=guard, cash=max(1e5, count), commission=0.001)

    jobs = {
        "rules": (lambda: ours(Cross), lambda: peer_rules(columns)),
        "rules from a pandas frame": (
            lambda: ours(Cross, fs.read_bars(frame)),
            lambda: peer_rules(frame_columns(frame)),
        ),
        "pandas rules, guard off": (
            lambda: ours(InPandas, guard=False),
            lambda: peer_in_pandas(columns),
        ),
        "pandas rules, guard on": (lambda: ours(InPandas), lambda: peer_in_pandas(columns)),
        "on_bar": (lambda: ours(CrossByBar), lambda: peer_bar_by_bar(PeerCross, columns)),
    }
    rounds = 2 if count > 100_000 else 100
    for name, (run, peer) in jobs.items():
        label = f"{name}, {count:,} bars, against raptorbt"
        against_peer(label, lambda run=run: run().stats, peer, targets.get(name), rounds)

    def with_trades():
        result = ours(Cross)
        return result.stats, result.trades

    plain, tabled = best_seconds(lambda: ours(Cross).stats, with_trades, rounds=rounds)
    report(f"with the trades table over without, {count:,} bars", tabled / plain, at_most=2)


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


def ten_times():
    costs = COSTS | {"cash": 1e7}
    small, large = (fs.sample_bars(count, step="m") for count in (1_000_000, 10_000_000))
    one, ten = best_seconds(
        *(lambda bars=bars: fs.backtest(Cross(), bars, **costs).stats for bars in (small, large))
    )
    report(
        "10M bars over 1M, time",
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


PARTS = {
    "small": lambda: styles(
        2_500, "D", {"rules": 2, "rules from a pandas frame": 1, "pandas rules, guard off": 1}
    ),
    "large": lambda: styles(1_000_000, "m", {"rules": 12, "on_bar": 10}),
    "command": whole_command,
    "growth": ten_times,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
