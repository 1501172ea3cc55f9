"""A strategy's recorded `rules` as a program that the core runs for many trials in one call.

Python works out what trials share, such as an average for each period. The core does the last steps,
which differ from trial to trial, and then trades.
"""

import functools
import inspect
import math
import operator
import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep import indicators
from forestep._core import trading as core
from forestep.trading.data.universe import Universe
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.rules import CheckedRules, Rules, check_rules
from forestep.trading.sweeps.grid import Choices
from forestep.trading.tracing.recording import Recorded, RecordedBars, Recording, Term, replaced

Trials = NDArray[np.intp]
_MOST_BYTES = 64_000_000
# A term is left to Python if at least so many trials share each of its values.
_WELL_SHARED = 8
# The core's operations by the functions that they stand for, with the order of their operands.
_ON_NUMBERS: dict[Any, tuple[str, int]] = {
    function: (name, order)
    for name, order, *functions in (
        ("add", 1, operator.add, np.add),
        ("subtract", 1, operator.sub, np.subtract),
        ("multiply", 1, operator.mul, np.multiply),
        ("divide", 1, operator.truediv, np.divide),
        ("less", 1, operator.lt, np.less),
        ("less", -1, operator.gt, np.greater),
        ("less_equal", 1, operator.le, np.less_equal),
        ("less_equal", -1, operator.ge, np.greater_equal),
        ("crossover", 1, inspect.unwrap(indicators.crossover)),
        ("crossover", -1, inspect.unwrap(indicators.crossunder)),
    )
    for function in functions
}
_ON_FLAGS: dict[Any, tuple[str, int]] = {
    **dict.fromkeys((operator.and_, np.bitwise_and, np.logical_and), ("and", 1)),
    **dict.fromkeys((operator.or_, np.bitwise_or, np.logical_or), ("or", 1)),
    **dict.fromkeys((operator.invert, np.invert, np.logical_not), ("not", 1)),
}


class Table(NamedTuple):
    """A term's distinct values, None where it raises, and the place among them of each trial's."""

    values: list[Any]
    places: NDArray[np.intp]


class _Operation(NamedTuple):
    operation: int
    left: int
    right: int


class _Symbol(NamedTuple):
    """Its signals by their registers, or -1 for one that is among the rest of its `rules`."""

    bars: int
    rules: Term | Table
    enter: int
    exit: int
    enter_short: int
    exit_short: int


class Values:
    """Works out terms for the trials of a sweep, and remembers the latest. Threads may share it."""

    def __init__(self, choices: Choices) -> None:
        self.rows = choices.rows
        self._known: dict[tuple[Any, ...], Any] = {}
        self._bytes, self._lock = 0, threading.Lock()
        self._codes: dict[tuple[int, ...], NDArray[np.intp]] = {}

    def codes(self, places: tuple[int, ...]) -> NDArray[np.intp]:
        """A number for each trial, the same for those that agree in these parameters."""
        if places not in self._codes:
            self._codes[places] = self._number(places)
        return self._codes[places]

    def _number(self, places: tuple[int, ...]) -> NDArray[np.intp]:
        if len(places) > 1:
            rest, last = self.codes(places[:-1]), self.codes(places[-1:])
            return np.unique(rest * len(last) + last, return_inverse=True)[1]
        if not places:
            return np.zeros(len(self.rows), np.intp)
        values: list[Any] = list(map(operator.itemgetter(*places), self.rows))
        if set(map(type, values)) not in ({int}, {float}):
            values = [one if type(one) is str else f"{one!r} {type(one)}" for one in values]
        numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
        return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))

    def of(self, term: Term, row: tuple[Any, ...]) -> Any:
        if not term.parameters:
            return term.value
        if term.function is None:
            return row[term.parameters[0]]
        key = (term, *[row[place] for place in term.parameters])
        if (value := self._known.get(key)) is None:
            read = functools.partial(self.of, row=row)
            named = term.named and replaced(term.named, Term, read)
            value = term.function(*replaced(term.args, Term, read), **named)
            with self._lock:
                self._bytes += _size(value) * (key not in self._known)
                self._known[key] = value
                while self._bytes > _MOST_BYTES:
                    self._bytes -= _size(self._known.pop(next(iter(self._known))))
        return value

    def table(self, term: Term, trials: Trials) -> Table:
        codes = self.codes(term.parameters)[trials]
        _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
        values = []
        with np.errstate(all="ignore"):
            for trial in trials[firsts].tolist():
                try:
                    values.append(self.of(term, self.rows[trial]))
                except Exception:  # The trial is then run by itself, which words its error.
                    values.append(None)
        return Table(values, places)


def _size(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else value if type(value) is tuple else ()
    return 200 + getattr(value, "nbytes", 0) + sum(map(_size, parts))


def _is_series(value: Any, dtype: type) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype == dtype


def _checked(bars: int, weight: float, keywords: dict[str, Any]) -> CheckedRules:
    return check_rules(Rules(**keywords), bars, weight)


@dataclass
class Program:
    """Signals as operations on numbered registers, and the rest of each symbol's `Rules` as a term."""

    values: Values
    recording: Recording
    trial: int
    """The one that was recorded."""
    fixed: tuple[int, ...]
    """The parameters in which other trials must agree with it."""
    registers: list[Term | _Operation] = field(default_factory=list)
    symbols: list[_Symbol] = field(default_factory=list)
    _places: dict[Term, int] = field(default_factory=dict)

    @classmethod
    def record(
        cls, twin: Strategy, universe: Universe, choices: Choices, values: Values, trial: int
    ) -> "Program | None":
        """Run the array code of a trial's strategy, with stand-ins for the numbers that are swept."""
        recording, names, swept = Recording(), [], set()
        for place in choices.varied:
            if choices.is_numeric(place):
                vars(twin)[choices.names[place]] = recording.parameter(
                    place, choices.rows[trial][place]
                )
                swept.add(place)

        def track(values: Any, name: str | None = None, *, symbol: str | None = None) -> Track:
            names.append(str(name))
            return Track()

        vars(twin)["track"] = track
        shown = [RecordedBars.of(bars, recording) for bars in universe.values()]
        with isolated(twin):
            twin.setup(shown[0])
            all_rules = list(map(twin.rules, shown))
        # A number in a track's name does no harm. Any other text may decide something.
        if not all(any(text in name for name in names) for text in recording.texts):
            return None
        fixed = tuple(sorted({*choices.varied} - swept | recording.pinned))
        program = cls(values, recording, trial, fixed)
        for rules, bars in zip(all_rules, universe.values(), strict=True):
            program._add_symbol(rules, len(bars), 1 / len(universe))
        return None if recording.lost else program

    def _add_symbol(self, rules: Rules, bars: int, weight: float) -> None:
        keywords = {name: getattr(rules, name) for name in Rules.__dataclass_fields__}
        signals = []
        for name in _Symbol._fields[2:]:
            plain = type(one := keywords[name]) is Recorded and _is_series(one._term.value, bool)
            signals.append(self._register(keywords.pop(name)._term) if plain else -1)
        keywords = {name: one for name, one in keywords.items() if one is not None}
        rest = self.recording.term(_checked, (bars, weight, keywords), {})
        self.symbols.append(_Symbol(bars, rest, *signals))

    def _operation(self, term: Term) -> tuple[str, int] | None:
        """The core's operation for a term, if there is one and the term is not much shared."""
        if term.named or not term.parameters or type(term.value) is not np.ndarray:
            return None
        if _WELL_SHARED * (self.values.codes(term.parameters).max() + 1) <= len(self.values.rows):
            return None
        given = [one.value if type(one) is Term else one for one in term.args]
        if all(_is_series(one, bool) for one in given):
            return _ON_FLAGS.get(term.function)
        numbers = all(
            _is_series(one, float) or (type(one) in (int, float, np.float64) and math.isfinite(one))
            for one in given
        )
        return _ON_NUMBERS.get(term.function) if numbers else None

    def _register(self, term: Term) -> int:
        if term not in self._places:
            register: Term | _Operation = term
            if found := self._operation(term):
                terms = (
                    t if type(t) is Term else self.recording.constant(t)._term for t in term.args
                )
                operands = list(map(self._register, terms))[:: found[1]]
                register = _Operation(core.OPERATIONS.index(found[0]), operands[0], operands[-1])
            self._places[term] = len(self.registers)
            self.registers.append(register)
        return self._places[term]

    def covered(self, trials: Trials) -> Trials:
        """Those of the trials for which the code would do just what was recorded."""
        codes = self.values.codes(self.fixed)
        trials = trials[codes[trials] == codes[self.trial]]
        for condition in self.recording.conditions:
            found, places = self.values.table(condition, trials)
            trials = trials[np.array([one == condition.value for one in found], bool)[places]]
        return np.asarray(trials)

    @functools.cached_property
    def _unused_calls(self) -> list[Term]:
        """The calls that no signal needs, but that would raise all the same."""
        needed: set[Term] = set()
        waiting: list[Any] = [*self._places, *(symbol.rules for symbol in self.symbols)]
        while waiting:
            if (term := waiting.pop()) not in needed:
                needed.add(term)
                replaced((term.args, term.named), Term, waiting.append)
        return [term for term in self.recording.calls if term.parameters and term not in needed]

    def run(self, markets: list[Any], trials: Trials) -> list[dict[str, NDArray[Any]]]:
        """The core's `run_trials`. A trial for which some term raises does not end well."""

        def table(one: Any) -> Any:
            return self.values.table(one, trials) if type(one) is Term else one

        due = np.ones(len(trials), bool)
        for found, places in map(table, self._unused_calls):
            due &= np.array([one is not None for one in found])[places]
        symbols = [symbol._replace(rules=table(symbol.rules)) for symbol in self.symbols]
        return core.run_trials(markets, list(map(table, self.registers)), symbols, due)
