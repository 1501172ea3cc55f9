"""The forecasters as published: no base, no warm start, a plain critic and a discount of 0.99."""

import sys
import time

import numpy as np

from benchmarks.harness import SHARED, report
from forestep import registry
from forestep.forecast import read_series, train

SEEDS = range(3)
PUBLISHED = {"base": "none", "warm_start": False, "critic": "mlp", "discount": 0.99}
SERIES = {
    "victoria": ("vic_electricity.csv", "Demand", None, 336, 48),
    "traffic": ("Metro_Interstate_Traffic_Volume.csv", "traffic_volume", "2016-06", 48, 12),
}


def measure(label, names, file, column, since, window, horizon):
    series = read_series(SHARED / "series" / file, column).between(since)
    options = {"window": window, "horizon": horizon, "refit": False, "baselines": ()}
    ridge = train("ridge", series, **options).evaluation["test"]["rmse"]
    for name in names:
        agent, start = (
            registry.create("forecaster", f"{name}-forecaster", **PUBLISHED),
            time.process_time(),
        )
        runs = [train(agent, series, seed=seed, **options).evaluation["stages"] for seed in SEEDS]
        own = np.array([run["rl"]["test"]["rmse"] for run in runs])
        detail = (
            f"{np.median(own):.1f} ({own.min():.1f} to {own.max():.1f}) against {ridge:.1f}; from "
            f"{runs[0]['base']['test']['rmse']:.0f}; {(time.process_time() - start) / len(runs):.0f} s of CPU a seed"
        )
        report(
            f"{label}, {name}: RMSE over ridge's",
            np.median(own) / ridge,
            at_most=1.1,
            detail=detail,
        )


if __name__ == "__main__":
    for chosen in (sys.argv[1:] or SERIES) if SHARED.is_dir() else ():
        label, _, name = chosen.partition(":")  # victoria:sac runs one algorithm.
        measure(label, [name] if name else ["ddpg", "td3", "sac"], *SERIES[label])
