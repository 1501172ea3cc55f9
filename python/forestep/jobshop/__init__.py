"""Flexible job shop scheduling: shops, plans, the checker and the scheduler plugin class."""

from forestep.jobshop.checker import Violation, check_plan, require_valid
from forestep.jobshop.clock import Clock
from forestep.jobshop.plan import Plan
from forestep.jobshop.read import parse_fjsplib, read_shop
from forestep.jobshop.scheduler import Run, Scheduler, schedule
from forestep.jobshop.shop import Objective, Shop

__all__ = [
    "Clock",
    "Objective",
    "Plan",
    "Run",
    "Scheduler",
    "Shop",
    "Violation",
    "check_plan",
    "parse_fjsplib",
    "read_shop",
    "require_valid",
    "schedule",
]
