"""The C++ simulator of Luo's method, against the definitions written out in Python."""

import numpy as np
import pytest

from forestep import ForestepError
from forestep.jobshop import Shop, check_plan
from forestep.jobshop.dispatch import LuoSimulator
from forestep.jobshop.generate import general_shop
from tests.dispatch.shops import varied_shop


class Reference:
    def __init__(self, shop):
        self.shop = shop
        self.steps = np.diff(shop.first_operation)
        self.left = [list(range(*shop.first_operation[j : j + 2])) for j in range(shop.orders)]
        self.ready = np.zeros(shop.orders)
        self.free, self.busy = np.zeros((2, shop.machines))
        self.start = np.zeros(shop.operations)

    def means(self, order):
        return [np.mean(list(self.shop.options(op).values())) for op in self.left[order]]

    def features(self):
        left = np.array([len(ops) for ops in self.left])
        used, done = self.busy / np.maximum(self.free, 1e-9), 1 - left / self.steps
        expected = sum(
            (self.free.mean() + np.cumsum(self.means(order)) > due).sum()
            for order, due in enumerate(self.shop.due)
        )
        rates = np.array([expected, left[self.ready > self.shop.due].sum()]) / max(left.sum(), 1)
        share = 1 - left.sum() / self.steps.sum()
        return [used.mean(), used.std(), share, done.mean(), done.std(), *rates]

    def order(self, rule):
        orders = np.flatnonzero([len(ops) for ops in self.left])
        left = np.array([len(self.left[order]) for order in orders])
        work = np.array([sum(self.means(order)) for order in orders])
        time, done = self.shop.due[orders] - self.free.mean(), 1 - left / self.steps[orders]
        if rule == 5:
            return orders[(work - time).argmax()]
        if (time < 0).any():
            with np.errstate(divide="ignore"):
                excess = (work - time) / (done if rule == 4 else 1)
            return orders[np.where(time < 0, excess, -np.inf).argmax()]
        return orders[{0: time / left, 1: time / work, 4: done * time}[rule].argmin()]

    def step(self, rule):
        before, order = self.features(), self.order(rule)
        op = self.left[order].pop(0)
        options = self.shop.options(op)
        machine = min(options, key=lambda at: max(self.free[at], self.ready[order]))
        self.start[op] = max(self.free[machine], self.ready[order])
        self.free[machine] = self.ready[order] = self.start[op] + options[machine]
        self.busy[machine] += options[machine]
        after = self.features()
        return (
            np.sign(before[6] - after[6])
            or np.sign(before[5] - after[5])
            or (1 if after[0] > before[0] else 0 if after[0] >= 0.95 * before[0] else -1)
        )


@pytest.mark.parametrize("seed", range(4))
def test_features_rules_and_rewards_follow_the_definitions(seed):
    shop = general_shop(seed, orders=8, machines=3, operations=4, fractional=True, due_factor=1.8)
    simulator, reference = LuoSimulator(shop), Reference(shop)
    for rule in np.random.default_rng(seed).choice([0, 1, 4, 5], shop.operations):
        assert simulator.features == pytest.approx(reference.features(), abs=1e-6)
        assert simulator.step(rule) == reference.step(rule)
    assert simulator.plan().start == pytest.approx(reference.start)


def test_the_third_rule_takes_the_least_used_or_the_least_loaded_machine():
    shop = Shop.from_orders([[{0: 2}, {1: 5}, {0: 1, 1: 1}]])
    machines = []
    for seed in range(200):
        simulator = LuoSimulator(shop, seed=seed)
        for _ in range(3):
            simulator.step(2)
        machines.append(simulator.plan().machine[2])
    assert np.mean(machines) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("online", [False, True])
def test_any_rules_give_a_valid_plan(online):
    for seed in range(40):
        shop = varied_shop(seed)
        simulator = LuoSimulator(shop, online=online, seed=seed)
        for rule in np.random.default_rng(seed).integers(6, size=shop.operations):
            assert ((simulator.features >= 0) & (simulator.features <= 1 + 1e-12)).all()
            simulator.step(rule)
        assert not check_plan(simulator.plan())
    for rule in (0, 6):
        with pytest.raises(ForestepError):
            simulator.step(rule)
