"""Planning one operation at a time: priority rules, and the simulators that agents learn on.

The Gymnasium environment is `forestep.jobshop.dispatch.env.DispatchEnv`.
"""

from forestep.jobshop.dispatch.luo import LUO_FEATURES, LUO_RULES, LuoSimulator
from forestep.jobshop.dispatch.policy import Comparisons, Policy
from forestep.jobshop.dispatch.rules import RULES, by_rule
from forestep.jobshop.dispatch.simulator import (
    FEATURES,
    FORMAT_1_FEATURES,
    MAX_WIDTH,
    WIDTH,
    Observation,
    RewardName,
    Simulator,
    rush_weight,
)

__all__ = [
    "FEATURES",
    "FORMAT_1_FEATURES",
    "LUO_FEATURES",
    "LUO_RULES",
    "MAX_WIDTH",
    "RULES",
    "WIDTH",
    "Comparisons",
    "LuoSimulator",
    "Observation",
    "Policy",
    "RewardName",
    "Simulator",
    "by_rule",
    "rush_weight",
]
