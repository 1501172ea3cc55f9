"""The policy that training chose: saved, loaded, and asked for today's decision."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from forestep import registry
from forestep.checkpoint import Arrays, unnest
from forestep.errors import ForestepError, blame, unknown
from forestep.forecast.data.windows import Layout
from forestep.forecast.decisions.agent import Layers, Network
from forestep.forecast.decisions.cost import Change, Cost
from forestep.forecast.decisions.policies import AGENT, PLANNER, planner_of, simple_rules
from forestep.forecast.decisions.problem import Choices, Problem, Rule, Scales, Setting, View
from forestep.forecast.decisions.simulation import permitted
from forestep.forecast.evaluation.outlook import Outlook

ProblemLike = Problem | type[Problem] | str
_KINDS = ("problem", "cost")


def problem_class(name: str) -> type[Problem]:
    """The class behind the name of a `problem` or `cost` plugin, or behind `file.py:Class`."""
    kind = "cost" if name in registry.installed().names("cost") else "problem"
    found: type[Problem] = registry.load(kind, name)
    return found


def problem_of(problem: ProblemLike, **params: Any) -> Problem:
    """A ready problem, from its name, its class or itself."""
    if not isinstance(problem, str):
        made: Problem = registry.instance("problem", problem)
        return made
    kind = problem_class(problem)
    with blame(problem):
        return kind(**params)


def installed_name(problem: Problem) -> str | None:
    """The name under which a saved model finds this problem again, if it is installed."""
    return next(filter(None, (registry.name_of(kind, type(problem)) for kind in _KINDS)), None)


class _AbsentCost(Cost):
    """What rules and agents need of a cost whose code is not at hand."""

    def __init__(self, choices: Choices, latest: int = 2) -> None:
        super().__init__()
        self._choices, self._latest = choices, latest

    def choices(self) -> Choices:
        return self._choices

    def view(self, scales: Scales, tuned: Mapping[str, Setting]) -> View:
        return Change(self, scales, self._latest)


@dataclass
class Decisions:
    """How a model decides. `evaluation` has the cost of every policy that was tried."""

    problem: Problem | None
    """None after loading, where its class is not installed: see `with_problem`."""
    origin: dict[str, Any]
    """The problem's `plugin` name, `class` and `params`, and for a cost its `choices`."""
    scales: Scales
    tuned: Mapping[str, Sequence[float]]
    """The best setting of each rule."""
    chosen: str
    layers: Layers = field(default=(), repr=False)
    """The agent's network, also where a rule was chosen, so that it can be trained on."""
    evaluation: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def score(self) -> float:
        """Minus the mean cost a step on validation."""
        return -float(self.evaluation["policies"][self.chosen]["validation"])

    def with_problem(self, problem: str | type[Problem]) -> Self:
        """The same with the code of its problem, which a model file never brings itself."""
        kind = problem_class(problem) if isinstance(problem, str) else problem
        if kind.__name__ != self.origin.get("class", kind.__name__):
            raise ForestepError(
                f"The model decides for {self.origin['class']}, not {kind.__name__}."
            )
        if "params" in self.origin:
            self.problem = kind(**self.origin["params"])
        return self

    def _code(self) -> Problem:
        if self.problem is None:
            raise ForestepError(
                f"The model decides for {self.origin['class']}, which is no installed plugin. "
                "Install it, or name its code with --problem file.py:Class."
            )
        return self.problem

    def policy(self) -> Rule:
        """The chosen way to decide."""
        problem = self._code()
        if self.chosen == AGENT:
            return Network(problem.view(self.scales, self.tuned), self.layers)
        planner = planner_of(problem, self.scales) if self.chosen == PLANNER else None
        return planner or simple_rules(problem, self.scales)[self.chosen]

    def state_names(self) -> list[str]:
        """The numbers that make up a state."""
        return list(self.origin["state"])

    def decide(
        self, outlooks: Sequence[Outlook], states: Sequence[Mapping[str, float]]
    ) -> list[float] | None:
        """The next decision for each series, from its latest forecast and its state today.

        It is None where the problem needs a state and none is given.
        """
        if self.problem is None and not any(states):
            return None
        problem, policy, decisions = self._code(), self.policy(), []
        setting = self.tuned.get(self.chosen, ())
        for outlook, given in zip(outlooks, states, strict=True):
            _check_state(problem, given)
            with blame(type(problem).__name__):
                if (whole := problem.complete(given, outlook)) is None:
                    if not any(states):
                        return None
                    missing = ", ".join(name for name in problem.limits() if name not in given)
                    raise ForestepError(f"The state lacks: {missing}.")
                state = {name: np.full((1, 1), float(whole[name])) for name in problem.limits()}
                wanted = policy.decide(state, policy.read(outlook), setting)
                decisions.append(permitted(problem, state, wanted).item() + 0.0)
        return decisions

    def save(self) -> tuple[dict[str, Any], Arrays]:
        """What a model file keeps: a description, and the agent's arrays."""
        described = {
            "origin": self.origin,
            "scales": asdict(self.scales),
            "tuned": self.tuned,
            "chosen": self.chosen,
            "evaluation": self.evaluation,
        }
        return described, {str(place): layer for place, layer in enumerate(self.layers)}

    @classmethod
    def load(cls, described: Mapping[str, Any], arrays: Arrays) -> Self:
        """The inverse of `save`. Call it inside `Checkpoint.reading()`."""
        origin, installed = described["origin"], registry.installed()
        problem: Problem | None = None
        if any(origin["plugin"] in installed.names(kind) for kind in _KINDS):
            problem = problem_of(origin["plugin"], **origin["params"])
        elif origin["choices"]:
            problem = _AbsentCost(Choices(**origin["choices"]))
        return cls(
            problem,
            origin,
            Scales(**described["scales"]),
            described["tuned"],
            described["chosen"],
            [arrays[str(place)] for place in range(len(arrays))],
            described["evaluation"],
        )

    @classmethod
    def from_format_1(cls, info: Mapping[str, Any], tensors: Arrays, layout: Layout) -> Self:
        """The decisions of a first-format model, which knew costs alone, in units of the decision."""
        saved = info["decider"]
        choices, weights = Choices(**saved["choices"]), unnest(tensors, "forecaster.policy.body")
        centre, spread, reach = (
            saved[name] * choices.unit for name in ("centre", "spread", "reach")
        )
        return cls(
            _AbsentCost(choices, min(layout.window, 2)),
            {"plugin": None, "choices": asdict(choices), "state": ["held"]},
            Scales(
                centre, spread, centre - 3 * spread, centre + 3 * spread, reach / 2, layout.cycles
            ),
            {"hysteresis": saved["rule"]},
            AGENT if saved["by_agent"] else "hysteresis",
            [
                weights[f"layers.{place}.{part}"]
                for place in range(len(weights) // 2)
                for part in ("weight", "bias")
            ],
            info["evaluation"]["decisions"],
        )


def _check_state(problem: Problem, given: Mapping[str, float]) -> None:
    limits = problem.limits()
    for name, value in given.items():
        if name not in limits:
            raise ForestepError(unknown("part of the state", name, limits))
        low, high = limits[name]
        if not (math.isfinite(value) and low <= value <= high):
            raise ForestepError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")
