"""The look-ahead guard: what it stops on four real histories, and what it costs.

`python -m benchmarks.trading.bench_guard [first_set|second_set|cost] [BARS]` runs one part, on the
last BARS bars of each history.
"""

import collections
import importlib
import sys
import warnings

import forestep as fs
from benchmarks.harness import SHARED, best_seconds, report
from benchmarks.trading.guard import first_set, styles
from benchmarks.trading.strategies import Cross, Untraceable

HISTORIES = (
    "SPY_daily_2000_2024.csv",
    "stocks/AAPL.csv",
    "EURUSD_H1_2024_2025_mt5.csv",
    "BTCUSDT_1h_2017_2020_cdd.csv",
)
COSTS = {"spread": 0}
WORTH_STOPPING = 0.3


def verdict(make, bars):
    try:
        return fs.backtest(make(bars), bars, **COSTS).guard
    except (fs.LookAheadError, fs.UnrepeatableError):
        return "stopped"


def sharpe(make, bars):
    figure = fs.backtest(make(bars), bars, guard=False, **COSTS).stats["sharpe"]
    return figure if figure == figure else 0.0


def rates(name, most_bars=None):
    cases = importlib.import_module(f"benchmarks.trading.guard.{name}")
    tallies = collections.defaultdict(collections.Counter)
    for path in HISTORIES:
        bars = fs.read_bars(SHARED / "bars/history" / path, duplicates="first")[-(most_bars or 0) :]
        for label, case in cases.LEAKY.items():
            added = sharpe(case.strategy, bars) - sharpe(case.honest, bars)
            found = verdict(case.strategy, bars)
            tallies["paying" if added >= WORTH_STOPPING else "idle"][found] += 1
            if found != "stopped" and added >= WORTH_STOPPING:
                print(f"  missed on {bars.symbol}: {label}, which adds {added:.2f} ({found})")
        for group, right in (("OUTSIDE", "stopped unchecked"), ("HONEST", "proven sampled")):
            for label, case in getattr(cases, group).items():
                tallies[group][found := verdict(case.strategy, bars)] += 1
                if found not in right.split():
                    print(f"  {group.lower()}, but {found} on {bars.symbol}: {label}")
    sizes = (len(cases.LEAKY), len(cases.OUTSIDE), len(cases.HONEST))
    print("{}: {} leaky, {} outside and {} honest strategies".format(name, *sizes))
    for label, key, counted, target in (
        ("leaks that add 0.3 to the Sharpe ratio, stopped", "paying", ["stopped"], 100),
        ("leaks that add less, stopped", "idle", ["stopped"], None),
        ("outside signals stopped or unchecked", "OUTSIDE", ["stopped", "unchecked"], 100),
        ("honest runs not stopped", "HONEST", ["proven", "sampled", "unchecked"], 100),
    ):
        tally = tallies[key]
        share = 100 * sum(tally[one] for one in counted) / max(tally.total(), 1)
        report(f"  {label}", share, "%", at_least=target, detail=str(dict(tally)))


def cost():
    days = fs.sample_bars(2_500)
    wide = {f"S{number}": fs.sample_bars(5_000, seed=number) for number in range(500)}
    long = fs.sample_bars(1_000_000, step="m")
    for label, strategy, bars, target in (
        ("traced", Cross(), days, None),
        ("pandas averages", styles.in_pandas(styles.cross)(days), days, 30),
        ("pandas RSI band", first_set.HONEST["pandas: RSI band"].strategy(days), days, 30),
        ("pandas, kept for on_bar", styles.kept(styles.cross)(days), days, None),
        ("1,000,000 bars, traced", Cross(), long, None),
        ("1,000,000 bars, by reruns", Untraceable(), long, None),
        ("500 symbols x 5,000 bars", "momentum-rotation", wide, None),
    ):
        runs = (
            lambda on=on, s=strategy, b=bars: fs.backtest(s, b, guard=on).stats for on in (1, 0)
        )
        on, off = best_seconds(*runs, rounds=5)
        detail = f"{1e3 * off:.3g} ms without"
        report(f"the guard's cost, {label}", 1e3 * (on - off), "ms", at_most=target, detail=detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:2] or ("first_set", "second_set", "cost"):
        if part == "cost":
            cost()
        elif SHARED.exists():
            rates(part, *map(int, sys.argv[2:]))
        else:
            print("The guard's rates are not measured: the real data in ../shared is absent.")
