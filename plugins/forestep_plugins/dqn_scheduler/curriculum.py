"""The generated shops that the dispatcher trains on, and how its plans are scored."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.jobshop import Objective, Plan, Shop
from forestep.jobshop.dispatch import Policy, by_rule, rush_weight
from forestep.jobshop.dispatch.rules import USUAL_RULE
from forestep.jobshop.generate import factory_shop, general_shop, loaded_shop, luo_shop
from forestep.jobshop.training import TRAINING_SEEDS, VALIDATION_SEEDS, OwnShops
from forestep_plugins.dqn_scheduler.settings import DispatcherSettings

Each = Callable[..., Iterable[Any]]
"""`map`, or that of a pool of threads."""


@dataclass(frozen=True, eq=False)
class Exercise:
    """A shop, whether it is planned online, and the cost that counts as 1 there."""

    shop: Shop
    online: bool
    rush_penalty: float
    reference: float

    @classmethod
    def of(cls, shop: Shop, online: bool, rush_penalty: float) -> "Exercise":
        """The exercise whose reference is the usual rule for the shop's objective."""
        plan = by_rule(shop, USUAL_RULE[shop.objective], online=online)
        return cls(shop, online, rush_penalty, _cost(plan, rush_penalty) or 1.0)

    def cost(self, policy: Policy) -> float:
        """The cost of the policy's greedy plan, over the reference."""
        return _cost(policy.plan(self.shop, online=self.online), self.rush_penalty) / self.reference


def _cost(plan: Plan, rush_penalty: float) -> float:
    """The objective. Tardiness gains a floor, or shops that are hardly late would dominate."""
    shop = plan.shop
    if shop.objective == "makespan":
        return plan.makespan
    rush_flow = float((plan.completion - shop.release)[shop.rush].sum())
    floor = shop.orders * float(shop.option_duration.mean()) + 0.1 * plan.makespan
    return plan.tardiness + rush_penalty * rush_flow + floor


def _any_shop(seed: int, random: np.random.Generator, **settings: Any) -> Shop:
    operations = int(random.integers(3, 14))
    machines = int(random.integers(4, 16))
    defaults = {
        "orders": int(random.integers(8, min(32, 260 // operations))),
        "machines": machines,
        "operations": operations,
        "min_operations": int(np.ceil(operations * random.uniform(0.5, 1.0))),
        "flexibility": int(random.choice([1, 2, 2, 3, 3, 3, 4, 5, 6, machines])),
        "longest": int(random.choice([6, 10, 20, 20, 50, 99])),
        "spread": random.choice([0.0, 0.3, 0.6, 1.0, 1.0]),
        "skew": random.choice([0.0, 0.0, 0.3, 0.6]),
        "families": int(random.integers(2, 7)) if random.random() < 0.15 else 1,
        "changeover": random.uniform(0.1, 1.2),
        "shifts": random.random() < 0.06,
        "breakdowns": int(random.integers(1, machines)) if random.random() < 0.06 else 0,
    }
    return general_shop(seed, **{**defaults, **settings})


def _makespan_shop(seed: int, random: np.random.Generator) -> tuple[Shop, bool]:
    if random.random() < 0.88:
        return _any_shop(seed, random), False
    shop = _any_shop(seed, random, utilisation=random.uniform(1, 4), initial=5)
    return shop, random.random() < 0.6


def _tardiness_shop(seed: int, random: np.random.Generator) -> tuple[Shop, bool]:
    kind = random.random()
    if kind < 0.35:
        machines = int(random.integers(5, 13))
        shop = loaded_shop(
            seed,
            orders=int(random.integers(60, 260)),
            machines=machines,
            operations=int(random.integers(4, 11)),
            initial=int(machines * random.uniform(1, 3)),
            due_factor=random.uniform(1.2, 3.2),
        )
        return shop, random.random() < 0.85
    if kind < 0.38:
        machines = int(random.integers(4, 14))
        due_factor = random.uniform(0.3, 1.0)
        shop = luo_shop(seed, machines=machines, initial=12, inserted=12, due_factor=due_factor)
        return shop, True
    if kind < 0.48:
        size = {"orders": int(random.integers(15, 50)), "machines": int(random.integers(5, 13))}
        shop = factory_shop(seed, **size, load=random.uniform(0.7, 1.3))
        return shop.replace(pinned_start=np.nan), random.random() < 0.4
    dates = {
        "due_factor": random.uniform(0.9, 3.0),
        "weights": int(random.choice([1, 3, 5])),
        "rush": random.choice([0.0, 0.1, 0.2]),
    }
    if kind < 0.8:
        return _any_shop(seed, random, **dates), False
    arrivals = {"orders": 40, "utilisation": random.uniform(0.8, 2), "initial": 8}
    return _any_shop(seed, random, **dates, **arrivals), random.random() < 0.6


def _generated(objective: Objective, first_seed: int, count: int) -> list[tuple[Shop, bool]]:
    """A wide mix of sizes and kinds, each with whether it is planned online."""
    make = _makespan_shop if objective == "makespan" else _tardiness_shop
    seeds = range(first_seed, first_seed + count)
    return [make(seed, np.random.default_rng([seed, 1])) for seed in seeds]


def exercises_of(
    settings: DispatcherSettings, objective: Objective, own: OwnShops | None
) -> tuple[list[Exercise], list[Exercise]]:
    """Those to train on and those to validate on: of a user's shops, or else of generated ones."""
    if own:
        parts = [[(shop, own.online) for shop in part] for part in (own.training, own.validation)]
    else:
        parts = [
            _generated(objective, TRAINING_SEEDS, settings.shops),
            _generated(objective, VALIDATION_SEEDS, -(-settings.shops // 5)),
        ]
    penalty = rush_weight(settings.reward, settings.rush_penalty)
    training, validation = ([Exercise.of(*one, penalty) for one in part] for part in parts)
    return training, validation
