"""Costs: the decision problems whose only state is the decision now in force."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import (
    Array,
    Choices,
    Facts,
    Problem,
    Rule,
    Scales,
    Setting,
    State,
    View,
    recent_values,
)
from forestep.forecast.evaluation.outlook import Outlook

_QUANTILES = np.r_[0.01, 0.025, np.linspace(0.05, 0.95, 19), 0.975, 0.99]
_STEPS_SEEN = 12


def _reach(scales: Scales, choices: Choices) -> float:
    """The largest change of the decision that a step may call for."""
    reach = 2 * scales.jump / choices.unit
    return max(reach, 4.0) if choices.whole else reach or 1.0


class Cover(Rule):
    """Cover the forecast plus a margin. Come down only past a surplus of `slack`, keeping `spare`."""

    def __init__(self, choices: Choices, most_slack: float) -> None:
        self._choices = choices
        unbounded = replace(choices, least=0, most=math.inf)
        self._slacks = np.unique(unbounded.nearest(np.linspace(0, most_slack, 9)))

    def read(self, outlook: Outlook) -> Facts:
        return {"need": outlook.forecast[:, 0] / self._choices.unit}

    def settings(self, facts: Facts, actual: Floats) -> Floats:
        margins = np.quantile(actual / self._choices.unit - facts["need"], _QUANTILES)
        return np.array(
            [
                (margin, slack, spare)
                for margin in margins
                for slack in self._slacks
                for spare in sorted({0.0, slack})
            ]
        )

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        margin, slack, spare = setting
        wanted, held = self._choices.covering(facts["need"] + margin), state["held"]
        return np.where(held > wanted + slack, wanted + spare, np.maximum(wanted, held))


class Change(View):
    """The agent sees how far the needs are from what is held, and its action changes that."""

    def __init__(self, problem: Problem, scales: Scales, latest: int = 2) -> None:
        super().__init__(problem, scales)
        choices = problem.choices()
        self._unit, self._reach, self._latest = choices.unit, _reach(scales, choices), latest

    def read(self, outlook: Outlook) -> Facts:
        needs = np.hstack([recent_values(outlook, self._latest), outlook.forecast[:, :_STEPS_SEEN]])
        return {"needs": needs / self._unit, "seen": self.scales.calendar(outlook)}

    def observe(self, state: State, facts: Facts) -> list[Array]:
        held, scales = state["held"], self.scales
        gaps = ((facts["needs"] - held[..., None]) * (3 / self._reach)).clip(-10, 10)
        level = ((held * self._unit - scales.centre) / scales.spread).clip(-3, 3)
        return [*np.moveaxis(gaps, -1, 0), level]

    def decide(self, state: State, facts: Facts, action: Array) -> Array:
        return state["held"] + self._reach * action


class Cost(Problem):
    """The price of a decision for the next step. It need not be smooth. Write `cost`."""

    def cost(self, decision: Floats, previous: Floats, actual: Floats) -> Floats:
        """Element by element, what `decision` costs after `previous` when `actual` comes."""
        raise NotImplementedError(f"{type(self).__name__} must define cost(self, decision, ...).")

    def limits(self) -> Mapping[str, tuple[float, float]]:
        choices = self.choices()
        return {"held": (choices.least, choices.most)}

    def step(self, state: State, decision: Array, actual: Array) -> tuple[Array, State]:
        costs = np.asarray(self.cost(decision.flatten(), state["held"].flatten(), actual.flatten()))
        if costs.shape != (decision.size,):
            name = type(self).__name__
            raise ForestepError(f"{name}.cost must return a finite number for each decision.")
        return costs.reshape(decision.shape), {"held": decision}

    def start(self, outlook: Outlook) -> Mapping[str, float]:
        return {"held": float(self.trusting({}, recent_values(outlook, 1)[0]))}

    def complete(self, given: Mapping[str, float], outlook: Outlook) -> Mapping[str, float] | None:
        held, choices = given.get("held"), self.choices()
        if held is not None and choices.nearest(np.array(held)) != held:
            raise ForestepError(f"{held:g} cannot be held: the decisions are {choices}.")
        return given or self.start(outlook)

    def rules(self, scales: Scales) -> Mapping[str, Rule]:
        choices = self.choices()
        return {
            "quantile": Cover(choices, 0),
            "hysteresis": Cover(choices, 0.7 * _reach(scales, choices)),
        }

    def view(self, scales: Scales, tuned: Mapping[str, Setting]) -> View:
        return Change(self, scales)
