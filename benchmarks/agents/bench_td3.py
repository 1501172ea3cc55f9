"""TD3 updates a second against stable-baselines3, with the same networks, batch and replay."""

import sys

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.noise import NormalActionNoise

from benchmarks.harness import best_seconds, report
from forestep.forecast import Framing, Split, sample_series
from forestep.forecast.env import ForecastEnv
from forestep.rl.actor_critic import Candidates
from forestep.rl.actors import Actor, Architecture
from forestep.rl.critics import Critics
from forestep.rl.replay import Replay
from forestep.rl.td3 import TD3, TD3Settings

BATCH, HIDDEN, UPDATES, STEPS = 128, (256, 256), 20, 1_000


def compare(env, discount, rounds):
    states, actions = env.observed, env.layout.horizon
    peer = stable_baselines3.TD3(
        "MlpPolicy",
        env,
        gamma=discount,
        batch_size=BATCH,
        buffer_size=STEPS,
        learning_starts=STEPS,
        action_noise=NormalActionNoise(np.zeros(actions), np.full(actions, 0.1)),
        policy_kwargs={"net_arch": list(HIDDEN)},
        seed=0,
        device="cpu",
    ).learn(STEPS)
    stored, replay = peer.replay_buffer, Replay(STEPS)
    replay.add(
        state=stored.observations[:, 0],
        action=stored.actions,
        reward=stored.rewards,
        next_state=stored.next_observations,
        done=(stored.dones * (1 - stored.timeouts))[:, 0] > 0,
    )
    shape = Architecture(states, actions, HIDDEN)
    ours = TD3(Actor(shape), Critics(shape), TD3Settings(discount))
    for own, theirs in ((ours.actor, peer.actor), (ours.critics, peer.critic)):
        assert sum(w.numel() for w in own.parameters()) == sum(
            w.numel() for w in theirs.parameters()
        )

    def update():
        for _ in range(UPDATES):
            ours.update(Candidates(**replay.sample(BATCH).fields))

    seconds = best_seconds(update, lambda: peer.train(UPDATES, BATCH), rounds=rounds)
    report(
        f"TD3 updates, discount {discount}, {torch.get_num_threads()} thread(s)",
        seconds[1] / seconds[0],
        at_least=1.5,
        detail=f"{UPDATES / seconds[0]:.0f}/s against {UPDATES / seconds[1]:.0f}/s",
    )


if __name__ == "__main__":
    span = Split.of(sample_series()).train
    environment = ForecastEnv(span, framing=Framing.fit(span, differences=False))
    for count in map(int, sys.argv[1:] or (1, 2)):
        torch.set_num_threads(count)
        for gamma in (0.99, 0.0):
            compare(environment, gamma, rounds=3)
