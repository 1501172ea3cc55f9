"""Training of `luo-dqn`, with the paper's network and update rule."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from forestep.checkpoint import Checkpoint
from forestep.jobshop import Run, Shop
from forestep.jobshop.dispatch import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.generate import loaded_shop, luo_shop
from forestep.jobshop.training import TRAINING_SEEDS, VALIDATION_SEEDS, OwnShops, Stage
from forestep.rl.dqn import DQN, DQNSettings, Transitions
from forestep.rl.loop import train
from forestep.rl.networks import Mlp, weights_of
from forestep.rl.replay import Replay
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.dqn_scheduler.luo import KIND, LuoDqn, play
from forestep_plugins.dqn_scheduler.models import layers_of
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
    settings: LuoDqn, shops: OwnShops | None, run: Run, device_name: str
) -> tuple[Checkpoint, Stage]:
    """The model with the least mean objective on the validation shops, and how it got there."""
    device, random = choose_device(device_name), np.random.default_rng(run.seed)
    online = shops.online if shops else True
    episodes: Iterator[Shop]
    if shops:
        episodes, validation = itertools.cycle(shops.training), shops.validation
    else:
        episodes = _generated(settings.generator, TRAINING_SEEDS)
        unseen = _generated(settings.generator, VALIDATION_SEEDS)
        validation = list(itertools.islice(unseen, _VALIDATION_SHOPS))
    with seeded(run.seed, device):
        network = Mlp(_SIZES, "tanh").to(device)
    dqn = DQN(network, DQNSettings(0.9, settings.learning_rate, 1, tau=0.01, double=True))
    replay = Replay(_REPLAY, seed=run.seed, device=device)
    simulator: LuoSimulator | None = None

    def update(done: int) -> float:
        nonlocal simulator
        if simulator is None or simulator.done:
            seed = int(random.integers(2**62))
            simulator = LuoSimulator(next(episodes), online=online, seed=seed)
        state = simulator.features[None].astype(np.float32)
        epsilon = _FIRST_EPSILON + (_LAST_EPSILON - _FIRST_EPSILON) * done / settings.updates
        action = dqn.act(torch.from_numpy(state).to(device), None, epsilon, random)
        reward = float(simulator.step(int(action[0])))
        after = simulator.features[None]
        replay.add(state=state, reward=reward, next_state=after, action=action, done=simulator.done)
        return dqn.update(Transitions(**replay.sample(_BATCH).fields)).loss

    def validate() -> float:
        layers = layers_of(weights_of(network))
        return -float(np.mean([play(layers, shop, online, Run()).value for shop in validation]))

    with threads(1):
        history = train(
            network,
            update,
            settings.updates,
            validate=validate,
            every=_VALIDATION_INTERVAL,
            progress=run.progress,
        )
    stage = stage_of("DQN", validation[0].objective, history.curve)
    info = {"seed": run.seed, "stages": [stage._asdict()]}
    schema = list(LUO_FEATURES)
    return Checkpoint(KIND, weights_of(network), settings.params, schema, info=info), stage
