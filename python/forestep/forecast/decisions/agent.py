"""The base class of agents that learn decisions, what they practise on, and what they give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from forestep._core.network import Dense
from forestep.forecast.arrays import Floats, Rows, Singles
from forestep.forecast.decisions.problem import (
    LEVELS,
    Facts,
    Problem,
    Rule,
    Setting,
    State,
    View,
    first_steps,
    rows_of,
)
from forestep.forecast.decisions.simulation import History, advance, permitted
from forestep.forecast.evaluation.outlook import Outlook
from forestep.forecast.models.forecaster import Forecaster
from forestep.params import Configurable
from forestep.training.driver import Progress

Layers = Sequence[Singles]
"""Weight [outputs, inputs], bias, weight, bias and so on, with ReLU between the layers. The action
is the tanh of the first output."""


def observations(view: View, state: State, facts: Facts) -> Singles:
    """An agent's inputs along the last axis: those that depend on the state, and then the rest."""
    own, seen = view.observe(state, facts), facts["seen"]
    inputs = np.empty((*own[0].shape, len(own) + seen.shape[-1]), np.float32)
    for place, column in enumerate(own):
        inputs[..., place] = column
    inputs[..., len(own) :] = seen
    return inputs


class Network(Rule):
    """A trained agent. Without layers, it is one that has not learned yet, whose action is 0."""

    def __init__(self, view: View, layers: Layers = ()) -> None:
        self._view, self._dense = view, Dense(layers) if layers else None

    def read(self, outlook: Outlook) -> Facts:
        return self._view.read(outlook)

    def decide(self, state: State, facts: Facts, setting: Setting = ()) -> Floats:
        action = np.zeros(next(iter(state.values())).shape)
        if self._dense:
            inputs = observations(self._view, state, facts).reshape(action.size, -1)
            action += np.tanh(self._dense.forward(inputs)[:, 0]).reshape(action.shape)
        decision: Floats = self._view.decide(state, facts, action)
        return decision


class Practice:
    """The training moments. No decision changes the series, so any can be tried at any moment."""

    def __init__(self, history: History, view: View, usual: Rule, setting: Setting) -> None:
        self.problem, self.view, self.actual = history.problem, view, history.actual
        self.facts = history.read(view.read)
        self.likely: Floats = history.read(
            lambda outlook: {"likely": first_steps(outlook, 1).quantiles(LEVELS)[:, 0]}
        )["likely"]
        """[moments, values]: equally likely next values, by the forecast."""
        self.left: Rows = np.concatenate([np.arange(size)[::-1] for size in history.lengths])
        """How many moments of the same series follow each."""
        self.following: Rows = np.arange(len(history)) + (self.left > 0)
        """The moment after each; itself where none follows."""
        self.states = {name: np.zeros(len(history)) for name in history.start}
        """The state before each moment under the usual rule. An agent may overwrite it."""
        usual = Network(view) if view.starts_well else usual
        self._usual_costs = history.play(
            lambda state, facts: usual.decide(state, facts, setting),
            self.facts if view.starts_well else history.read(usual.read),
            pieces=history.pieces(256),
            visited=self.states,
        )[0]
        first = np.zeros(1, np.int64)
        self.inputs: int = self.observe(first, self.state_at(first)).shape[1]
        """The size of an observation."""
        self._cost_unit = 1.0
        rows = np.random.default_rng(0).integers(len(history), size=2_000)
        state, harm = self.state_at(rows), np.zeros((len(rows), 3))
        actions = np.tile([0, -1 / 3, 1 / 3], (len(rows), 1))
        # A mistake may only show once the steps that the problem looks ahead have passed.
        for _ in range(self.problem.horizon):
            rewards, state, _ = self.outcomes(rows, state, actions)
            harm += rewards
            rows, actions = self.following[rows], 0 * actions
        self._cost_unit = float(np.abs(harm[:, 1:] - harm[:, :1]).mean()) or 1.0

    def __len__(self) -> int:
        return len(self.actual)

    def state_at(self, rows: Rows, candidates: int | None = None) -> State:
        """The state before each of `rows`, repeated for some candidates if they are given."""
        return rows_of(self.states, np.tile(rows[:, None], candidates) if candidates else rows)

    def observe(self, rows: Rows, state: State) -> Singles:
        """The observations at `rows`, in a state that is [rows] or [rows, candidates]."""
        several = next(iter(state.values())).ndim > 1
        return observations(
            self.view, state, rows_of(self.facts, rows[:, None] if several else rows)
        )

    def outcomes(
        self, rows: Rows, state: State, actions: Floats, actual: Floats | None = None
    ) -> tuple[Floats, State, Floats]:
        """The reward, next state and decision of each of `actions`, all [rows, candidates].

        The reward is the cost saved against the usual rule at that moment, scaled so that a
        sizeable mistake costs about 1. `actual` replaces the values that really came.
        """
        state = {name: values.reshape(len(rows), -1) for name, values in state.items()}
        wanted = self.view.decide(state, rows_of(self.facts, rows[:, None]), actions)
        decisions = permitted(self.problem, state, wanted)
        actual = self.actual[rows] if actual is None else actual
        costs, after = advance(self.problem, state, decisions, actual[:, None])
        return (self._usual_costs[rows, None] - costs) / self._cost_unit, after, decisions


@dataclass(frozen=True)
class Lesson:
    """All that an agent may learn from. No test row is in it."""

    practice: Practice
    validate: Callable[[Layers], float]
    """The mean cost a step on the validation rows."""
    start: Layers = ()
    """The network of an earlier training, to learn on from."""
    seed: int = 0
    device: str = "cpu"
    progress: Progress | None = None


class DecisionAgent(Configurable):
    """Learns a network that decides. It is a plugin of the kind `agent`."""

    def learn(self, lesson: Lesson) -> Layers:
        """The network that did best on validation."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(self, lesson).")


class DecidingForecaster(Forecaster):
    """A forecaster that brings its own agent for decisions."""

    def expect(self, problem: Problem) -> None:
        """Called before `fit` where decisions will be learned, so that the forecast may serve them."""

    def agent(self) -> DecisionAgent:
        """The agent that learns them, unless another is asked for."""
        raise NotImplementedError
