"""TD3, DDPG and SAC as agents for any decision problem, smooth or not."""

from typing import Any, ClassVar

import numpy as np
import torch

from forestep.errors import require_within
from forestep.forecast.decisions.agent import DecisionAgent, Layers, Lesson
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Architecture
from forestep.rl.algorithms import Algorithm, new_actor, new_learner
from forestep.rl.critics import Critics
from forestep.rl.loop import train_averaged
from forestep.rl.networks import layers_of, load_layers
from forestep.rl.runtime import choose_device, seeded, threads


class ActorCriticAgent(DecisionAgent):
    """Each update tries several actions at each of a batch of moments, on the same future."""

    algorithm: ClassVar[Algorithm]
    updates: int = 6_000
    batch: int = 128
    candidates: int = 4
    drawn: float = 0.0
    """The share of moments whose next value is drawn from the forecast, not taken from history."""
    hidden: tuple[int, ...] = (64, 64)
    discount: float = 0.9
    tau: float = 0.05
    noise: float = 0.1
    learning_rate: float = 2e-3

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0, 10**8, updates=self.updates)
        require_within(1, 65_536, batch=self.batch)
        require_within(1, 1_024, candidates=self.candidates)
        require_within(0, 1, drawn=self.drawn)

    def learn(self, lesson: Lesson) -> Layers:
        practice, device, updates = lesson.practice, choose_device(lesson.device), self.updates
        settings = Settings(
            self.discount,
            self.tau,
            self.noise,
            learning_rate=1.5 * self.learning_rate,
            actor_learning_rate=0.5 * self.learning_rate,
            actor_waits=updates // (4 if lesson.start else 20),
        )
        random, drawn = np.random.default_rng(lesson.seed), round(self.drawn * self.batch)

        def tensor(array: Any) -> torch.Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=device)

        def update(done: int) -> float:
            learner.slow_down(min(1, 2 * (1 - done / updates)))
            rows = random.integers(len(practice), size=self.batch)
            state, actual = practice.state_at(rows), practice.actual[rows]
            picks = random.integers(practice.likely.shape[1], size=drawn)
            actual[:drawn] = practice.likely[rows[:drawn], picks]
            seen = tensor(practice.observe(rows, state))
            action = learner.explore(seen, self.candidates)
            tried = action.numpy(force=True)[..., 0].astype(float)
            reward, after, _ = practice.outcomes(rows, state, tried, actual)
            # The next moment keeps the state that the agent left: a replay that follows its policy.
            following = practice.following[rows]
            for name, values in practice.states.items():
                values[following] = after[name][:, 0]
            seen_next = tensor(practice.observe(following, after))
            return learner.update(Candidates(seen, action, tensor(reward), seen_next))

        with seeded(lesson.seed, device), threads(1):
            actor = new_actor(
                self.algorithm, Architecture(practice.inputs, 1, self.hidden), self.noise
            )
            load_layers(actor.to(device), lesson.start)
            learner = new_learner(self.algorithm, actor, Critics, settings)
            train_averaged(
                actor,
                update,
                updates,
                lambda average: -lesson.validate(layers_of(average)),
                lesson.progress,
            )
        return layers_of(actor)


class TD3Agent(ActorCriticAgent):
    """Learns any decision problem by TD3."""

    algorithm = "td3"


class DDPGAgent(ActorCriticAgent):
    """Learns any decision problem by DDPG."""

    algorithm = "ddpg"


class SACAgent(ActorCriticAgent):
    """Learns any decision problem by SAC."""

    algorithm = "sac"
