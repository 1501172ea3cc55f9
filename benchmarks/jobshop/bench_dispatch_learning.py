"""What Q-learning adds to the dispatcher, on shops that no stage was trained or chosen on.

Each seed goes on from the weights of release 0.1.0, so that the gain is the Q-learning stage's.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED, best_seconds, report
from benchmarks.jobshop.bench_dispatch import agent, by, percent_over, public, values
from forestep.jobshop import Shop, schedule
from forestep.jobshop.generate import factory_shop, loaded_shop
from forestep.jobshop.training import ShopTask, train

RELEASE = "b20e878"
SEEDS = range(3)
UPDATES = {"tardiness": 3000, "makespan": 1500}


def released(objective: str, folder: Path) -> Path:
    name = f"{RELEASE}:plugins/forestep_plugins/dqn_scheduler/weights/{objective}.safetensors"
    path = folder / f"{objective}.safetensors"
    path.write_bytes(subprocess.check_output(["git", "show", name], cwd=Path(__file__).parent))
    return path


def planned(shops: list[Shop], scheduler: object, online: bool) -> np.ndarray:
    return values(shops, lambda shop: schedule(shop, scheduler, online=online))


def stages(objective: str, folder: Path, seed: int) -> tuple[object, object, float]:
    """The scheduler after the warm start and after Q-learning, and the CPU seconds of both."""
    began, path = time.process_time(), folder / "warm.safetensors"
    first = agent("dqn", objective=objective, model=released(objective, folder), updates=0)
    first.fit(ShopTask(None, seed)).checkpoint.save(path)
    second = agent("dqn", objective=objective, model=path, updates=UPDATES[objective])
    learned = second.with_model(second.fit(ShopTask(None, seed)).checkpoint)
    return second, learned, time.process_time() - began


def tardiness(folder: Path) -> None:
    shops = [loaded_shop(seed) for seed in range(100)]
    before = agent("dqn", model=released("tardiness", folder))
    base = planned(shops, before, True).mean()
    gains = []
    for seed in SEEDS:
        *schedulers, seconds = stages("tardiness", folder, seed)
        warm, learned = (planned(shops, one, True).mean() for one in schedulers)
        gains.append((100 * (1 - learned / base), 100 * (1 - learned / warm)))
        print(f"  seed {seed}: {warm:,.0f} warm, {learned:,.0f} learned, {seconds:.0f} s of CPU")
    whole, own = np.median(gains, axis=0)
    report(
        "Loaded shops: below the released weights", whole, "%", at_least=8, detail=f"{base:,.0f}"
    )
    report("Loaded shops: below the warm start", own, "%", at_least=5)
    included = values(shops, by("dqn", True)).mean()
    report("Loaded shops: the included weights below those", 100 * (1 - included / base), "%")
    now, then = best_seconds(
        *(lambda one=one: planned(shops[:20], one, True) for one in (agent("dqn"), before))
    )
    report("Planning time over that of the released weights", now / then, at_most=2)


def makespan(folder: Path) -> None:
    shops, upper = public("brandimarte", 10)
    gaps = []
    for seed in SEEDS:
        *schedulers, seconds = stages("makespan", folder, seed)
        warm, learned = (percent_over(planned(shops, one, False), upper) for one in schedulers)
        gaps.append(learned)
        print(f"  seed {seed}: {warm:.1f}% warm, {learned:.1f}% learned, {seconds:.0f} s of CPU")
    report("Mk01-10 gap after Q-learning", float(np.median(gaps)), "%", at_most=4)


def own_shops() -> None:
    """A user's own kind of shop: 50 weeks of one size of factory, of which the last 10 test."""
    shops = [factory_shop(seed, orders=80, machines=10, load=1.2) for seed in range(50)]
    included = planned(shops[-10:], agent("dqn"), False).mean()
    (score,) = train(agent("dqn", updates=600), shops, seeds=len(SEEDS)).scores
    gains = [100 * (1 - found / included) for found in score.agent.values()]
    detail = f"seeds {np.round(gains, 1)}"
    report("Own factories: below the included weights", float(np.median(gains)), "%", detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tardiness(Path(scratch))
        if SHARED.is_dir():
            makespan(Path(scratch))
    own_shops()
