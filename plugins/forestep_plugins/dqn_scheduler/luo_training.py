"""Training of `luo-dqn`, with the paper's network and update rule."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from forestep.checkpoint import Checkpoint
from forestep.jobshop import Run, Shop
from forestep.jobshop.dispatch import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.generate import loaded_shop, luo_shop
from forestep.jobshop.training import TRAINING_SEEDS, VALIDATION_SEEDS, ShopTask
from forestep.rl.dense import dense_of
from forestep.rl.dqn import DQN, DQNSettings, Transitions
from forestep.rl.loop import train
from forestep.rl.networks import Mlp, load_weights, weights_of
from forestep.rl.replay import Replay
from forestep.rl.runtime import choose_device, seeded, threads
from forestep.training.fit import Fit
from forestep_plugins.dqn_scheduler.luo_policy import KIND, play
from forestep_plugins.dqn_scheduler.training import stage_of

_SIZES = [len(LUO_FEATURES), *[30] * 5, LUO_RULES]
_REPLAY, _BATCH = 1000, 32
_VALIDATION_SHOPS, _VALIDATION_INTERVAL = 8, 2000
_FIRST_EPSILON, _LAST_EPSILON = 0.5, 0.05


def _generated(generator: str, first_seed: int) -> Iterator[Shop]:
    for seed in itertools.count(first_seed):
        if generator == "loaded":
            yield loaded_shop(seed)
            continue
        random = np.random.default_rng([seed, 1])
        yield luo_shop(
            seed,
            machines=int(random.integers(10, 51)),
            inserted=int(random.integers(50, 201)),
            gap=random.uniform(50, 200),
            due_factor=random.choice([0.5, 1.0, 1.5]),
        )


def fit(
    task: ShopTask, model: Path | None, generator: str, updates: int, learning_rate: float
) -> Fit:
    """The model with the least mean objective on the validation shops, and how it got there."""
    device, random = choose_device(task.device), np.random.default_rng(task.seed)
    shops = task.shops
    online = shops.online if shops else True
    episodes: Iterator[Shop]
    if shops:
        episodes, validation = itertools.cycle(shops.training), shops.validation
    else:
        episodes = _generated(generator, TRAINING_SEEDS)
        unseen = _generated(generator, VALIDATION_SEEDS)
        validation = list(itertools.islice(unseen, _VALIDATION_SHOPS))
    with seeded(task.seed, device):
        network = Mlp(_SIZES, "tanh").to(device)
    if model:
        saved = Checkpoint.load(model, KIND)
        with saved.reading():
            load_weights(network, saved.tensors)
    dqn = DQN(network, DQNSettings(0.9, learning_rate, 1, tau=0.01, double=True))
    replay = Replay(_REPLAY, seed=task.seed, device=device)
    simulator: LuoSimulator | None = None

    def update(done: int) -> float:
        nonlocal simulator
        if simulator is None or simulator.done:
            seed = int(random.integers(2**62))
            simulator = LuoSimulator(next(episodes), online=online, seed=seed)
        state = simulator.features[None].astype(np.float32)
        epsilon = _FIRST_EPSILON + (_LAST_EPSILON - _FIRST_EPSILON) * done / updates
        action = dqn.act(torch.from_numpy(state).to(device), None, epsilon, random)
        reward = float(simulator.step(int(action[0])))
        after = simulator.features[None]
        replay.add(state=state, reward=reward, next_state=after, action=action, done=simulator.done)
        return dqn.update(Transitions(**replay.sample(_BATCH).fields)).loss

    def validate() -> float:
        dense = dense_of(weights_of(network), len(LUO_FEATURES), tanh=True)
        return -float(np.mean([play(dense, shop, online, Run()).value for shop in validation]))

    with threads(1):
        history = train(
            network,
            update,
            updates,
            validate=validate,
            every=_VALIDATION_INTERVAL,
            score_start=model is not None,
            progress=task.progress,
        )
    stage = stage_of("DQN", validation[0].objective, history.curve)
    info = {"seed": task.seed, "stages": [stage._asdict()]}
    params = {
        "model": None,
        "generator": generator,
        "updates": updates,
        "learning_rate": learning_rate,
    }
    checkpoint = Checkpoint(KIND, weights_of(network), params, list(LUO_FEATURES), info=info)
    return Fit(checkpoint, -min(stage.costs), stages=[stage])
