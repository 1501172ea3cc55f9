"""`luo-dqn`: the method of Luo (2020), in which a network picks one of six rules at every step."""

import time
from pathlib import Path
from typing import Any, Literal

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError, require_extra, require_within
from forestep.jobshop import Plan, Run, Shop
from forestep.jobshop.dispatch import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.generate import loaded_shop, luo_shop
from forestep.jobshop.model.shop import Floats
from forestep.jobshop.training import TEST_SEEDS, Fit, LearningScheduler, OwnShops, Trial
from forestep_plugins.dqn_scheduler.models import SHIPPED, Layers, layers_of

KIND = "luo-dqn"
_TEST_SHOPS = 10
_LEAST_STEPS = 1024
_RULE_SECONDS_PER_OPTION = 1e-6


def _values(layers: Layers, features: Floats) -> Floats:
    for weights, bias in layers[:-1]:
        features = np.tanh(weights @ features + bias)
    values: Floats = layers[-1][0] @ features + layers[-1][1]
    return values


def play(layers: Layers, shop: Shop, online: bool, run: Run) -> Plan:
    """Plan with the rule of the highest value at every step, for as long as the time lasts."""
    deadline = time.monotonic() + run.limit - _RULE_SECONDS_PER_OPTION * len(shop.option_machine)
    layers = [(weights.astype(float), bias.astype(float)) for weights, bias in layers]
    simulator = LuoSimulator(shop, online=online, seed=run.seed)
    for step in range(shop.operations):
        if step >= _LEAST_STEPS and time.monotonic() > deadline:
            simulator.finish()
            plan = simulator.plan()
            plan.by_rule = shop.operations - step
            return plan
        simulator.step(int(_values(layers, simulator.features).argmax()))
    return simulator.plan()


def _checked_layers(checkpoint: Checkpoint) -> Layers:
    checkpoint.require_schema(LUO_FEATURES)
    with checkpoint.reading():
        layers = layers_of(checkpoint.tensors)
        values = _values(layers, np.ones(len(LUO_FEATURES)))
        if values.shape != (LUO_RULES,) or not np.isfinite(values).all():
            raise ValueError(f"its network does not give {LUO_RULES} finite values")
    return layers


class LuoDqn(LearningScheduler):
    """A small network sees seven figures of the shop, and picks one of six composite rules."""

    model: Path | None = None
    """A file from `forestep train luo-dqn`; by default the included weights."""

    generator: Literal["luo", "loaded"] = "luo"
    """Training: the kind of generated shop."""
    updates: int = 30_000
    """Training: steps, with one update after each."""
    learning_rate: float = 1e-3

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0, 10**9, updates=self.updates)
        self._layers = _checked_layers(Checkpoint.load(self.model, KIND)) if self.model else None

    def plan(self, shop: Shop, run: Run) -> Plan:
        return play(self._network(), shop, False, run)

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        return play(self._network(), shop, True, run)

    def fit(self, shops: OwnShops | None, run: Run, device: str) -> Fit:
        require_extra("rl", "Training luo-dqn")
        from forestep_plugins.dqn_scheduler.luo_training import fit

        if self.model:
            raise ForestepError("Training starts afresh: leave the parameter model out.")
        checkpoint, stage = fit(self, shops, run, device)
        trained = LuoDqn()
        trained._layers = _checked_layers(checkpoint)
        return Fit(checkpoint, trained, min(stage.costs), [stage])

    def trials(self) -> list[Trial]:
        seeds = range(TEST_SEEDS, TEST_SEEDS + _TEST_SHOPS)
        kinds = {
            f"Luo shops, k={k}": [luo_shop(seed, due_factor=k) for seed in seeds]
            for k in (0.5, 1.0, 1.5)
        }
        kinds["loaded shops"] = [loaded_shop(seed) for seed in seeds]
        return [Trial(f"synthetic {name}", shops, online=True) for name, shops in kinds.items()]

    def _network(self) -> Layers:
        if self._layers is None:
            self._layers = _checked_layers(Checkpoint.load(SHIPPED / "luo.safetensors", KIND))
        return self._layers
