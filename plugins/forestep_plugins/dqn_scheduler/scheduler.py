"""`dqn`: the trained dispatcher. Planning runs in C++ and does not import torch."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_args

from forestep.checkpoint import Checkpoint, unnest
from forestep.errors import ForestepError, require_extra
from forestep.jobshop import Feature, Objective, Plan, Run, Shop
from forestep.jobshop.dispatch import FEATURES, FORMAT_1_FEATURES, Policy
from forestep.jobshop.generate import general_shop, loaded_shop
from forestep.jobshop.solve.optimise import goals
from forestep.jobshop.training import TEST_SEEDS, ShopSet, ShopTask
from forestep.training.fit import Fit
from forestep_plugins.dqn_scheduler.models import KIND, included, policy_of
from forestep_plugins.dqn_scheduler.settings import DispatcherSettings

_TEST_SHOPS = 30


def policies_of(checkpoint: Checkpoint, width: int | None = None) -> dict[str, Policy]:
    """A model's policy for each objective that it was trained for."""
    if checkpoint.schema != list(FORMAT_1_FEATURES):
        checkpoint.require_schema(FEATURES)
    width = width or checkpoint.settings.get("width")
    networks = {name: unnest(checkpoint.tensors, name) for name in get_args(Objective)}
    try:
        with checkpoint.reading():
            return {
                name: policy_of(weights, width) for name, weights in networks.items() if weights
            }
    except ForestepError as error:
        raise ForestepError(f"{checkpoint.source} is damaged: {error.__cause__ or error}") from None


@functools.cache
def _shipped(objective: Objective, width: int | None) -> Policy:
    return policies_of(included(objective), width)[objective]


class DqnScheduler(DispatcherSettings):
    """One network scores every shortlisted (operation, machine) pair, and the best is planned."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._policies = (
            policies_of(Checkpoint.load(self.model, KIND), self.width) if self.model else None
        )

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
                        best = min(best, drawn, key=goals)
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

    def fit(self, task: ShopTask) -> Fit:
        require_extra("rl", "Training dqn")
        from forestep_plugins.dqn_scheduler.training import fit

        shops = task.shops
        return fit(self, [shops.training[0].objective] if shops else self._objectives(), task)

    def with_model(self, checkpoint: Checkpoint) -> "DqnScheduler":
        trained = DqnScheduler()
        trained._policies = policies_of(checkpoint)
        return trained

    def trials(self) -> list[ShopSet]:
        seeds = range(TEST_SEEDS, TEST_SEEDS + _TEST_SHOPS)
        general = functools.partial(general_shop, orders=20, machines=8, operations=8)
        tests = [
            ShopSet("synthetic shops", [general(seed) for seed in seeds], False),
            ShopSet("synthetic shops", [general(seed, due_factor=2) for seed in seeds], False),
            ShopSet("synthetic loaded shops", [loaded_shop(seed) for seed in seeds], True),
        ]
        return [test for test in tests if test.shops[0].objective in self._objectives()]

    def _objectives(self) -> list[Objective]:
        return list(get_args(Objective)) if self.objective == "both" else [self.objective]

    def _policy(self, shop: Shop) -> Policy:
        if shop.objective == "makespan" and Feature.DEADLINES in shop.features:
            raise ForestepError(
                f"{shop.name} has deadlines, which dqn does not see when it plans for the "
                "makespan. Use search or a priority rule, or the objective tardiness."
            )
        if self._policies is None:
            return _shipped(shop.objective, self.width)
        if shop.objective not in self._policies:
            raise ForestepError(
                f"{shop.name} has the objective {shop.objective}, which "
                f"{self.model or 'this model'} was not trained for."
            )
        return self._policies[shop.objective]
