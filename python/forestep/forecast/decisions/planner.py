"""Dynamic programming for any problem whose state is a single number."""

import numpy as np

from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.decisions.problem import (
    Facts,
    Problem,
    Rule,
    Scales,
    Setting,
    State,
    first_steps,
)
from forestep.forecast.decisions.simulation import advance, permitted
from forestep.forecast.evaluation.outlook import Outlook

_GRID, _VALUES, _STEPS = 25, 128, 12
_LEVELS = (np.arange(12) + 0.5) / 12


class GridPlanner(Rule):
    """Minimises the expected cost over the forecast's quantiles, backwards from its horizon.

    Later steps are valued on a grid of states, decisions and values of the series. The decision
    that is due is chosen from the true state. With `foresight`, the forecast is what really came.
    """

    def __init__(self, problem: Problem, scales: Scales, foresight: bool) -> None:
        self._problem, self._foresight, self._choices = problem, foresight, problem.choices()
        ((self._name, (low, high)),) = problem.state_ranges(scales).items()
        least, most = problem.decision_range(scales)
        self._decisions = np.unique(self._choices.nearest(np.linspace(least, most, _GRID)))
        same = (low, high) == (least, most)
        self._states = self._decisions if same else np.linspace(low, high, _GRID)
        self._values = np.linspace(scales.low, scales.high, _VALUES)
        state = {self._name: self._states[:, None]}
        decisions = permitted(problem, state, self._decisions)
        costs, after = advance(problem, state, decisions, self._values[:, None, None])
        self._costs = costs.astype(np.float32)
        self._below, self._share = self._between(after[self._name])

    def _between(self, states: Floats) -> tuple[Rows, Floats]:
        """The grid point below each state, and how far the state is on the way to the next."""
        places = np.interp(states, self._states, np.arange(len(self._states)))
        below = places.astype(np.int64).clip(max=len(self._states) - 2)
        return below, (places - below).astype(np.float32)

    def _bins(self, values: Floats) -> Rows:
        return np.interp(values, self._values, np.arange(_VALUES)).round().astype(np.int64)

    def _back(self, to_go: Floats, bins: Rows) -> Floats:
        """The cost to go [cases, states] a step earlier, whose value falls in any of `bins`."""
        cases = np.arange(len(bins))[:, None]
        odds = np.zeros((len(bins), _VALUES), np.float32)
        np.add.at(odds, (cases, bins), 1 / bins.shape[1])
        costs = np.tensordot(odds, self._costs, 1)
        middle = bins[:, bins.shape[1] // 2]
        below = self._below[middle] + to_go.shape[1] * cases[..., None]
        costs += to_go.take(below)
        costs += self._share[middle] * np.diff(to_go, append=to_go[:, -1:]).take(below)
        least: Floats = costs.min(-1)
        least -= least.min(1, keepdims=True)
        return least

    def read(self, outlook: Outlook) -> Facts:
        to_go = np.zeros((len(outlook.origins), len(self._states)))
        if self._foresight:
            actual = outlook.series.values[outlook.origins + 1, None]
            bins = self._bins(actual)
            for row in range(len(actual) - 1, 0, -1):
                to_go[row - 1] = self._back(to_go[row : row + 1], bins[row : row + 1])
            return {"next": actual, "to_go": to_go}
        quantiles = first_steps(outlook, _STEPS).quantiles(_LEVELS)
        for step in range(quantiles.shape[1] - 1, 0, -1):
            to_go = self._back(to_go.astype(np.float32), self._bins(quantiles[:, step]))
        return {"next": quantiles[:, 0], "to_go": to_go}

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        now, likely, to_go = state[self._name][0, :, None], facts["next"], facts["to_go"]
        # Keeping what is held, or covering a likely value exactly, may lie between grid points.
        grid = np.broadcast_to(self._decisions, (len(now), len(self._decisions)))
        wanted = np.hstack([now, self._choices.covering(likely / self._choices.unit), grid])
        decisions = permitted(self._problem, {self._name: now}, wanted)
        costs, after = advance(
            self._problem, {self._name: now[..., None]}, decisions[..., None], likely[:, None]
        )
        below, share = self._between(after[self._name])
        cases = np.arange(len(now))
        below += to_go.shape[1] * cases[:, None, None]
        totals = costs + (1 - share) * to_go.take(below) + share * to_go.take(below + 1)
        best: Floats = decisions[cases, totals.sum(-1).argmin(1)]
        return best
