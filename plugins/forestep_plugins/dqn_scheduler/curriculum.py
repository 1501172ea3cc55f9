"""The generated shops that the dispatcher trains on, and how its plans are scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.jobshop import Objective, Plan, Shop
from forestep.jobshop.dispatch import Policy, by_rule
from forestep.jobshop.dispatch.rules import USUAL_RULE
from forestep.jobshop.generate import general_shop, loaded_shop, luo_shop
from forestep.jobshop.training import OwnShops


@dataclass(frozen=True)
class Exercise:
    """A shop, whether it is planned online, and the cost that counts as 1 there."""

    shop: Shop
    online: bool
    reference: float

    @classmethod
    def of(cls, shop: Shop, online: bool) -> "Exercise":
        """The task whose reference is the usual rule for the shop's objective."""
        rule = USUAL_RULE[shop.objective]
        return cls(shop, online, _cost(by_rule(shop, rule, online=online)) or 1.0)

    def cost(self, policy: Policy) -> float:
        """The cost of the policy's greedy plan, over the reference."""
        return _cost(policy.plan(self.shop, online=self.online)) / self.reference


def _cost(plan: Plan) -> float:
    """The objective. Tardiness gains a floor, or shops that are hardly late would dominate."""
    shop = plan.shop
    if shop.objective == "makespan":
        return plan.makespan
    return plan.tardiness + shop.orders * float(shop.option_duration.mean()) + 0.1 * plan.makespan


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


def _makespan_task(seed: int, random: np.random.Generator) -> Exercise:
    if random.random() < 0.88:
        return Exercise.of(_any_shop(seed, random), online=False)
    shop = _any_shop(seed, random, utilisation=random.uniform(1, 4), initial=5)
    return Exercise.of(shop, online=random.random() < 0.6)


def _tardiness_task(seed: int, random: np.random.Generator) -> Exercise:
    kind = random.random()
    if kind < 0.5:
        machines = int(random.integers(5, 13))
        shop = loaded_shop(
            seed,
            orders=int(random.integers(50, 100)),
            machines=machines,
            operations=int(random.integers(4, 11)),
            initial=int(machines * random.uniform(1, 3)),
            due_factor=random.uniform(1.2, 3.2),
        )
        return Exercise.of(shop, online=random.random() < 0.85)
    if kind < 0.53:
        machines = int(random.integers(4, 14))
        due_factor = random.uniform(0.3, 1.0)
        shop = luo_shop(seed, machines=machines, initial=12, inserted=12, due_factor=due_factor)
        return Exercise.of(shop, online=True)
    dates = {
        "due_factor": random.uniform(0.9, 3.0),
        "weights": int(random.choice([1, 3, 5])),
        "rush": random.choice([0.0, 0.1, 0.2]),
    }
    if kind < 0.8:
        return Exercise.of(_any_shop(seed, random, **dates), online=False)
    arrivals = {"orders": 40, "utilisation": random.uniform(0.8, 2), "initial": 8}
    return Exercise.of(_any_shop(seed, random, **dates, **arrivals), online=random.random() < 0.6)


def generated_tasks(objective: Objective, first_seed: int, count: int) -> list[Exercise]:
    """A wide mix of sizes and kinds, with random insertions, rush orders and changeovers."""
    make = _makespan_task if objective == "makespan" else _tardiness_task
    seeds = range(first_seed, first_seed + count)
    return [make(seed, np.random.default_rng([seed, 1])) for seed in seeds]


def own_tasks(shops: OwnShops) -> tuple[list[Exercise], list[Exercise]]:
    """A user's training and validation shops."""
    return (
        [Exercise.of(shop, shops.online) for shop in shops.training],
        [Exercise.of(shop, shops.online) for shop in shops.validation],
    )
