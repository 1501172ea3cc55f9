"""Production scheduling: shops, plans, replanning, answers about them, and scheduler plugins."""

from forestep.jobshop.answers.delays import Cause, Delay, Explainer, Explanation, why_late
from forestep.jobshop.answers.differences import Differences, OrderChange, plan_differences
from forestep.jobshop.answers.load import Load, bottlenecks
from forestep.jobshop.answers.promising import Promise, promise
from forestep.jobshop.builder import ShopBuilder
from forestep.jobshop.checker import Violation, check_plan, require_valid
from forestep.jobshop.io.fjsplib import parse_fjsplib
from forestep.jobshop.io.storage import (
    plan_frame,
    read_plan,
    read_shop,
    write_plan,
    write_shop,
)
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Feature, Objective, Shop
from forestep.jobshop.solve.optimise import decode, decode_values
from forestep.jobshop.solve.replanning import Replan, reschedule
from forestep.jobshop.solve.run import Previous, Run
from forestep.jobshop.solve.scheduler import Scheduler, schedule

__all__ = [
    "Cause",
    "Delay",
    "Differences",
    "Explainer",
    "Explanation",
    "Feature",
    "Load",
    "Objective",
    "OrderChange",
    "Plan",
    "Previous",
    "Promise",
    "Replan",
    "Run",
    "Scheduler",
    "Shop",
    "ShopBuilder",
    "Violation",
    "bottlenecks",
    "check_plan",
    "decode",
    "decode_values",
    "parse_fjsplib",
    "plan_differences",
    "plan_frame",
    "promise",
    "read_plan",
    "read_shop",
    "require_valid",
    "reschedule",
    "schedule",
    "why_late",
    "write_plan",
    "write_shop",
]
