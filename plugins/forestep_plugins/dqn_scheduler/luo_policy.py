"""Planning with a trained network of `luo-dqn`. Needs no torch."""

import time

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.jobshop import Plan, Run, Shop
from forestep.jobshop.dispatch import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.model.shop import Floats
from forestep_plugins.dqn_scheduler.models import Layers, layers_of

KIND = "luo-dqn"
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


def checked_layers(checkpoint: Checkpoint) -> Layers:
    checkpoint.require_schema(LUO_FEATURES)
    with checkpoint.reading():
        layers = layers_of(checkpoint.tensors)
        values = _values(layers, np.ones(len(LUO_FEATURES)))
        if values.shape != (LUO_RULES,) or not np.isfinite(values).all():
            raise ValueError(f"its network does not give {LUO_RULES} finite values")
    return layers
