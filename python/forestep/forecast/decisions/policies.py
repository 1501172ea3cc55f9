"""Every way to decide a problem that needs no learning, by name."""

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.planner import GridPlanner
from forestep.forecast.decisions.problem import Facts, Problem, Rule, Scales, Setting, State
from forestep.forecast.evaluation.outlook import Outlook

NOTHING, TRUSTING, PLANNER, FORESIGHT = "nothing", "forecast", "planner", "foresight"
UNTRAINED, AGENT = "untrained", "agent"


class _Nothing(Rule):
    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        return np.zeros(next(iter(state.values())).shape)


class _Trusting(Rule):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def read(self, outlook: Outlook) -> Facts:
        return {"ahead": outlook.forecast}

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        return self._problem.trusting(state, facts["ahead"])


def simple_rules(problem: Problem, scales: Scales) -> dict[str, Rule]:
    """Doing nothing, the problem's textbook rules, and taking the forecast as sure."""
    return {NOTHING: _Nothing(), **problem.rules(scales), TRUSTING: _Trusting(problem)}


def planner_of(problem: Problem, scales: Scales, foresight: bool = False) -> Rule | None:
    """The problem's own planner or, where its state is one number, the general one."""
    own = problem.planner(scales, foresight)
    return own or (GridPlanner(problem, scales, foresight) if len(problem.limits()) == 1 else None)
