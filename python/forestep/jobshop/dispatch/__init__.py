"""Planning one operation at a time: priority rules, and the simulators that agents learn on.

The Gymnasium environment is `forestep.jobshop.dispatch.env.DispatchEnv`.
"""

from forestep.jobshop.dispatch.luo import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.dispatch.policy import Policy
from forestep.jobshop.dispatch.rules import RULES, by_rule
from forestep.jobshop.dispatch.simulator import FEATURES, WIDTH, Observation, RewardName, Simulator

__all__ = [
    "FEATURES",
    "LUO_FEATURES",
    "LUO_RULES",
    "RULES",
    "WIDTH",
    "LuoSimulator",
    "Observation",
    "Policy",
    "RewardName",
    "Simulator",
    "by_rule",
]
