"""500 symbols x 5,000 bars, rebalanced daily to target weights, against vectorbt and raptorbt."""

import numpy as np
import pandas as pd
import raptorbt
import vectorbt

import forestep as fs
from benchmarks.harness import best_seconds, report

CASH, FEE = 1e10, 0.001  # raptorbt's fixed charge per order would ruin a smaller account.


def rebalance(symbols, steps, target=None):
    bars = {f"S{seed}": fs.sample_bars(steps, seed=seed) for seed in range(symbols)}
    universe = fs.Universe(bars)
    targets = np.random.default_rng(0).uniform(0.9, 1.1, (steps, symbols))
    targets *= 0.99 / targets.sum(axis=1, keepdims=True)
    closes, opens = (np.ascontiguousarray(universe.matrix(name)) for name in ("close", "open"))
    close_frame = pd.DataFrame(closes, index=universe.time)
    delayed = np.vstack([np.full(symbols, np.nan), targets[:-1]])

    with_targets = {
        name: one.with_columns(target=own)
        for (name, one), own in zip(bars.items(), targets.T, strict=True)
    }

    class FromColumn(fs.Strategy):
        def weights(self, bars):
            return bars.matrix("target")

    class FromOutside(fs.Strategy):
        """The guard cannot trace an array from outside the bars, and so reruns the strategy."""

        def weights(self, bars):
            return targets[: len(bars.time)]

    def ours(strategy=FromColumn, bars=with_targets, guard=True):
        return fs.backtest(strategy(), bars, guard=guard, cash=CASH, commission=FEE).stats[
            "final_equity"
        ]

    def with_vectorbt():
        portfolio = vectorbt.Portfolio.from_orders(
            close_frame,
            delayed,
            size_type="targetpercent",
            price=opens,
            val_price=opens,
            fees=FEE,
            init_cash=CASH,
            cash_sharing=True,
            group_by=True,
            call_seq="auto",
            freq="1D",
        )
        return portfolio.value().iloc[-1]

    def with_raptorbt():
        return raptorbt.simulate_rebalance_policy(closes, targets, CASH, "calendar", 1)

    assert abs(ours() / with_vectorbt() - 1) < 1e-6
    ways = {
        "targets in a column": ours,
        "an outside array": lambda: ours(FromOutside, bars),
        "an outside array, guard off": lambda: ours(FromOutside, bars, guard=False),
    }
    *mine, vectorised, raptor = best_seconds(*ways.values(), with_vectorbt, with_raptorbt, rounds=2)
    for way, seconds in zip(ways, mine, strict=True):
        detail = f"{seconds:.3g} s; vectorbt {vectorised:.3g} s, raptorbt {raptor:.3g} s"
        label = f"daily rebalance, {symbols} x {steps:,}, {way}"
        report(label, min(vectorised, raptor) / seconds, at_least=target, detail=detail)


if __name__ == "__main__":
    rebalance(500, 5_000, target=2)
    rebalance(20, 1_000)
