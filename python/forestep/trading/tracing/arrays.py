"""Stand-ins for arrays, which follow how far ahead each result reads.

They do only what cannot hide a look-ahead: arithmetic and comparisons bar by bar, `causal`
functions, running totals, shifts, and anything along one row of a matrix. All else, even asking
for the length, loses the trace.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from forestep.indicators.causality import StandIn

_NUMBERS = (float, int, np.generic, type(None))
_CONSTANTS = (*_NUMBERS, str, type, list, tuple, dict)
# Functions that work bar by bar, and how many arguments they may then have.
BAR_BY_BAR: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys((np.where, np.clip), (3,)),
    **dict.fromkeys((np.nan_to_num, np.copy), (1,)),
    **dict.fromkeys((np.zeros_like, np.ones_like, np.full_like, np.round), (1, 2)),
}
_KEYWORDS = frozenset(("dtype", "nan", "posinf", "neginf", "decimals", "fill_value"))
_RUNNING = frozenset((np.cumsum, np.cumprod, np.nancumsum, np.nancumprod))
# With axis=1 these keep within a row. Those that arrays also have as methods come first.
_ROW_METHODS = ("sum", "mean", "std", "var", "max", "min", "any", "all", "argsort", "argmax")
_ALONG_ROWS = frozenset(
    getattr(np, name)
    for name in (
        *_ROW_METHODS,
        *("nansum", "nanmean", "nanstd", "nanmax", "nanmin", "median", "nanmedian", "sort"),
        *("quantile", "nanquantile", "percentile", "nanpercentile", "count_nonzero"),
    )
)
_ROW_KEYWORDS = frozenset(("axis", "keepdims", "ddof", "kind", "stable"))
_EVERY = slice(None)


class LostTrace(Exception):
    """Traced code did something whose reach in time is unknown."""


class Trace:
    """One traced run."""

    def __init__(self) -> None:
        self.active = self.lost = False
        self.reach: float = 0
        """At least as many bars as any shift reaches back; infinite after a running total."""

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

    def apply(
        self, function: Callable[..., Any], operands: Any, named: Any, *, vouched: bool = False
    ) -> Any:
        """Call a function whose result in a row rests on no later row of its operands.

        One that is `vouched` for also pairs the rows of a series and a matrix, and takes options.
        """
        constants = _CONSTANTS if vouched else _NUMBERS
        first, lead, plain = None, 0.0, []
        for operand in operands:
            if type(operand) is not Traced:
                if not isinstance(operand, constants):
                    self.lose()
                plain.append(operand)
                continue
            if first is None:
                first, lead = operand, operand._lead
            if not (operand._source == first._source if vouched else first._lines_up_with(operand)):
                self.lose()
            if operand._lead > lead:
                lead = operand._lead
            plain.append(operand._values)
        if first is None:
            return function(*plain, **named)
        try:  # As in `attempt`, but every operation comes through here.
            result = function(*plain, **named)
        except Exception:
            self.lose()
            raise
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
    """An array whose row `i` rests on the bars of one source up to `i + lead`.

    The source is a symbol, or None for the time steps of a portfolio. Once its trace has ended
    it acts as its values, in case the code has stored it somewhere.
    """

    __slots__ = ("_lead", "_rolled", "_source", "_trace", "_values")

    def __init__(self, values: NDArray[Any], trace: Trace, source: object, lead: float = 0) -> None:
        self._values, self._trace, self._source, self._lead = values, trace, source, lead
        self._rolled: tuple[int, float] | None = None
        """After `np.roll`: how many rows came round from the end, and the lead without them."""

    def _derive(self, values: Any, lead: float) -> Any:
        # Objects come from `np.frompyfunc`, whose function has seen every value.
        if type(values) is not np.ndarray or not 0 < values.ndim < 3 or values.dtype.hasobject:
            self._trace.lose()
            return values
        return Traced(values, self._trace, self._source, lead)

    def _lines_up_with(self, other: "Traced") -> bool:
        """Whether numpy pairs their rows. It spreads a lone row, and lays a series along a row."""
        values = other._values
        return (
            other._source == self._source and values.ndim == self._values.ndim and len(values) > 1
        )

    def _escape(self) -> NDArray[Any]:
        self._trace.lose()
        return self._values

    def pass_to(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        if self._trace.active and not named:
            return self._trace.apply(function, args, named, vouched=True)

        def call(*values: Any) -> Any:
            keywords = zip(named, values[len(args) :], strict=True)
            return function(*values[: len(args)], **dict(keywords))

        if not self._trace.active:
            return call(*plain_values((*args, *named.values())))
        return self._trace.apply(call, (*args, *named.values()), {}, vouched=True)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        outputs = named.pop("out", None)
        function: Any = ufunc
        if method != "__call__":
            function, self._trace.reach = getattr(ufunc, method), math.inf
            if method != "accumulate" or named not in ({}, {"axis": 0}):
                self._trace.lose()
        elif named or ufunc.signature:
            self._trace.lose()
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
        fits = type(other) is Traced and self._lines_up_with(other)
        return fits and other._lead - start <= self._lead < math.inf

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        if self._trace.active and (result := self._follow(function, args, named)) is not None:
            return result
        self._trace.lose()
        return function(*plain_values(args), **{k: plain_values(v) for k, v in named.items()})

    def _follow(self, function: Any, args: Any, named: dict[str, Any]) -> Any:
        """What one of numpy's functions gives, or None if its reach is unknown."""
        trace, is_matrix = self._trace, self._values.ndim == 2
        if not all(isinstance(value, (*_NUMBERS, type, str)) for value in named.values()):
            return None
        if len(args) in BAR_BY_BAR.get(function, ()) and _KEYWORDS.issuperset(named):
            return trace.apply(function, args, named)
        if function in _ALONG_ROWS and is_matrix and named.get("axis") in (1, -1):
            known = args[0] is self and _ROW_KEYWORDS.issuperset(named)
            return trace.apply(function, args, named) if known else None
        if function is np.vstack and is_matrix:
            return self._delayed(np.vstack, args[0])
        if named != {"axis": 0} and (named or is_matrix):
            return None
        if function in _RUNNING and len(args) == 1:
            trace.reach = math.inf
            return trace.apply(function, args, named)
        if function is np.diff and len(args) == 1:
            return self[1:] - self[:-1]
        if function is np.roll and len(args) == 2 and type(args[1]) is int and args[1] > 0:
            rolled = Traced(np.roll(self._values, args[1], axis=0), trace, self._source, math.inf)
            rolled._rolled = args[1], self._lead - args[1]
            return rolled
        join = np.vstack if is_matrix else np.hstack
        if function is np.append and len(args) == 2:
            return self._delayed(join, args)
        return self._delayed(join, args[0]) if function is np.concatenate else None

    def _delayed(self, join: Callable[..., Any], parts: Any) -> Any:
        """Constant rows, and then this array."""
        *constants, last = parts
        if last is not self or any(type(part) is Traced for part in constants):
            return None
        values = join([*constants, self._values])
        self._trace.reach += (delay := len(values) - len(self._values))
        return self._derive(values, self._lead - delay)

    def __getitem__(self, place: Any) -> Any:
        span, across = place if type(place) is tuple and len(place) == 2 else (place, _EVERY)
        start = _start_of(span)
        whole_rows = across is None or type(across) in (int, slice)
        if whole_rows and start is not None and (span.stop is None or span.stop < 0):
            part = self._values[place]
            if span.stop is not None:
                part.flags.writeable = False  # A write would mark where the bars end.
            return self._derive(part, self._lead + start)
        return self._escape()[place]

    def astype(self, dtype: Any, **named: Any) -> Any:
        # The width of text and the unit of a bare date type come from all the values.
        wanted = np.dtype(dtype)
        dated = wanted.kind in "mM" and np.datetime_data(wanted)[0] != "generic"
        if named or not (dated or wanted.kind in "biuf"):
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
        if name in (*_ROW_METHODS, "cumsum", "cumprod", "clip", "round"):
            return functools.partial(getattr(np, name), self)
        return getattr(self._escape(), name)

    def __setitem__(self, place: Any, value: Any) -> None:
        constant = isinstance(value, _NUMBERS)
        span = slice(place, place + 1) if type(place) is int else place
        if type(place) is Traced:
            marks = place._values.dtype == bool and place._source == self._source
            known = constant and marks and place._lead <= self._lead < math.inf
        elif (start := _start_of(span)) is None:
            known = False
        elif span.stop is None:
            known = constant or self._may_hold(value, start)
            self._trace.reach += start
        else:
            known = constant and span.stop >= 0
            self._trace.reach += abs(span.stop)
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


def _add_operator(name: str) -> None:
    """The mixin has it too, but its way through numpy takes longer than the work on daily bars."""
    function = getattr(operator, name)
    setattr(Traced, name, lambda *operands: operands[0]._trace.apply(function, operands, {}))


for _name in ("lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "pow", "and", "or", "invert"):
    _add_operator(f"__{_name}__")


def plain_values(values: Any) -> Any:
    """`values` with arrays in place of their stand-ins."""
    if type(values) in (tuple, list):
        return type(values)(map(plain_values, values))
    return values._values if type(values) is Traced else values


def causal_values(values: object, source: object) -> NDArray[Any] | None:
    """The array behind a stand-in, if each of its rows rests on no later bar of `source`."""
    if type(values) is Traced and values._lead <= 0 and values._source == source:
        return values._values
    return None
