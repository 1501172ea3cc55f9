"""Planning with a trained network of `luo-dqn`. Needs no torch."""

import time

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.jobshop import Plan, Run, Shop
from forestep.jobshop.dispatch import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.rl.dense import Dense, dense_of

KIND = "luo-dqn"
_LEAST_STEPS = 1024
_RULE_SECONDS_PER_OPTION = 1e-6


def play(network: Dense, shop: Shop, online: bool, run: Run) -> Plan:
    """Plan with the rule of the highest value at every step, for as long as the time lasts."""
    deadline = time.monotonic() + run.limit - _RULE_SECONDS_PER_OPTION * len(shop.option_machine)
    simulator = LuoSimulator(shop, online=online, seed=run.seed)
    for step in range(shop.operations):
        if simulator.done:  # Outside work takes no step.
            break
        if step >= _LEAST_STEPS and time.monotonic() > deadline:
            simulator.finish()
            plan = simulator.plan()
            plan.by_rule = shop.operations - step
            return plan
        simulator.step(int(network.forward(simulator.features[None].astype(np.float32)).argmax()))
    return simulator.plan()


def network_of(checkpoint: Checkpoint) -> Dense:
    checkpoint.require_schema(LUO_FEATURES)
    with checkpoint.reading():
        network = dense_of(checkpoint.tensors, len(LUO_FEATURES), tanh=True)
        if network.outputs != LUO_RULES:
            raise ValueError(f"its network does not give {LUO_RULES} values")
    return network
