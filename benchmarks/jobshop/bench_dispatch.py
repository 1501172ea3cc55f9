"""The learned dispatchers on shops that they were never trained or chosen on."""

import functools
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.harness import SHARED, best_seconds, report
from benchmarks.jobshop.bench_search import instances
from forestep import registry
from forestep.jobshop import Plan, Run, Shop, read_shop, require_valid, schedule
from forestep.jobshop.dispatch import FEATURES, RULES, Policy, by_rule
from forestep.jobshop.generate import general_shop, loaded_shop, luo_shop

agent = functools.partial(registry.create, "scheduler")
# Always the head of the simulator's shortlist: what `dqn` would do without any learning.
UNTRAINED = Policy([(np.zeros((1, len(FEATURES))), [0])])
LUO_PAPER = {0.5: 16_100, 1.0: 1_720, 1.5: 24}


def values(shops: Sequence[Shop], planner: Callable[[Shop], Plan]) -> np.ndarray:
    return np.array([require_valid(planner(shop)).value for shop in shops])


def by(name: str, online: bool = False, seed: int = 0, **params: object) -> Callable[[Shop], Plan]:
    scheduler = agent(name, **params)
    return lambda shop: schedule(shop, scheduler, online=online, seed=seed)


def public(family: str, count: int | None = None) -> tuple[list[Shop], np.ndarray]:
    rows = instances(family)[:count]
    shops = [read_shop(row.path) for row in rows]
    return shops, np.array([row.best for row in rows])


def percent_over(found: np.ndarray, reference: np.ndarray) -> float:
    return float(100 * (found / reference - 1).mean())


def brandimarte() -> None:
    shops, upper = public("brandimarte", 10)
    greedy, spt = (values(shops, by(name)) for name in ("dqn", "spt"))
    dqn, genetic, run = agent("dqn"), agent("ga"), Run()
    (quick,) = best_seconds(lambda: [dqn.plan(shop, run) for shop in shops], rounds=1)
    began = time.perf_counter()
    evolved = [genetic.plan(shop, run) for shop in shops]
    slow = time.perf_counter() - began
    ga = np.array([require_valid(plan).value for plan in evolved])
    gap = functools.partial(percent_over, reference=upper)
    report("Mk01-10 gap: dqn, greedy", gap(greedy), "%", at_most=4, detail=f"{greedy}")
    sampled = [gap(values(shops, by("dqn", seed=seed, samples=100))) for seed in range(3)]
    detail = f"seeds {np.round(sampled, 2)}"
    report("Mk01-10 gap: dqn, 100 samples", np.mean(sampled), "%", at_most=6, detail=detail)
    few = [gap(values(shops, by("dqn", seed=seed, samples=5))) for seed in range(3)]
    report("Mk01-10 gap: dqn, 5 samples", np.mean(few), "%", detail=f"seeds {np.round(few, 2)}")
    report("Mk01-10 gap: shortlist alone", gap(values(shops, UNTRAINED.plan)), "%")
    for name, found in (("mwkr", values(shops, by("mwkr"))), ("spt", spt), ("ga", ga)):
        report(f"Mk01-10 gap: {name}", gap(found), "%")
    report("Mk01-10: greedy below spt", -percent_over(greedy, spt), "%", at_least=10)
    report("Mk01-10: greedy above ga", percent_over(greedy, ga), "%", at_most=5)
    detail = f"{1e3 * quick:.1f} ms against {slow:.1f} s"
    report("Mk01-10: greedy faster than ga", slow / quick, at_least=100, detail=detail)


def other_families() -> None:
    for family in ("hurink_edata", "hurink_rdata", "dauzere", "behnke"):
        shops, upper = public(family)
        planners = (by("dqn"), UNTRAINED.plan, by("mwkr"))
        learned, untrained, mwkr = (percent_over(values(shops, one), upper) for one in planners)
        detail = f"shortlist alone {untrained:.1f}, mwkr {mwkr:.1f}"
        report(f"{family} gap: dqn, greedy", learned, "%", detail=detail)


def speed() -> None:
    dqn, run = agent("dqn"), Run()
    for orders in (1_000, 10_000):
        shop = general_shop(orders=orders, operations=10, machines=50, due_factor=30)
        jobs = (functools.partial(one.plan, shop, run) for one in (dqn, agent("atc")))
        learned, rule = best_seconds(*jobs, rounds=1)
        report(f"dqn on {shop.operations:,} operations", learned, "s", detail=f"atc {rule:.3f} s")
    shops = [
        general_shop(orders=1_000 * size, operations=10, machines=100 * size, due_factor=30)
        for size in (1, 10)
    ]
    small, large = best_seconds(*(functools.partial(dqn.plan, s, run) for s in shops), rounds=1)
    report("dqn at ten times the orders and machines", large / small, at_most=15)


def online(label: str, make: Callable[[int], Shop], target: float | None = None) -> None:
    shops, tuning = ([make(seed) for seed in seeds] for seeds in (range(100), range(100, 140)))
    grid = itertools.product((0.5, 1, 1.5, 2, 3, 5), (0.5, 1, 1.25, 1.5, 2, 3))
    atc = min(
        ({"lookahead": lookahead, "lead": lead} for lookahead, lead in grid),
        key=lambda tried: sum(by_rule(s, "atc", online=True, **tried).value for s in tuning),
    )
    rules = {
        name: values(shops, by(name, True, **(atc if name == "atc" else {}))) for name in RULES
    }
    learned = values(shops, by("dqn", True))
    best = min(rules.values(), key=np.mean)
    detail = f"less on {(learned < best).sum()} of 100; atc tuned to {atc}"
    saving = 100 * (1 - learned.mean() / best.mean())
    report(f"{label}: dqn below the best rule", saving, "%", at_least=target, detail=detail)
    others = {"shortlist alone": values(shops, functools.partial(UNTRAINED.plan, online=True))}
    if target:
        others["luo-dqn"] = values(shops, by("luo-dqn", True))
    means = {"dqn": learned, **others, **rules}
    print("  " + ", ".join(f"{name} {found.mean():,.0f}" for name, found in means.items()))


def luo() -> None:
    for factor, paper in LUO_PAPER.items():
        shops = [luo_shop(seed, due_factor=factor) for seed in range(20)]
        means = {name: values(shops, by(name, True)).mean() for name in ("luo-dqn", "dqn", "fifo")}
        found = ", ".join(f"{name} {mean:,.0f}" for name, mean in means.items())
        print(f"Luo's shops, k={factor}: tardiness of {found}; in the paper {paper:,}")


if __name__ == "__main__":
    if SHARED.is_dir():
        brandimarte()
        other_families()
    else:
        print("The public instances in ../shared are absent, and are left out.")
    speed()
    online("Loaded shops", loaded_shop, target=15)
    online("Tight due times", functools.partial(loaded_shop, due_factor=1.3))
    online("Loose due times", functools.partial(loaded_shop, due_factor=3.0))
    online("20 machines", functools.partial(loaded_shop, machines=20, orders=300, initial=40))
    luo()
