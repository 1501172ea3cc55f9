"""The three stages that train `dqn`: tune a rule, learn from its episodes, learn from its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from forestep.checkpoint import Arrays, Checkpoint, nest, unnest
from forestep.errors import ForestepError
from forestep.jobshop import Objective
from forestep.jobshop.dispatch import FEATURES
from forestep.jobshop.training import TRAINING_SEEDS, VALIDATION_SEEDS, OwnShops, Task
from forestep.rl.loop import train
from forestep.rl.networks import Mlp, weights_of
from forestep.rl.runtime import choose_device, seeded, threads
from forestep.training.fit import Fit, Stage
from forestep_plugins.dqn_scheduler.curriculum import Exercise, generated_tasks, own_tasks
from forestep_plugins.dqn_scheduler.learner import Learner
from forestep_plugins.dqn_scheduler.models import policy_of
from forestep_plugins.dqn_scheduler.settings import KIND, DispatcherSettings
from forestep_plugins.dqn_scheduler.teacher import Each, Teacher

_VALIDATIONS = 5
_UPDATES_PER_GENERATION = 12  # In time taken, for the progress bar.


def stage_of(name: str, objective: Objective, curve: Sequence[dict[str, float]]) -> Stage:
    """A stage from the curve of a training loop, whose scores are negated costs."""
    updates = [int(point["update"]) for point in curve]
    return Stage(name, objective, updates, [-point["score"] for point in curve])


def _fit_one(
    settings: DispatcherSettings,
    objective: Objective,
    shops: OwnShops | None,
    seed: int,
    device: torch.device,
    each: Each,
    advance: Callable[[int], None],
    saved: Arrays,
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
            return -float(
                np.mean(list(each(Exercise.cost, validation, [policy] * len(validation))))
            )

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
    if saved:
        network.load_state_dict({name: torch.tensor(array) for name, array in saved.items()})
    warm = stage("warm start", network, learner.imitate, 0 if saved else settings.warm_updates)
    own = stage("DQN", network, learner.reinforce, settings.updates)
    return weights_of(network), [tuned, warm, own]


def fit(
    settings: DispatcherSettings,
    objectives: Sequence[Objective],
    task: Task,
) -> Fit:
    """A network for each objective. The score is minus their mean validation cost."""
    device = choose_device(task.device)
    saved: Arrays = {}
    if settings.model:
        earlier = Checkpoint.load(settings.model, KIND)
        saved = earlier.tensors
        with earlier.reading():
            hidden = tuple(earlier.settings["hidden"])
        if settings.hidden not in (hidden, DispatcherSettings.hidden):
            raise ForestepError(f"{earlier.source} has hidden={hidden}, which cannot change.")
        settings = DispatcherSettings(**settings.params | {"hidden": hidden, "model": None})
    work = _UPDATES_PER_GENERATION * settings.generations + settings.warm_updates + settings.updates
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if task.progress:
            task.progress(done, work * len(objectives))

    networks, stages, costs = {}, [], []
    with ThreadPoolExecutor(task.threads) as pool, threads(1):
        each: Each = map if task.threads == 1 else pool.map
        for objective in objectives:
            with seeded(task.seed, device):
                weights, own = _fit_one(
                    settings,
                    objective,
                    task.shops,
                    task.seed,
                    device,
                    each,
                    advance,
                    unnest(saved, objective),
                )
            networks[objective] = weights
            stages += own
            costs.append(min(own[-1].costs))
    info = {"seed": task.seed, "stages": [stage._asdict() for stage in stages]}
    checkpoint = Checkpoint(
        KIND, saved | nest(**networks), settings.params, list(FEATURES), info=info
    )
    return Fit(checkpoint, -float(np.mean(costs)), stages=stages)
