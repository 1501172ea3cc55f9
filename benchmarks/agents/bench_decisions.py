"""Decisions beside optima, rules and planners, as medians of three seeds.

Name parts to run only those. `poisson:4` and `m5:9` run one penalty.
"""

import itertools
import sys
import time

import numpy as np

from benchmarks.agents import lost_sales
from benchmarks.harness import SHARED, report
from forestep import registry
from forestep.forecast import make_series, read_panel, read_series, train
from forestep.forecast.decisions.agent import Network
from forestep.forecast.decisions.simulation import History

SEEDS = range(3)
FRESH_STEPS = 40_000


def trained(forecaster, series, problem, **options):
    """A model for each seed, and the seconds of CPU that one took."""
    start = time.process_time()
    models = [train(forecaster, series, problem=problem, seed=seed, **options) for seed in SEEDS]
    return models, (time.process_time() - start) / len(models)


def test_costs(models):
    """Each policy's test cost for each seed."""
    runs = [model.evaluation["decisions"]["policies"] for model in models]
    return {name: np.array([run[name]["test"] for run in runs]) for name in runs[0]}


def describe(models, seconds):
    costs = ", ".join(f"{name} {np.median(own):.4g}" for name, own in test_costs(models).items())
    chosen = ", ".join(model.decisions.chosen for model in models)
    print(f"    {costs}; saved: {chosen}; {seconds:.0f} s of CPU a seed", flush=True)


def poisson(shortages=(4, 9)):
    """The agent and the optimal policy meet the same fresh demand, which cancels most luck."""
    random = np.random.default_rng(0)
    known, fresh = (make_series(random.poisson(5, count)) for count in (10_200, FRESH_STEPS))
    for shortage, lead_time in itertools.product(shortages, (2, 3, 4)):
        optimum, orders = lost_sales.solve(5, shortage, lead_time)
        problem = registry.create("problem", "inventory", shortage=shortage, lead_time=lead_time)
        options = {"window": 1, "horizon": lead_time + 1, "split": (7_000, 3_000, 200)}
        models, seconds = trained(
            lost_sales.Mean(), known, problem, refit=False, baselines=(), **options
        )
        history = History(problem, [models[0].outlook(fresh, 200)[:-1]])
        view = problem.view(models[0].decisions.scales, models[0].decisions.tuned)
        facts, pieces = history.read(view.read), history.pieces(4_000)

        def optimal(state, _, orders=orders):
            stock, first, *later = (values.astype(int) for values in state.values())
            return orders[stock + first, *later].astype(float)

        policies = [Network(view, model.decisions.layers).decide for model in models]
        best, start, *own = (
            history.mean(history.play(decide, facts, pieces=pieces)).item()
            for decide in (optimal, Network(view).decide, *policies)
        )
        gaps = 100 * (np.array(own) / best - 1)
        detail = (
            f"{gaps.min():.2f} to {gaps.max():.2f}; before learning {100 * (start / best - 1):.1f}; "
            f"optimum {optimum:.3f}; {seconds:.0f} s of CPU a seed"
        )
        label = f"Lost sales, penalty {shortage}, lead time {lead_time}: above the optimum"
        report(label, np.median(gaps), "%", at_most=1, detail=detail)


def m5(shortages=(4, 9)):
    items, savings = read_panel(SHARED / "series" / "m5_sales.csv", "y", id="unique_id"), []
    for shortage, lead_time in itertools.product(shortages, (2, 4)):
        problem = registry.create("problem", "inventory", shortage=shortage, lead_time=lead_time)
        models, seconds = trained("pooled-ridge", items, problem, horizon=7)
        costs = test_costs(models)
        own = 100 * (1 - costs["agent"] / costs["base_stock"])
        label = f"M5, penalty {shortage}, lead time {lead_time}: below base stock"
        report(label, np.median(own), "%", detail=f"{own.min():.1f} to {own.max():.1f}")
        describe(models, seconds)
        saved = [costs[model.decisions.chosen][seed] for seed, model in enumerate(models)]
        kept = 100 * (1 - saved / costs["base_stock"])
        report(
            "  the saved policy",
            np.median(kept),
            "%",
            detail=f"{kept.min():.1f} to {kept.max():.1f}",
        )
        savings.append((np.median(own), np.median(kept)))
    for label, mean in zip(("agent", "saved policy"), np.mean(savings, 0), strict=True):
        report(f"M5, mean of the {label}", mean, "%", at_least=5)


def battery():
    prices = read_series(SHARED / "series" / "prices" / "DE.csv", "OT")
    split = (len(prices) - (728 + 182) * 24, 182 * 24, 728 * 24)
    options = {"window": 336, "horizon": 24, "split": split, "refit": False, "baselines": ()}
    models, seconds = trained("ridge", prices, "battery", **options)
    costs = test_costs(models)
    own = 100 * (costs["agent"] / costs["planner"] - 1)
    detail = f"{own.min():.1f} to {own.max():.1f}"
    report("DE battery: profit above the planner's", np.median(own), "%", at_least=0, detail=detail)
    describe(models, seconds)


def servers():
    file = SHARED / "series" / "Metro_Interstate_Traffic_Volume.csv"
    traffic = read_series(file, "traffic_volume").between("2016-06")
    options = {"window": 48, "horizon": 12, "refit": False, "baselines": ()}
    models, seconds = trained("td3-forecaster", traffic, "servers", **options)
    costs = test_costs(models)
    own = 100 * (1 - costs["agent"] / costs["quantile"])
    detail = f"{own.min():.1f} to {own.max():.1f}"
    report("Traffic, servers: below the quantile rule", np.median(own), "%", detail=detail)
    describe(models, seconds)


PARTS = {part.__name__: part for part in (poisson, m5, battery, servers)}
if __name__ == "__main__":
    for part in sys.argv[1:] or (PARTS if SHARED.is_dir() else ["poisson"]):
        name, _, penalty = part.partition(":")
        PARTS[name](*[[int(penalty)]] if penalty else [])
