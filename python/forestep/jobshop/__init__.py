"""Flexible job shop scheduling: shops, plans, the checker and the scheduler plugin class."""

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
    "Feature",
    "Objective",
    "Plan",
    "Previous",
    "Replan",
    "Run",
    "Scheduler",
    "Shop",
    "ShopBuilder",
    "Violation",
    "check_plan",
    "decode",
    "decode_values",
    "parse_fjsplib",
    "plan_frame",
    "read_plan",
    "read_shop",
    "require_valid",
    "reschedule",
    "schedule",
    "write_plan",
    "write_shop",
]
