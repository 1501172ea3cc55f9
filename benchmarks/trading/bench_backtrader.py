"""Agreement with plain backtrader on every real history, and what the adapter costs in time."""

import backtrader as bt
import numpy as np
import pandas as pd

import forestep as fs
from benchmarks.harness import SHARED, best_seconds, report
from tests.backtrader_adapter import oracle
from tests.backtrader_adapter.oracle import Outcome


def compare(label: str, theirs: Outcome, *ours: Outcome) -> None:
    gap = max(np.abs(one.equity - theirs.equity).max() for one in ours)
    same = all(one.agrees_with(theirs) for one in ours)
    detail = f"{len(theirs.equity):,} bars, {len(theirs.fills):,} fills, {'same' if same else 'DIFFERENT'}"
    report(f"{label}: largest gap in equity", gap, "", at_most=oracle.CENT, detail=detail)


def agreement() -> None:
    history = SHARED / "bars" / "history"
    for path in [*sorted(history.glob("*.csv")), history / "EURUSD_M1"]:
        bars = fs.read_bars(path)
        # Plain backtrader trades through halts, so every bar is given a volume.
        compare(path.stem, *oracle.crosses(bars.replaced({"volume": np.ones(len(bars))})))
    stocks = oracle.on_common_days(fs.read_bars(history / "stocks"))
    compare(f"Monthly rebalance of {len(stocks)} stocks", *oracle.monthly_rebalances(stocks))


class Cross(bt.Strategy):
    def __init__(self) -> None:
        self.up = bt.ind.SMA(period=10) > bt.ind.SMA(period=30)

    def next(self) -> None:
        if self.up[0] != bool(self.position):
            self.order_target_size(target=10 * self.up[0])


def speed() -> None:
    bars = fs.sample_bars(5_000)
    names = ("open", "high", "low", "close", "volume")
    frame = pd.DataFrame({name: getattr(bars, name) for name in names}, index=bars.time)

    def plain() -> None:
        cerebro = bt.Cerebro()
        cerebro.adddata(bt.feeds.PandasData(dataname=frame))
        cerebro.addstrategy(Cross)
        cerebro.run()

    base, *others = best_seconds(
        plain,
        lambda: fs.backtest(Cross, bars).stats,
        lambda: fs.backtest(oracle.Cross, bars, engine="backtrader").stats,
        rounds=2,
    )
    for label, seconds in zip(("A bt.Strategy", "Our rules"), others, strict=True):
        detail = f"{len(bars) / seconds:,.0f} against {len(bars) / base:,.0f} bars/s"
        report(f"{label} through the adapter, against plain Cerebro", base / seconds, detail=detail)


if __name__ == "__main__":
    speed()
    if SHARED.is_dir():
        agreement()
    else:
        print("The real histories in ../shared are absent.")
