"""Forecast quality on real series, as medians of three seeds. Name parts to run only those."""

import sys
import time

import numpy as np

from benchmarks.harness import SHARED, report
from forestep import registry
from forestep.forecast import make_series, read_series, train

SEEDS = range(3)
SCRATCH = {"base": "none", "warm_start": False}
VICTORIA = {"window": 336, "horizon": 48, "split": (0.7, 0.1, 0.2)}
NEURAL = ("lstm", "lstm-recursive", "transformer")


def read(file, column):
    return read_series(SHARED / "series" / file, column)


def victoria():
    return read("vic_electricity.csv", "Demand")


def traffic():
    return read("Metro_Interstate_Traffic_Volume.csv", "traffic_volume").between("2016-06")


def measure(label, series, name="td3-forecaster", params=None, score="rmse", most=None, **options):
    """Train once for each seed, and print the score, the stages and the baselines."""
    start = time.process_time()
    forecaster = registry.create("forecaster", name, **params or {})
    runs = [train(forecaster, series, seed=seed, **options).evaluation for seed in SEEDS]
    seconds = (time.process_time() - start) / len(runs)
    values = [run["test"][score] for run in runs]
    detail = f"{min(values):.4g} to {max(values):.4g}; {seconds:.0f} s of CPU a run"
    report(f"{label}: {name} {score}", np.median(values), "", at_most=most, detail=detail)
    for stage in runs[0]["stages"]:
        own = [run["stages"][stage] for run in runs]
        kept = f"kept in {sum(result['kept'] for result in own)} of {len(runs)}"
        report(f"  stage {stage}", np.median([r["test"][score] for r in own]), "", detail=kept)
    for baseline, scores in runs[0]["baselines"].items():
        report(f"  baseline {baseline}", scores[score], "")
    coverage = 100 * np.median([run["test"]["coverage"] for run in runs])
    verdict = "within" if 85 <= coverage <= 95 else "OUTSIDE"
    report("  inside the 90% interval", coverage, "%", detail=f"{verdict} 85 to 95")
    return runs


def ett():
    series = read("ETTh1.csv", "OT")
    for horizon, most in ((96, 0.054), (48, None), (24, None)):
        sizes = {"window": 336, "horizon": horizon, "split": (8640, 2880, 2880)}
        measure(f"ETTh1, H {horizon}", series, score="mse_scaled", most=most, **sizes)


def electricity():
    measure("Victoria", victoria(), most=210, **VICTORIA)


def servers():
    runs = measure("Traffic", traffic(), cost=registry.create("cost", "servers"))
    for policy, least in (("hysteresis", None), ("agent", 8)):
        results = [run["decisions"]["policies"][policy] for run in runs]
        savings = [100 * result["saving"] for result in results]
        cost = np.median([result["test"] for result in results])
        detail = f"{min(savings):.2f} to {max(savings):.2f}; {cost:.3f} an hour"
        label = f"  servers: {policy} against the quantile rule"
        report(label, np.median(savings), "%", at_least=least, detail=detail)


def solar():
    measure("Solar", read("serf_east_15min_ac_power.csv", "ac_power"), window=192, horizon=48)


def scratch():
    noise = np.random.default_rng(1).normal(0, 0.1, 3_000)
    sine = make_series(np.sin(np.arange(3_000) * 2 * np.pi / 24) + noise)
    half = train("last-value", sine).evaluation["test"]["rmse"] / 2
    for name in ("ddpg", "td3", "sac"):
        measure("Sine, rewards alone", sine, f"{name}-forecaster", SCRATCH, most=half)
    series = victoria()
    seasonal = train("seasonal-naive", series, **VICTORIA).evaluation["test"]["rmse"]
    measure("Victoria, rewards alone", series, params=SCRATCH, most=seasonal, **VICTORIA)


def neural():
    for name in NEURAL:
        measure("Traffic", traffic(), name, baselines=())


PARTS = {part.__name__: part for part in (ett, electricity, servers, solar, scratch, neural)}
if not SHARED.is_dir():
    print("Skipped: the real data in ../shared is absent.")
else:
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
