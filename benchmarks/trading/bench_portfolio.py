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

    class Given(fs.Strategy):
        def weights(self, bars):
            return targets[: len(bars.time)]

    def ours():
        return fs.backtest(Given(), bars, cash=CASH, commission=FEE).stats["final_equity"]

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
    mine, *peers = best_seconds(ours, with_vectorbt, with_raptorbt, rounds=3)
    detail = f"{mine:.3g} s; vectorbt {peers[0]:.3g} s, raptorbt {peers[1]:.3g} s"
    label = f"daily rebalance, {symbols} x {steps:,}, against the faster peer"
    report(label, min(peers) / mine, at_least=target, detail=detail)


if __name__ == "__main__":
    rebalance(500, 5_000, target=2)
    rebalance(20, 1_000)
