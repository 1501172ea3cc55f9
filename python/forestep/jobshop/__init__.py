"""Flexible job shop scheduling: shops, plans, the checker and the scheduler plugin class."""

from forestep.jobshop.checker import Violation, check_plan, require_valid
from forestep.jobshop.clock import Clock
from forestep.jobshop.optimise import decode, decode_values
from forestep.jobshop.plan import Plan
from forestep.jobshop.read import parse_fjsplib, read_shop
from forestep.jobshop.run import Previous, Run
from forestep.jobshop.scheduler import Scheduler, schedule
from forestep.jobshop.shop import Objective, Shop

__all__ = [
    "Clock",
    "Objective",
    "Plan",
    "Previous",
    "Run",
    "Scheduler",
    "Shop",
    "Violation",
    "check_plan",
    "decode",
    "decode_values",
    "parse_fjsplib",
    "read_shop",
    "require_valid",
    "schedule",
]
