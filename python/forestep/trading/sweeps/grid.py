"""Which parameter sets to try: a grid, a random sample of one, and a constraint on either."""

import inspect
import itertools
import math
import numbers
import operator
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from forestep.errors import ForestepError, blame, unknown
from forestep.params import Parameter, parameters, unknown_parameter

MOST_TRIALS = 1_000_000
_MOST_CANDIDATES = 5_000_000
_DRAWS_PER_SAMPLE = 200
Grid = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Constraint = Callable[..., object] | str


@dataclass(frozen=True)
class Between:
    """Any value from `low` to `high`, for a sweep with `samples`. `log` draws evenly by ratio."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        real = isinstance(self.low, numbers.Real) and isinstance(self.high, numbers.Real)
        if not real or not (0 if self.log else -math.inf) < self.low <= self.high < math.inf:
            raise ForestepError(f"{self} needs finite low <= high, and both above 0 for log.")

    def draw(self, generator: random.Random, whole: bool) -> float:
        low, high = (self.low - 0.499, self.high + 0.499) if whole else (self.low, self.high)
        if self.log and low > 0:
            value = math.exp(generator.uniform(math.log(low), math.log(high)))
        else:
            value = generator.uniform(low, high)
        return round(value) if whole else min(max(float(f"{value:.6g}"), low), high)


@dataclass(frozen=True)
class Choices:
    """The trials of a sweep: for each, a value for every one of `names`."""

    names: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, trial: int) -> dict[str, Any]:
        return dict(zip(self.names, self.rows[trial], strict=True))

    def is_numeric(self, place: int) -> bool:
        """Whether a parameter's values are all whole numbers or all finite fractions."""
        if place not in self._numeric:
            values = list(map(operator.itemgetter(place), self.rows))
            plain = set(map(type, values)) in ({int}, {float})
            self._numeric[place] = plain and all(abs(one) < 2**53 for one in set(values))
        return self._numeric[place]

    @cached_property
    def _numeric(self) -> dict[int, bool]:
        return {}

    @cached_property
    def varied(self) -> list[int]:
        """The places of the parameters that take more than one value."""
        return [
            place
            for place, first in enumerate(self.rows[0])
            if any(row[place] is not first and repr(row[place]) != repr(first) for row in self.rows)
        ]


def _declared(strategy: type, names: Iterable[str]) -> list[Parameter]:
    known = {
        name: Parameter(name, Any, argument.default)
        for name, argument in inspect.signature(strategy).parameters.items()
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
    } | dict(parameters(strategy))
    for name in names:
        if name not in known:
            raise ForestepError(unknown_parameter(strategy, name))
    return [known[name] for name in names]


def _too_many(what: str, most: int = MOST_TRIALS) -> ForestepError:
    return ForestepError(
        f"{what} is past the limit of {most:,}. Take larger steps, or a random part with samples "
        "(--samples)."
    )


def _axis(parameter: Parameter, values: Any) -> Sequence[Any] | Between:
    if isinstance(values, Between):
        return values
    if isinstance(values, str | bytes | PathLike) or not isinstance(values, Iterable):
        values = [values]
    if isinstance(values, range) and parameter.type is int and values:
        return values
    listed = list(itertools.islice(values, MOST_TRIALS + 1))
    if len(listed) > MOST_TRIALS:
        raise _too_many(f"The number of values of {parameter.name}")
    if not listed:
        raise ForestepError(f"Parameter {parameter.name} has no values to try.")
    converted = {repr(value): value for value in map(parameter.convert, listed)}
    ordered = sorted(converted) if isinstance(values, set | frozenset) else converted
    return [converted[text] for text in ordered]


def _size(axis: Sequence[Any]) -> int:
    """`len`, which overflows on a huge range."""
    return (axis[-1] - axis[0]) // axis.step + 1 if isinstance(axis, range) else len(axis)


def _test(where: Constraint, names: Sequence[str], fixed: Mapping[str, Any]) -> Callable[..., Any]:
    """A constraint as a function of a row. It names the parameters that it needs."""
    known = {**fixed, **dict.fromkeys(names)}
    if isinstance(where, str):
        helpers = {"abs": abs, "min": min, "max": max}
        try:
            code = compile(where, "<where>", "eval")
        except SyntaxError:
            raise ForestepError(f'where must look like "fast < slow", not {where!r}.') from None
        needed = [name for name in code.co_names if name in known or name not in helpers]
        function = eval(f"lambda {', '.join(needed)}: ({where})", {"__builtins__": helpers})
    else:
        function = where
        arguments = inspect.signature(where).parameters.values()
        needed = [one.name for one in arguments if one.default is one.empty or one.name in known]
        if any(one.kind is one.VAR_KEYWORD for one in arguments):
            needed = list(known)
    for name in needed:
        if name not in known:
            raise ForestepError(
                unknown("parameter", name, known)
                + " A constraint takes parameters by name: lambda fast, slow: fast < slow."
            )
    constants = {name: fixed[name] for name in needed if name not in names}
    places = [(name, names.index(name)) for name in needed if name in names]
    return lambda row: function(**constants, **{name: row[place] for name, place in places})


def _draws(
    axes: Sequence[Any], declared: Sequence[Parameter], samples: int, seed: int
) -> Iterator[tuple[Any, ...]]:
    """Different rows in random order, until it is plain that there are no more."""
    generator = random.Random(seed)
    endless = any(isinstance(axis, Between) for axis in axes)
    if not endless and math.prod(map(_size, axes)) <= min(20 * samples, _MOST_CANDIDATES):
        rows = list(itertools.product(*axes))
        generator.shuffle(rows)
        yield from rows
        return
    seen = set()
    for _ in range(min(max(samples * _DRAWS_PER_SAMPLE, 100_000), _MOST_CANDIDATES)):
        row = tuple(
            axis.draw(generator, int in (parameter.type, *get_args(parameter.type)))
            if isinstance(axis, Between)
            else axis[generator.randrange(_size(axis))]
            for axis, parameter in zip(axes, declared, strict=True)
        )
        if (key := repr(row)) not in seen:
            seen.add(key)
            yield row


def choose(
    strategy: type,
    grid: Grid,
    fixed: Mapping[str, Any],
    where: Constraint | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Choices:
    """The trials that a grid stands for. `fixed` are the values of the other parameters."""
    if samples is not None and not (isinstance(samples, int) and 1 <= samples <= MOST_TRIALS):
        raise ForestepError(f"samples must be from 1 to {MOST_TRIALS:,}, not {samples!r}.")
    rows: Iterable[tuple[Any, ...]]
    if isinstance(grid, Mapping):
        names = tuple(grid)
        declared = _declared(strategy, names)
        axes: list[Any] = [_axis(one, grid[one.name]) for one in declared]
        if samples:
            rows = _draws(axes, declared, samples, seed)
        elif any(isinstance(axis, Between) for axis in axes):
            raise ForestepError("A continuous range needs a number of samples (--samples).")
        elif (size := math.prod(map(_size, axes))) > (
            most := _MOST_CANDIDATES if where else MOST_TRIALS
        ):
            raise _too_many(f"A grid of {size:,} combinations", most)
        else:
            rows = itertools.product(*axes)
    elif isinstance(grid, Sequence) and all(isinstance(one, Mapping) for one in grid):
        names = tuple(dict.fromkeys(name for one in grid for name in one))
        declared = _declared(strategy, names)
        rows = [
            tuple(
                p.convert(one[p.name]) if p.name in one else fixed.get(p.name, p.default)
                for p in declared
            )
            for one in grid
        ]
        rows = list({repr(row): row for row in rows}.values())
        if samples:
            random.Random(seed).shuffle(rows)
    else:
        raise ForestepError(
            'A grid looks like {"fast": range(5, 25)}, or is a list of such choices.'
        )
    test = None if where is None else _test(where, names, fixed)
    with blame("The constraint"):
        kept = list(
            itertools.islice(filter(test, rows) if test else rows, samples or MOST_TRIALS + 1)
        )
    if len(kept) > MOST_TRIALS:
        raise _too_many("The number of trials")
    if not kept:
        raise ForestepError(f"No parameter set {'meets the constraint' if where else 'is given'}.")
    return Choices(names, kept)


def _steps(name: str, text: str) -> Sequence[Any]:
    try:
        start, stop, step = map(Decimal, [*text.split(":"), "1"][: 3 if text.count(":") < 3 else 0])
        count = math.floor((stop - start) / step) + 1
    except (ValueError, ArithmeticError, InvalidOperation):
        count = 0
    if count < 1:
        raise ForestepError(
            f"Write the range of {name} as FIRST:LAST:STEP, such as 5:50:5, not {text!r}."
        )
    if count > MOST_TRIALS:
        raise _too_many(f"The number of values of {name}")
    return [f"{start + place * step:f}" for place in range(count)]


def parse_grid(strategy: type, typed: Mapping[str, str]) -> dict[str, Any]:
    """A grid from a command line: `5:50:5` (both ends included), `a,b,c` or `0.5..3`."""
    grid: dict[str, Any] = {}
    for parameter, text in zip(_declared(strategy, typed), typed.values(), strict=True):
        name, kinds = parameter.name, (parameter.type, *get_args(parameter.type))
        if any(get_origin(kind) in (tuple, list) for kind in kinds):
            grid[name] = text.split(";")  # Commas belong to each value.
        elif {str, Path} & set(kinds) or get_origin(parameter.type) is Literal:
            grid[name] = [part.strip() for part in text.split(",")]
        elif ".." in text:
            low, _, high = text.partition("..")
            grid[name] = Between(*map(Parameter(name, float, None).convert, (low, high)))
        else:
            parts = [part.strip() for part in text.split(",")]
            grid[name] = [
                v for part in parts for v in (_steps(name, part) if ":" in part else [part])
            ]
    return grid
