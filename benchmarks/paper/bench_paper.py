"""Paper trading against backtests on the real histories, and under kills.

`python -m benchmarks.paper.bench_paper [singly] [orders] [kills] [BARS] [NAME]` runs some of the parts.
With BARS, only so many of each history's last bars are traded; the rest are its warm-up. With a NAME,
only that strategy or history is run.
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
TRAINED = 1_000
# A learner that stays flat would prove nothing.
EAGER_TRADER = {"updates": 100, "keep": "last"}
EAGER_PORTFOLIO = {
    "updates": 40,
    "caution": 0,
    "risk_aversion": 0,
    "long_only": True,
    "band": 0.001,
}
COSTS = {"commission": 0.0005, "slippage": 0.0002}


def runs() -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    """Every built-in strategy on every history, the learners briefly trained on its first bars."""
    names = registry.installed().names("strategy")
    learners = [name for name in names if issubclass(registry.load("strategy", name), fs.Learner)]
    for path in sorted(HISTORY.glob("[!S]*")) + sorted(HISTORY.glob("SPY*")):
        bars = fs.read_bars(path)
        for name in (name for name in names if name not in learners):
            yield f"{name} on {path.stem}", name, bars, COSTS
        alone = isinstance(bars, fs.Bars)
        seen = bars[:TRAINED] if alone else {name: one[:TRAINED] for name, one in bars.items()}
        for name in () if missing_extra("rl") else learners:
            if alone == (name == "dqn-trader"):
                quick = EAGER_TRADER if alone else EAGER_PORTFOLIO
                trained = fs.train(registry.create("strategy", name, **quick), seen).strategy
                yield f"{name} on {path.stem}", trained, bars, COSTS


def first_traded(strategy: Any, bars: Any, most: int | None) -> int:
    warm_up = 100 if isinstance(strategy, str) else TRAINED
    return max(warm_up, len(fs.Universe(bars).time) - (most or sys.maxsize))


def main(parts: list[str], most: int | None, only: list[str]) -> None:
    random = np.random.default_rng(0)
    for label, strategy, bars, costs in runs() if {"singly", "orders"} & {*parts} else ():
        if not all(word in label for word in only):
            continue
        first, universe = first_traded(strategy, bars, most), fs.Universe(bars)
        if "singly" in parts:
            result = checks.equals_backtest(strategy, bars, first, **costs)
            report(
                f"Equal, {label}", len(result.time), "steps", detail=f"{len(result.fills):,} fills"
            )
        if "orders" in parts:
            # Most bars send nothing, so up to half of the cuts are just before a fill.
            start, every = universe.local_time[first], np.arange(first + 1, len(universe.time))
            fills = fs.backtest(strategy, bars, guard=False, start=start, **costs).records.fills
            busy = random.permutation(np.unique(fills["step"]))[:100]
            cuts = [*busy, *random.permutation(np.setdiff1d(every, busy))][:200]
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
    every = ["singly", "orders", "kills"]
    most = next((int(word) for word in words if word.isdigit()), None)
    only = [word for word in words if word not in every and not word.isdigit()]
    main([word for word in words if word in every] or every, most, only)
