"""What the DQN trader learns: on bars with a known edge, on none, and on real markets."""

import sys

import numpy as np

import forestep as fs
from benchmarks.harness import SHARED, report
from benchmarks.trading.synthetic_bars import sine_bars
from forestep.trading.learning.training import train
from forestep_plugins.dqn_trader.strategy import DqnTrader

SEEDS = 3
MARKETS = {
    "EURUSD H1": ("EURUSD_H1_2015_2022_mt5_comma.csv", {"spread": "file"}),
    "BTCUSDT H1": ("BTCUSDT_1h_2019_2023_binance.csv", {"commission": 0.0005}),
    "SPY daily": ("SPY_daily_2000_2024.csv", {"commission": 0.0002}),
}
AGENTS = {
    "candle-body": DqnTrader(),
    "net": DqnTrader(reward="net"),
    "net, caution 0": DqnTrader(reward="net", caution=0),
}


def known_edges() -> None:
    for period, noise in ((40, 0.025), (12, 0.07)):
        bars, predictable = sine_bars(6_000, period=period, noise=noise, seed=7)
        for keep in ("best", "last"):
            worst = train(DqnTrader(keep=keep), bars, seeds=SEEDS).over_seeds()["min"]
            detail = f"in the market {worst['in_market']:.0%}; predictable {predictable:.1%}"
            label = f"Least hit rate on a sine of period {period}, keep={keep}"
            target = 90 if keep == "best" else None
            report(label, 100 * worst["hit_rate"], "%", at_least=target, detail=detail)
    # Each swing of the sine is worth 2% and takes two fills.
    bars, _ = sine_bars(6_000, noise=0.025, seed=7)
    for commission, target in ((0.002, None), (0.012, 0)):
        figures = train(AGENTS["net"], bars, seeds=SEEDS, commission=commission).over_seeds()
        detail = f"median return {figures['median']['total_return']:.1%}"
        label = f"Most trades of net on the sine at a commission of {commission:.1%}"
        report(label, figures["max"]["trades"], "", at_most=target, detail=detail)


def no_edge() -> None:
    tests = [
        train(DqnTrader(), fs.sample_bars(6_000, seed=seed), seed=seed).best.test.scores
        for seed in range(SEEDS)
    ]
    errors = [
        (one["hit_rate"] - 0.5) / (0.5 / np.sqrt(one["bars"] * one["in_market"])) for one in tests
    ]
    detail = "hit rates " + ", ".join(f"{one['hit_rate']:.1%}" for one in tests)
    label = "Largest distance from chance on random walks"
    report(label, max(map(abs, errors)), "sigma", at_most=3, detail=detail)


def real_markets() -> None:
    if not SHARED.is_dir():
        return
    for market, (file, costs) in MARKETS.items():
        bars = fs.read_bars(SHARED / "bars" / "history" / file)
        for name, agent in AGENTS.items():
            training = train(agent, bars, seeds=SEEDS, **costs)
            median, least, most = training.over_seeds().values()
            others = ", ".join(
                f"{label} {one.scores['total_return']:.1%}"
                for label, one in training.baselines.items()
            )
            print(
                f"{market}, {name}: return {median['total_return']:.1%} "
                f"({least['total_return']:.1%} to {most['total_return']:.1%}), "
                f"saved seed {training.best.test.scores['total_return']:.1%}, "
                f"hit rate {median['hit_rate']:.1%}, in the market {median['in_market']:.0%}, "
                f"{median['trades']:,.0f} trades; {others}",
                flush=True,
            )
        print(f"{market}, tested on {training.spans()['test']}")


PARTS = {part.__name__: part for part in (known_edges, no_edge, real_markets)}
if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
