"""Paper trading against backtests on the real histories, and under kills.

`python -m benchmarks.paper.bench_paper [singly] [orders] [kills] [BARS]` runs some of the parts.
With BARS, only so many of each history's last bars are pushed; the rest are its warm-up.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import forestep as fs
from benchmarks.harness import SHARED, report
from benchmarks.paper import checks
from forestep import registry
from forestep.errors import missing_extra

HISTORY = SHARED / "bars" / "history"
COSTS = {"commission": 0.0005, "slippage": 0.0002}


def runs() -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    """Every built-in strategy on every history, and a DQN trader trained on its first bars."""
    names = [name for name in registry.installed().names("strategy") if name != "dqn-trader"]
    for path in sorted(HISTORY.glob("[!S]*")) + sorted(HISTORY.glob("SPY*")):
        bars = fs.read_bars(path)
        for name in names:
            yield f"{name} on {path.stem}", name, bars, COSTS
        if isinstance(bars, fs.Bars) and not missing_extra("rl"):
            learner = registry.create("strategy", "dqn-trader", updates=100, keep="last")
            trader = fs.train(learner, bars[:1_500]).strategy
            yield f"dqn-trader on {path.stem}", trader, bars, COSTS


def first_traded(strategy: Any, bars: Any, most: int | None) -> int:
    warm_up = 100 if isinstance(strategy, str) else 1_500
    return max(warm_up, len(fs.Universe(bars).time) - (most or sys.maxsize))


def main(parts: list[str], most: int | None) -> None:
    random = np.random.default_rng(0)
    for label, strategy, bars, costs in runs() if {"singly", "orders"} & {*parts} else ():
        first, universe = first_traded(strategy, bars, most), fs.Universe(bars)
        if "singly" in parts:
            result = checks.equals_backtest(strategy, bars, first, **costs)
            report(
                f"Equal, {label}", len(result.time), "steps", detail=f"{len(result.fills):,} fills"
            )
        if "orders" in parts:
            cuts = random.choice(np.arange(first + 1, len(universe.time)), 200, replace=False)
            start = universe.local_time[first]
            count = checks.orders_come_true(strategy, bars, cuts, start=start, **costs)
            report(f"Next orders, {label}", len(cuts), "cuts", detail=f"{count:,} orders")
    if "kills" in parts:
        with tempfile.TemporaryDirectory() as folder:
            text = (HISTORY / "SPY_daily_2000_2024.csv").read_bytes().rstrip() + b"\n"
            strategy = ["breakout", "--commission", "0.001", "-p", "period=5", "-p", "stop_atr=1"]
            counts = checks.survives_kills(Path(folder), text, strategy, 200)
        report("Kills with the same fills at the end", 200, "", detail=str(counts))


if __name__ == "__main__":
    words = sys.argv[1:]
    chosen = [word for word in words if not word.isdigit()] or ["singly", "orders", "kills"]
    main(chosen, next((int(word) for word in words if word.isdigit()), None))
