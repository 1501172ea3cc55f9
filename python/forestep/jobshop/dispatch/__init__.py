"""Planning one operation at a time: priority rules, and the simulators that agents learn on."""

from forestep.jobshop.dispatch.rules import RULES, by_rule

__all__ = ["RULES", "by_rule"]
