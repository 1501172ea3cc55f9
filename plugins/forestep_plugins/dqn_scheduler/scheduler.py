"""`dqn`: the trained dispatcher. Planning runs in C++ and does not import torch."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, get_args

from forestep.checkpoint import Arrays, Checkpoint, unnest
from forestep.errors import ForestepError, require_extra, require_within
from forestep.jobshop import Objective, Plan, Run, Shop
from forestep.jobshop.dispatch import FEATURES, Policy, RewardName
from forestep.jobshop.generate import general_shop, loaded_shop
from forestep.jobshop.training import TEST_SEEDS, Fit, LearningScheduler, OwnShops, Trial
from forestep_plugins.dqn_scheduler.models import SHIPPED, layers_of

KIND = "dqn-scheduler"
_TEST_SHOPS = 30


def policy_of(weights: Arrays) -> Policy:
    """The policy of a network whose first output ranks the candidates."""
    *hidden, (head, bias) = layers_of(weights)
    return Policy([*hidden, (head[:1], bias[:1])])


def policies_of(checkpoint: Checkpoint) -> dict[str, Policy]:
    """A model's policy for each objective that it was trained for."""
    checkpoint.require_schema(FEATURES)
    networks = {name: unnest(checkpoint.tensors, name) for name in get_args(Objective)}
    try:
        with checkpoint.reading():
            return {name: policy_of(weights) for name, weights in networks.items() if weights}
    except ForestepError as error:
        raise ForestepError(f"{checkpoint.source} is damaged: {error.__cause__ or error}") from None


@functools.cache
def _shipped(objective: Objective) -> Policy:
    return policies_of(Checkpoint.load(SHIPPED / f"{objective}.safetensors", KIND))[objective]


class DqnScheduler(LearningScheduler):
    """One network scores every shortlisted (operation, machine) pair, and the best is planned."""

    model: Path | None = None
    """A file from `forestep train dqn-scheduler`; by default the included weights."""
    samples: int = 1
    """Keep the best of this many plans: the greedy one, and others drawn at random."""
    temperature: float = 0.4
    """How far the boldest drawn plans stray from the best scores."""

    objective: Literal["both", "makespan", "tardiness"] = "both"
    """Training: a network is trained for each objective. Given shops bring their own."""
    shops: int = 1000
    """Training: how many shops to generate. A fifth as many more validate."""
    generations: int = 100
    """Training: rounds of evolution for the rule that gives the warm start."""
    warm_updates: int = 1500
    """Training: updates on that rule's episodes; 0 starts from nothing."""
    updates: int = 1500
    """Training: updates on the network's own episodes."""
    reward: RewardName = "mixed"
    hidden: tuple[int, ...] = (256, 128)
    batch: int = 64
    learning_rate: float = 3e-4
    discount: float = 0.95
    lookahead: int = 5
    """Training: how many rewards a target sums before it trusts the network."""
    epsilon: float = 0.15
    """Training: the first share of random actions, which falls to a tenth of it."""
    imitation: float = 0.2
    """Training: how strongly the rule still pulls after the warm start."""
    replay: int = 50_000
    alpha: float = 0.6
    beta: float = 0.4

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(1, 1_000_000, samples=self.samples, shops=self.shops, replay=self.replay)
        require_within(0, 1000, temperature=self.temperature, imitation=self.imitation)
        require_within(0, 10**9, generations=self.generations)
        require_within(0, 10**9, warm_updates=self.warm_updates, updates=self.updates)
        require_within(1, 4096, batch=self.batch, lookahead=self.lookahead)
        require_within(0, 1, epsilon=self.epsilon, discount=self.discount)
        require_within(0, 1, alpha=self.alpha, beta=self.beta)
        require_within(1e-9, 1, learning_rate=self.learning_rate)
        self._policies = policies_of(Checkpoint.load(self.model, KIND)) if self.model else None

    def plan(self, shop: Shop, run: Run) -> Plan:
        policy, began = self._policy(shop), time.monotonic()
        greedy = policy.plan(shop, seconds=run.seconds)
        if self.samples == 1:
            return greedy
        spent = time.monotonic() - began
        last_start = began + run.limit - spent

        def draw(sample: int) -> Plan:
            if time.monotonic() > last_start:
                return greedy
            seed = (run.seed * 1_000_003 + sample) % 2**63
            # Small shops gain from bold draws, and large ones from cautious draws.
            temperature = self.temperature / 2 ** (-sample % 4)
            return policy.plan(shop, temperature=temperature, seed=seed)

        best, round_size = greedy, 16 * run.threads
        with ThreadPoolExecutor(run.threads) as pool:
            try:
                for first in range(1, self.samples, round_size):
                    last = min(first + round_size, self.samples)
                    for drawn in pool.map(draw, range(first, last)):
                        best = min(best, drawn, key=lambda plan: (plan.value, plan.makespan))
                    if run.progress:
                        run.progress(last, self.samples)
                    if time.monotonic() > last_start:
                        break
            except KeyboardInterrupt:
                best.interrupted = True
        return best

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        if self.samples > 1:
            raise ForestepError(
                "Online, samples must be 1: picking the best of several plans would use orders "
                "that have not arrived yet."
            )
        return self._policy(shop).plan(shop, online=True, seconds=run.seconds)

    def fit(self, shops: OwnShops | None, run: Run, device: str) -> Fit:
        require_extra("rl", "Training dqn")
        from forestep_plugins.dqn_scheduler.training import fit

        if self.model:
            raise ForestepError("Training starts afresh: leave the parameter model out.")
        objectives = [shops.training[0].objective] if shops else self._objectives()
        checkpoint, cost, stages = fit(self, objectives, shops, run, device)
        trained = DqnScheduler()
        trained._policies = policies_of(checkpoint)
        return Fit(checkpoint, trained, cost, stages)

    def trials(self) -> list[Trial]:
        seeds = range(TEST_SEEDS, TEST_SEEDS + _TEST_SHOPS)
        general = functools.partial(general_shop, orders=20, machines=8, operations=8)
        trials = [
            Trial("synthetic shops", [general(seed) for seed in seeds], False),
            Trial("synthetic shops", [general(seed, due_factor=2) for seed in seeds], False),
            Trial("synthetic loaded shops", [loaded_shop(seed) for seed in seeds], True),
        ]
        return [trial for trial in trials if trial.shops[0].objective in self._objectives()]

    def _objectives(self) -> list[Objective]:
        return list(get_args(Objective)) if self.objective == "both" else [self.objective]

    def _policy(self, shop: Shop) -> Policy:
        if self._policies is None:
            return _shipped(shop.objective)
        if shop.objective not in self._policies:
            raise ForestepError(
                f"{shop.name} has the objective {shop.objective}, which "
                f"{self.model or 'this model'} was not trained for."
            )
        return self._policies[shop.objective]
