"""The page of each outcome of scheduling."""

from forestep.jobshop.model.plan import Plan
from forestep.jobshop.solve.replanning import Replan
from forestep.jobshop.training import SchedulerTraining
from forestep.report.jobshop.plan import plan_page
from forestep.report.jobshop.training import scheduler_training_page

PAGES = {Plan: plan_page, Replan: plan_page, SchedulerTraining: scheduler_training_page}
