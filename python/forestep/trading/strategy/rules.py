"""A strategy stated as whole arrays."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import trading as core
from forestep.errors import ForestepError
from forestep.time.calendar import time_of_day
from forestep.trading.data.arrays import one_each, own

SIGNALS = ("enter", "exit", "enter_short", "exit_short", "reduce")
WHILE_HELD = ("reduce_by", "move_stop", "move_target")
"""The numbers that are read while a position is held. The others are read at entries."""
LEVELS = (
    "limit",
    "stop",
    "stop_loss",
    "take_profit",
    "trailing_stop",
    "break_even",
    "move_stop",
    "move_target",
    "targets",
)


class Distance(NamedTuple):
    """A level given by how far it lies from a price; made by `points` or `percent`."""

    amount: Any
    is_fraction: bool


def points(distance: ArrayLike) -> Distance:
    """A level this many price units from the fill (exits) or from the last close (entries)."""
    return Distance(distance, False)


def percent(distance: ArrayLike) -> Distance:
    """Like `points`, in per cent of that price: `stop_loss=percent(2)`."""
    return Distance(np.divide(distance, 100), True)


@dataclass(kw_only=True, slots=True, eq=False)
class Rules:
    """Signals and sizes for one symbol. What is true at a bar's close trades from the next bar on.

    An entry is ignored while that side is held, and an exit wins over an entry of its side.
    Entering the other side closes the position first. The size is one of `qty`, `value`, `weight`
    and `risk`; by default each symbol gets an equal share of equity. Sizes and levels are numbers,
    or arrays that are read at the signal's bar. A `limit` or `stop` entry waits until it fills, the
    next entry replaces it, its exit signal cancels it, or `entry_bars` have passed.
    """

    enter: ArrayLike | None = None
    exit: ArrayLike | None = None
    enter_short: ArrayLike | None = None
    exit_short: ArrayLike | None = None
    qty: ArrayLike | None = None
    value: ArrayLike | None = None
    weight: ArrayLike | None = None
    risk: ArrayLike | None = None
    limit: ArrayLike | Distance | None = None
    stop: ArrayLike | Distance | None = None
    stop_loss: ArrayLike | Distance | None = None
    take_profit: ArrayLike | Distance | None = None
    trailing_stop: ArrayLike | Distance | None = None
    max_bars: int | None = None
    entry_bars: int | None = None
    targets: Sequence[tuple[ArrayLike | Distance, float]] | None = None
    """Levels that each take profit on a fraction of the entry: `[(percent(2), 0.5)]`."""
    break_even: ArrayLike | Distance | None = None
    """Once the price has reached this level, the stop moves to the entry price."""
    flat_by: str | None = None
    """Leave by this time of day, such as "15:55", or with "close" at the session's close."""
    reduce: ArrayLike | None = None
    """Where true, closes the fraction `reduce_by` of what is held: a half, unless that is given."""
    reduce_by: ArrayLike | None = None
    move_stop: ArrayLike | Distance | None = None
    """Read at every bar while a position is held, and moves its stop there. NaN leaves it."""
    move_target: ArrayLike | Distance | None = None
    """The same for its `take_profit`."""
    invest_deposits: bool | None = None
    """Whether each deposit is added to the positions that are held."""


_SIZINGS = frozenset(core.SIZINGS)
_KEYWORDS = tuple(Rules.__dataclass_fields__)
_read_keywords = operator.attrgetter(*_KEYWORDS)


def target_pairs(targets: Any) -> list[tuple[Any, float]]:
    """Partial targets as pairs of a level and a fraction."""
    try:
        pairs = list(targets.items() if isinstance(targets, Mapping) else targets)
        if not any(isinstance(pair, Distance) for pair in (targets, *pairs)):
            return [(level, float(fraction)) for level, fraction in pairs]
    except (TypeError, ValueError):
        pass
    raise ForestepError(
        "targets takes levels with their fractions, as in [(110, 0.5), (120, 0.5)]."
    )


def flat_by_code(when: object) -> int:
    """A `flat_by` as the engine takes it."""
    return core.SESSION_CLOSE if when == "close" else time_of_day(str(when))


class CheckedRules(dict[str, Any]):
    """The keywords of `Rules` that are set, in the types that the engine takes."""

    def named(self) -> dict[str, Any]:
        """Each array or number by name, with distances as their amounts."""
        found = dict(self)
        for number, (level, fraction) in enumerate(found.pop("targets", ()), start=1):
            found |= {f"target {number}": level, f"fraction of target {number}": fraction}
        return {name: one.amount if type(one) is Distance else one for name, one in found.items()}


def _signal(values: Any, bars: int, name: str) -> NDArray[np.bool_]:
    if type(values) is np.ndarray and values.dtype == bool and values.shape == (bars,):
        return own(values)
    if isinstance(values, bool | np.bool_):
        return np.full(bars, values)
    # A null or NaN, as a shifted or warming-up column has, is no signal.
    numbers = one_each(values, bars, f"Rules.{name}")
    if np.any((numbers != 0) & (numbers != 1) & ~np.isnan(numbers)):
        raise ForestepError(f"Rules.{name} must hold true or false: compare, as in `rsi < 30`.")
    return np.asarray(numbers == 1)


def _column(values: Any, bars: int, name: str) -> Any:
    if isinstance(values, (int, float, np.number)):
        return float(values)
    if isinstance(values, Distance):
        if name not in LEVELS:
            raise ForestepError(f"Rules.{name} is a size, so it takes a number, not a distance.")
        return Distance(_column(values.amount, bars, name), values.is_fraction)
    return own(one_each(values, bars, f"Rules.{name}"))


def _targets(targets: Any, bars: int, name: str) -> list[tuple[Any, float]]:
    return [(_column(level, bars, name), fraction) for level, fraction in target_pairs(targets)]


_CHECKS: dict[str, Callable[[Any, int, str], Any]] = {
    **dict.fromkeys(_KEYWORDS, _column),
    **dict.fromkeys(SIGNALS, _signal),
    **dict.fromkeys(("max_bars", "entry_bars"), lambda count, *_: count),
    "targets": _targets,
    "flat_by": lambda when, *_: flat_by_code(when),
    "invest_deposits": lambda flag, *_: bool(flag),
}


def check_rules(
    rules: object, bars: int, default_weight: float, unwrap: Callable[[Any], Any] | None = None
) -> CheckedRules:
    """Check what a strategy's `rules` returned for a symbol with this many bars."""
    if not isinstance(rules, Rules):
        raise ForestepError(f"rules() must return forestep.Rules, not {type(rules).__name__}.")
    checked = CheckedRules()
    for name, value in zip(_KEYWORDS, _read_keywords(rules), strict=True):
        if value is not None:
            checked[name] = _CHECKS[name](unwrap(value) if unwrap else value, bars, name)
    if len(sizings := _SIZINGS.intersection(checked)) > 1:
        named = " and ".join(sorted(sizings, key=core.SIZINGS.index))
        raise ForestepError(f"Rules take one size, not {named}.")
    if not sizings:
        checked["weight"] = default_weight
    return checked
