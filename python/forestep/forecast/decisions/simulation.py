"""Plays policies through a problem, step by step, on many series at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.decisions.problem import Facts, Problem, State, rows_of
from forestep.forecast.evaluation.outlook import Outlook

Decide = Callable[[State, Facts], Floats]
_ORIGINS_AT_ONCE = 2_048
_NARROW = 32
"""With up to so many cases side by side, a step's time goes to Python and not to the arrays."""
_STRETCH, _SWEEPS = 128, 4


def permitted(problem: Problem, state: State, wanted: Floats) -> Floats:
    """The decision nearest to the wanted one that the choices and the state allow."""
    decision: Floats = problem.allowed(state, problem.choices().nearest(wanted))
    return decision


def advance(
    problem: Problem, state: State, decision: Floats, actual: Floats
) -> tuple[Floats, State]:
    """`problem.step` on arrays that broadcast, with its answer checked."""
    shape = np.broadcast_shapes(
        np.shape(decision), np.shape(actual), *map(np.shape, state.values())
    )

    def full(values: Any) -> Any:
        return values if np.shape(values) == shape else np.broadcast_to(values, shape)

    name = type(problem).__name__
    with blame(name):
        given = {key: full(values) for key, values in state.items()}
        cost, after = problem.step(given, full(decision), full(actual))
        if after.keys() != state.keys():
            raise ForestepError(f"{name}.step must return a state of {', '.join(state)}.")
        if np.shape(cost) != shape or not np.isfinite(cost).all():
            raise ForestepError(f"{name} must give a finite cost for each decision.")
        return cost, {key: full(values) for key, values in after.items()}


def read_in_pieces(read: Callable[[Outlook], Facts], outlook: Outlook) -> Facts:
    """What `read` takes from an outlook, with few origins in memory at a time."""
    firsts = range(0, len(outlook.origins), _ORIGINS_AT_ONCE)
    return _joined([read(outlook[first : first + _ORIGINS_AT_ONCE]) for first in firsts])


def _joined(parts: Sequence[Facts]) -> Facts:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _stacked(states: Sequence[State]) -> State:
    return {name: np.array([one[name] for one in states], float) for name in states[0]}


def _in_stretches(
    sweep: Callable[[Rows, Rows, State], State], firsts: Rows, lengths: Rows, start: State
) -> None:
    """Play long series as short stretches side by side, with the result of playing them through.

    Each stretch begins in a guessed state, and is played again if the one before it ends in another.
    A state soon forgets where it began, so a few sweeps do. Where it does not, they go on one by one.
    """
    series = np.repeat(np.arange(len(firsts)), -(-lengths // _STRETCH))
    offsets = (np.arange(len(series)) - np.searchsorted(series, series)) * _STRETCH
    left = lengths[series] - offsets
    begins, sizes = firsts[series] + offsets, left.clip(max=_STRETCH)
    state = {name: values[:, series] for name, values in start.items()}
    stale, done = np.ones(len(series), bool), 0
    while len(due := np.flatnonzero(stale)):
        if (done := done + 1) > _SWEEPS:
            due = due[np.diff(series[due], prepend=-1) > 0]
        ends = sweep(begins[due], sizes[due], {name: one[:, due] for name, one in state.items()})
        stale[due], followed = False, left[due] > _STRETCH
        following = due[followed] + 1
        for name, values in state.items():
            reached = ends[name][:, followed]
            rounding = 1e-12 * np.abs(ends[name]).max()
            stale[following] |= (np.abs(reached - values[:, following]) > rounding).any(0)
            values[:, following] = reached


class History:
    """The moments of some series at which a decision was due, one series after another."""

    def __init__(self, problem: Problem, outlooks: Sequence[Outlook]) -> None:
        self.problem, self.outlooks = problem, outlooks
        following = [(outlook.series, outlook.origins + 1) for outlook in outlooks]
        self.actual: Floats = np.concatenate([series.values[rows] for series, rows in following])
        """The value that came after each moment."""
        self.scored = np.concatenate([series.observed[rows] for series, rows in following])
        """False where that value was filled in."""
        self.lengths: Rows = np.array([len(outlook.origins) for outlook in outlooks])
        self.firsts: Rows = self.lengths.cumsum() - self.lengths
        self.start = _stacked([problem.start(outlook[:1]) for outlook in outlooks])

    def __len__(self) -> int:
        return len(self.actual)

    def read(self, read: Callable[[Outlook], Facts], whole: bool = False) -> Facts:
        """What a policy takes from the forecasts of every moment. Foresight needs series `whole`."""
        with blame(type(self.problem).__name__):
            return _joined([read(o) if whole else read_in_pieces(read, o) for o in self.outlooks])

    def pieces(self, length: int) -> tuple[Rows, Rows, State]:
        """The first moment, the length and a starting state of pieces that cover every series."""
        pieces = [
            (
                first + offset,
                min(length, len(one) - offset),
                self.problem.start(one[offset : offset + 1]),
            )
            for first, one in zip(self.firsts, self.outlooks, strict=True)
            for offset in range(0, len(one), length)
        ]
        firsts, lengths, starts = zip(*pieces, strict=True)
        return np.array(firsts), np.array(lengths), _stacked(starts)

    def play(
        self,
        decide: Decide,
        facts: Facts,
        *,
        settings: int = 1,
        pieces: tuple[Rows, Rows, State] | None = None,
        visited: dict[str, Floats] | None = None,
    ) -> Floats:
        """The cost at each moment, [settings, moments], as each series is played from its start.

        `pieces` are played side by side instead, each from its own state, which is much faster.
        `visited` is filled with the state before each moment, under the first setting.
        """
        firsts, lengths, start = pieces or (self.firsts, self.lengths, self.start)
        state = {name: np.tile(one, (settings, 1)) for name, one in start.items()}
        costs = np.zeros((settings, len(self)))

        def sweep(firsts: Rows, lengths: Rows, state: State) -> State:
            return self._sweep(decide, facts, firsts, lengths, state, costs, visited or {})

        with blame(type(self.problem).__name__):
            if pieces or settings * len(firsts) > _NARROW or lengths.max() < 2 * _SWEEPS * _STRETCH:
                sweep(firsts, lengths, state)
            else:
                _in_stretches(sweep, firsts, lengths, state)
        return costs

    def _sweep(
        self,
        decide: Decide,
        facts: Facts,
        firsts: Rows,
        lengths: Rows,
        state: State,
        costs: Floats,
        visited: dict[str, Floats],
    ) -> State:
        """Play runs of moments side by side, fill in their `costs`, and return how each ended."""
        # With the longest first, those that still run are always the leading ones.
        order = np.argsort(-lengths, kind="stable")
        ends = {name: np.empty(values.shape) for name, values in state.items()}
        state, begun = {name: values[:, order] for name, values in state.items()}, 0
        for length in np.unique(lengths).tolist():
            running = order[: np.count_nonzero(lengths >= length)]
            state = {name: values[:, : len(running)] for name, values in state.items()}
            for rows in firsts[running] + np.arange(begun, length)[:, None]:
                for name, values in visited.items():
                    values[rows] = state[name][0]
                decision = permitted(self.problem, state, decide(state, rows_of(facts, rows)))
                costs[:, rows], state = advance(self.problem, state, decision, self.actual[rows])
            for name, values in ends.items():
                values[:, running] = state[name]
            begun = length
        return ends

    def mean(self, costs: Floats) -> Floats:
        """The mean cost a step of each setting, over the values that were really observed."""
        means: Floats = costs[:, self.scored].mean(1)
        return means
