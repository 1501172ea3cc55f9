"""Records `rules` as expressions of the parameters, which can then be worked out for other values.

Where the code branches on a parameter or needs it as a plain number, the recording holds only for
the trials that would take the same branch or have the same number.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from forestep.indicators.causality import StandIn
from forestep.trading.data.bars import Bars
from forestep.trading.tracing.arrays import BAR_BY_BAR, LostTrace
from forestep.trading.tracing.bars import StandInBars


@dataclass(eq=False, slots=True)
class Term:
    """A call whose arguments may be other terms. Without a function it is a parameter."""

    function: Callable[..., Any] | None
    args: tuple[Any, ...]
    named: dict[str, Any]
    parameters: tuple[int, ...]
    """The places, in a trial's row, of all the parameters that it depends on."""
    value: Any
    """What it gave in the trial that was recorded."""


def replaced(value: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    """`value` with each instance of `kind` replaced, also inside containers and slices."""
    own = type(value)
    if own is kind:
        return replace(value)
    if own is dict:
        return {key: replaced(item, kind, replace) for key, item in value.items()}
    if own is slice:
        return slice(*replaced((value.start, value.stop, value.step), kind, replace))
    if own is tuple or own is list:
        return own([replaced(item, kind, replace) for item in value])
    if issubclass(own, tuple):
        return own(*(replaced(item, kind, replace) for item in value))
    return value


@dataclass
class Recording:
    """What one run of the code did."""

    calls: list[Term] = field(default_factory=list)
    """The terms that could raise for other values of the parameters."""
    conditions: list[Term] = field(default_factory=list)
    """The terms that it branched on."""
    pinned: set[int] = field(default_factory=set)
    """The parameters that it needed as plain numbers."""
    texts: list[str] = field(default_factory=list)
    """What it put in place of each number that it made text of."""
    lost: bool = False

    def parameter(self, place: int, value: float) -> "Recorded":
        return Recorded(self, Term(None, (), {}, (place,), value))

    def constant(self, value: Any) -> "Recorded":
        return Recorded(self, Term(lambda: value, (), {}, (), value))

    def term(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Term:
        """Call a function on the values of the recorded trial."""
        places: set[int] = set()

        def read(one: Recorded) -> Any:
            places.update(one._term.parameters)
            return one._term.value

        value = function(*replaced(args, Recorded, read), **replaced(named, Recorded, read))
        terms = replaced((args, named), Recorded, lambda one: one._term)
        return Term(function, terms[0], terms[1], tuple(sorted(places)), value)

    def call(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        result = Recorded(self, term := self.term(function, args, named))
        if type(term.value) is tuple:
            return tuple(self.call(operator.getitem, result, n) for n in range(len(term.value)))
        if type(term.value) is not np.ndarray:
            self.calls.append(term)
        return result

    def plain(self, value: Any) -> Any:
        """`value` with plain numbers in it, for a use that decides which bars are read."""
        return replaced(value, Recorded, lambda one: one if one._is_array else one._pin())

    def give_up(self) -> LostTrace:
        self.lost = True
        return LostTrace()


def _assigned(array: Any, place: Any, value: Any) -> Any:
    changed = array.copy()
    changed[place] = value
    return changed


class Recorded(StandIn):
    """Stands for an array or a number."""

    __slots__ = ("_is_array", "_recording", "_shares_memory", "_term")

    def __init__(self, recording: Recording, term: Term) -> None:
        self._recording, self._term = recording, term
        self._is_array, self._shares_memory = type(term.value) is np.ndarray, False

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # So that `isinstance(self.period, int)` holds.
        return type(self._term.value)

    def _pin(self) -> Any:
        if self._is_array:
            raise self._recording.give_up()
        self._recording.pinned.update(self._term.parameters)
        return self._term.value

    def _overwrite(self, result: "Recorded") -> "Recorded":
        if self._shares_memory or result._term.value.dtype != self._term.value.dtype:
            raise self._recording.give_up()
        self._term = result._term
        return self

    def pass_to(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        result = self._recording.call(function, *args, **named)
        self._recording.calls.append((result[0] if type(result) is tuple else result)._term)
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        outputs = named.pop("out", None)
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        result = self._recording.call(function, *inputs, **named)
        if outputs and type(outputs[0]) is not Recorded:
            raise self._recording.give_up()
        return outputs[0]._overwrite(result) if outputs else result

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        if function not in BAR_BY_BAR:
            args, named = self._recording.plain((args, named))
        return self._recording.call(function, *args, **named)

    def __getitem__(self, place: Any) -> Any:
        part = self._recording.call(operator.getitem, self, self._recording.plain(place))
        self._shares_memory = part._shares_memory = True
        return part

    def __setitem__(self, place: Any, value: Any) -> None:
        self._overwrite(self._recording.call(_assigned, self, self._recording.plain(place), value))

    def __getattr__(self, name: str) -> Any:
        if not self._is_array:
            return getattr(self._pin(), name)
        method = getattr(np.ndarray, name)
        return lambda *args, **named: self._recording.call(method, self, *args, **named)

    def __bool__(self) -> bool:
        self._recording.conditions.append(term := self._recording.term(bool, (self,), {}))
        return bool(term.value)

    def __format__(self, specification: str = "") -> str:
        self._recording.texts.append(text := f"\0{len(self._recording.texts)}\0")
        return text

    __repr__ = __str__ = __format__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._pin(), dtype)

    def __iter__(self) -> Any:
        return iter(self._pin())


def _add_operator(name: str) -> None:
    function = getattr(operator, f"__{name}__")

    def forward(self: Recorded, *other: Any) -> Any:
        return self._recording.call(function, self, *other)

    def reflected(self: Recorded, other: Any) -> Any:
        return self._recording.call(function, other, self)

    def in_place(self: Recorded, other: Any) -> Any:
        return self._overwrite(forward(self, other)) if self._is_array else forward(self, other)

    setattr(Recorded, f"__{name}__", forward)
    if hasattr(operator, f"__i{name}__"):
        setattr(Recorded, f"__r{name}__", reflected)
        setattr(Recorded, f"__i{name}__", in_place)


def _add_conversion(convert: Callable[..., Any]) -> None:
    setattr(Recorded, f"__{convert.__name__}__", lambda self, *more: convert(self._pin(), *more))


for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
    _add_operator(_name)
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _add_operator(_name)
for _convert in (int, float, round, hash, len, operator.index):
    _add_conversion(_convert)


class RecordedBars(StandInBars):
    """One symbol's bars in a recording."""

    _recording: Recording

    @classmethod
    def of(cls, bars: Bars, recording: Recording) -> "RecordedBars":
        twin = cls.over(bars, recording.constant)
        twin._recording = recording
        return twin

    def timeframe(self, period: str, compute: Callable[[Bars], Any]) -> Any:
        plain, computed = self._plain, []

        def follow(longer: Bars) -> Any:
            computed.append(compute(RecordedBars.of(longer, self._recording)))
            return longer.close

        plain.timeframe(period, follow)
        return self._recording.call(lambda one: plain.timeframe(period, lambda _: one), computed[0])
