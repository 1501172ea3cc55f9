"""The three stages that train `dqn`: tune a rule, learn from its episodes, learn from its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from forestep.checkpoint import Arrays, Checkpoint, nest
from forestep.jobshop import Objective, Run
from forestep.jobshop.dispatch import FEATURES
from forestep.jobshop.training import TRAINING_SEEDS, VALIDATION_SEEDS, OwnShops, Stage
from forestep.rl.loop import train
from forestep.rl.networks import Mlp, weights_of
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.dqn_scheduler.curriculum import Task, generated_tasks, own_tasks
from forestep_plugins.dqn_scheduler.learner import Learner
from forestep_plugins.dqn_scheduler.scheduler import KIND, DqnScheduler, policy_of
from forestep_plugins.dqn_scheduler.teacher import Each, Teacher

_VALIDATIONS = 5
_UPDATES_PER_GENERATION = 12  # In time taken, for the progress bar.


def stage_of(name: str, objective: Objective, curve: Sequence[dict[str, float]]) -> Stage:
    """A stage from the curve of a training loop, whose scores are negated costs."""
    updates = [int(point["update"]) for point in curve]
    return Stage(name, objective, updates, [-point["score"] for point in curve])


def _fit_one(
    settings: DqnScheduler,
    objective: Objective,
    shops: OwnShops | None,
    seed: int,
    device: torch.device,
    each: Each,
    advance: Callable[[int], None],
) -> tuple[Arrays, list[Stage]]:
    if shops:
        tasks, validation = own_tasks(shops)
    else:
        tasks = generated_tasks(objective, TRAINING_SEEDS, settings.shops)
        validation = generated_tasks(objective, VALIDATION_SEEDS, -(-settings.shops // 5))

    def stage(
        name: str, network: Mlp, update: Callable[[int], float], updates: int, size: int = 1
    ) -> Stage:
        def validate() -> float:
            policy = policy_of(weights_of(network))
            return -float(np.mean(list(each(Task.cost, validation, [policy] * len(validation)))))

        history = train(
            network,
            update,
            updates,
            validate=validate,
            every=max(-(-updates // _VALIDATIONS), 1),
            score_start=name != "warm start",
            progress=lambda done, total: advance(size),
        )
        return stage_of(name, objective, history.curve)

    teacher = Teacher(tasks, settings.generations, seed, each)
    tuned = stage(
        "rule", teacher.network, teacher.improve, settings.generations, _UPDATES_PER_GENERATION
    )
    learner = Learner(settings, tasks, teacher.network, seed, device)
    network = learner.network.shared
    warm = stage("warm start", network, learner.imitate, settings.warm_updates)
    own = stage("DQN", network, learner.reinforce, settings.updates)
    return weights_of(network), [tuned, warm, own]


def fit(
    settings: DqnScheduler,
    objectives: Sequence[Objective],
    shops: OwnShops | None,
    run: Run,
    device_name: str,
) -> tuple[Checkpoint, float, list[Stage]]:
    """A network for each objective, their mean validation cost, and how each stage went."""
    device = choose_device(device_name)
    work = _UPDATES_PER_GENERATION * settings.generations + settings.warm_updates + settings.updates
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if run.progress:
            run.progress(done, work * len(objectives))

    networks, stages, costs = {}, [], []
    with ThreadPoolExecutor(run.threads) as pool, threads(1):
        each: Each = map if run.threads == 1 else pool.map
        for objective in objectives:
            with seeded(run.seed, device):
                weights, own = _fit_one(settings, objective, shops, run.seed, device, each, advance)
            networks[objective] = weights
            stages += own
            costs.append(min(own[-1].costs))
    info = {"seed": run.seed, "stages": [stage._asdict() for stage in stages]}
    checkpoint = Checkpoint(KIND, nest(**networks), settings.params, list(FEATURES), info=info)
    return checkpoint, float(np.mean(costs)), stages
