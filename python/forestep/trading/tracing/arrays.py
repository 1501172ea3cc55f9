"""Stand-ins for arrays, which follow how far ahead each result reads.

They do only what cannot hide a look-ahead: arithmetic and comparisons bar by bar, our kernels,
running totals and shifts. Anything else, even asking for a length, loses the trace.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from forestep.indicators.causality import StandIn

_NUMBERS = (float, int, np.generic, type(None))
# Functions that work bar by bar or as running totals, and how many arguments they may then have.
_ARGUMENTS: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys((np.where, np.clip), (3,)),
    **dict.fromkeys((np.nan_to_num, np.copy, np.cumsum, np.cumprod, np.nancumsum), (1,)),
    **dict.fromkeys((np.zeros_like, np.ones_like, np.full_like, np.round), (1, 2)),
}
_KEYWORDS = frozenset(("dtype", "nan", "posinf", "neginf", "decimals", "fill_value"))


class LostTrace(Exception):
    """Traced code did something whose reach in time is unknown."""


class Trace:
    """One traced run."""

    def __init__(self) -> None:
        self.active = self.lost = False

    def lose(self) -> None:
        """Stop the run. The flag outlasts a handler that swallows the exception."""
        if self.active:
            self.lost = True
            raise LostTrace

    def attempt(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """Call a function on plain values. Whether it raises may depend on any bar."""
        try:
            return function(*args, **named)
        except Exception:
            self.lose()
            raise

    def apply(self, function: Callable[..., Any], operands: tuple[Any, ...], named: Any) -> Any:
        """Call a function whose result at a place rests on no later place of its operands."""
        first, lead, plain = None, 0.0, []
        for operand in operands:
            if type(operand) is Traced:
                if first is None:
                    first, lead = operand, operand._lead
                # One value would be spread over all places, as a number is.
                if operand._source != first._source or operand._values.size < 2:
                    self.lose()
                lead = max(lead, operand._lead)
                plain.append(operand._values)
            else:
                if not isinstance(operand, (*_NUMBERS, str)):
                    self.lose()
                plain.append(operand)
        if first is None:
            return function(*plain, **named)
        result = self.attempt(function, *plain, **named)
        if type(result) is tuple:
            return tuple([first._derive(one, lead) for one in result])
        return first._derive(result, lead)


def _start_of(span: Any) -> int | None:
    """Where a slice starts, if that does not depend on the length."""
    if type(span) is not slice or span.step is not None:
        return None
    start = span.start or 0
    return start if type(start) is int and start >= 0 else None


class Traced(NDArrayOperatorsMixin, StandIn):
    """An array whose place `i` rests on the bars of one source up to `i + lead`.

    Once its trace has ended it acts as its values, in case the code has stored it somewhere.
    """

    __slots__ = ("_lead", "_rolled", "_source", "_trace", "_values")

    def __init__(self, values: NDArray[Any], trace: Trace, source: str, lead: float = 0) -> None:
        self._values, self._trace, self._source, self._lead = values, trace, source, lead
        self._rolled: tuple[int, float] | None = None
        """After `np.roll`: how many places came round from the end, and the lead without them."""

    def _derive(self, values: Any, lead: float) -> Any:
        # Objects come from `np.frompyfunc`, whose function has seen every value.
        if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.hasobject:
            self._trace.lose()
            return values
        return Traced(values, self._trace, self._source, lead)

    def _escape(self) -> NDArray[Any]:
        self._trace.lose()
        return self._values

    def pass_to(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        def call(*values: Any) -> Any:
            keywords = zip(named, values[len(args) :], strict=True)
            return function(*values[: len(args)], **dict(keywords))

        operands = (*args, *named.values())
        if not self._trace.active:
            return call(*plain_values(operands))
        return self._trace.apply(call, operands, {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        outputs = named.pop("out", None)
        if named or ufunc.signature or method not in ("__call__", "accumulate"):
            self._trace.lose()
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        result = self._trace.apply(function, inputs, named)
        if outputs is None:
            return result
        target = outputs[0]  # As in `up &= calm`.
        if type(target) is not Traced or not target._may_hold(result, 0):
            self._trace.lose()
        self._trace.attempt(np.copyto, plain_values(target), plain_values(result))
        return target

    def _may_hold(self, other: Any, start: int) -> bool:
        """Whether `other` may be written from `start` on. Slices share memory, so no lead may grow."""
        if type(other) is not Traced or other._source != self._source or other._values.size < 2:
            return False
        return other._lead - start <= self._lead < math.inf

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        if self._trace.active and _KEYWORDS.issuperset(named):
            settings = all(isinstance(value, (*_NUMBERS, type, str)) for value in named.values())
            if settings and len(args) in _ARGUMENTS.get(function, ()):
                return self._trace.apply(function, args, named)
            if function is np.diff and len(args) == 1:
                return self[1:] - self[:-1]
            if function is np.roll and len(args) == 2 and type(args[1]) is int and args[1] > 0:
                rolled = Traced(np.roll(self._values, args[1]), self._trace, self._source, math.inf)
                rolled._rolled = args[1], self._lead - args[1]
                return rolled
            if function is np.append and len(args) == 2:
                return self._delayed(args)
            if function is np.concatenate and len(args) == 1 and not named:
                return self._delayed(args[0])
        self._trace.lose()
        return function(*plain_values(args), **{k: plain_values(v) for k, v in named.items()})

    def _delayed(self, parts: Any) -> Any:
        """Constants, and then this array."""
        *constants, last = parts
        if last is not self:
            self._trace.lose()
        values = np.hstack([*constants, self._values])
        return self._derive(values, self._lead - (len(values) - len(self._values)))

    def __getitem__(self, span: Any) -> Any:
        if (start := _start_of(span)) is not None and (span.stop is None or span.stop < 0):
            part = self._values[span]
            if span.stop is not None:
                part.flags.writeable = False  # A write would mark where the bars end.
            return self._derive(part, self._lead + start)
        return self._escape()[span]

    def astype(self, dtype: Any, **named: Any) -> Any:
        # The width of text and the unit of a bare date type come from all the values.
        if named or np.dtype(dtype).kind not in "biuf":
            self._trace.lose()
        return self._trace.apply(lambda values: values.astype(dtype, **named), (self,), {})

    def copy(self) -> Any:
        return self._derive(self._values.copy(), self._lead)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._escape(), dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        # Neither a name that arrays lack nor an empty slot may start a search through itself.
        if not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self._escape(), name)

    def __setitem__(self, place: Any, value: Any) -> None:
        constant = isinstance(value, _NUMBERS)
        span = slice(place, place + 1) if type(place) is int else place
        if type(place) is Traced:
            known = constant and place._values.dtype == bool and self._may_hold(place, 0)
        elif (start := _start_of(span)) is None:
            known = False
        elif span.stop is None:
            known = constant or self._may_hold(value, start)
        else:
            known = constant and span.stop >= 0
            if known and not start and self._rolled and span.stop >= self._rolled[0]:
                self._lead = self._rolled[1]
        if not known:
            self._trace.lose()
        self._trace.attempt(self._values.__setitem__, plain_values(place), plain_values(value))

    def __len__(self) -> int:
        return len(self._escape())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._escape())

    def __bool__(self) -> bool:
        return bool(self._escape())

    def __repr__(self) -> str:
        return repr(self._escape())

    def __reduce__(self) -> Any:
        return self._escape().__reduce__()


def plain_values(values: Any) -> Any:
    """`values` with arrays in place of their stand-ins."""
    if type(values) in (tuple, list):
        return type(values)(map(plain_values, values))
    return values._values if type(values) is Traced else values


def causal_values(values: object, source: str | None) -> NDArray[Any] | None:
    """The array behind a stand-in, if each of its places rests on no later bar of `source`."""
    if type(values) is Traced and values._lead <= 0 and values._source == source:
        return values._values
    return None
