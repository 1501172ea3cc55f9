"""A strategy stated as whole arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import trading as core
from forestep.errors import ForestepError
from forestep.trading.data.arrays import one_each

SIGNALS = ("enter", "exit", "enter_short", "exit_short")
LEVELS = ("limit", "stop", "stop_loss", "take_profit", "trailing_stop")
_COUNTS = ("max_bars", "entry_bars")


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


_KEYWORDS = tuple(Rules.__dataclass_fields__)


class CheckedRules(dict[str, Any]):
    """The keywords of `Rules` that are set, in the types that the engine takes."""

    def named(self) -> dict[str, Any]:
        """The same, with distances as their amounts."""
        return {name: one.amount if type(one) is Distance else one for name, one in self.items()}


def _signal(values: Any, bars: int, name: str) -> NDArray[np.bool_]:
    if type(values) is np.ndarray and values.dtype == bool and values.shape == (bars,):
        return values
    if isinstance(values, bool | np.bool_):
        return np.full(bars, values)
    # A null or NaN, as a shifted or warming-up column has, is no signal.
    numbers = one_each(values, bars, f"Rules.{name}")
    if np.any((numbers != 0) & (numbers != 1) & ~np.isnan(numbers)):
        raise ForestepError(f"Rules.{name} must hold true or false: compare, as in `rsi < 30`.")
    return np.asarray(numbers == 1)


def _column(values: Any, bars: int, name: str) -> Any:
    if isinstance(values, int | float | np.number):
        return float(values)
    if isinstance(values, Distance):
        if name not in LEVELS:
            raise ForestepError(f"Rules.{name} is a size, so it takes a number, not a distance.")
        return Distance(_column(values.amount, bars, name), values.is_fraction)
    return one_each(values, bars, f"Rules.{name}")


def check_rules(rules: object, bars: int, default_weight: float) -> CheckedRules:
    """Check what a strategy's `rules` returned for a symbol with this many bars."""
    if not isinstance(rules, Rules):
        raise ForestepError(f"rules() must return forestep.Rules, not {type(rules).__name__}.")
    checked = CheckedRules()
    for name in _KEYWORDS:
        if (value := getattr(rules, name)) is not None:
            check = _signal if name in SIGNALS else _column
            checked[name] = value if name in _COUNTS else check(value, bars, name)
    sizings = [name for name in core.SIZINGS if name in checked]
    if len(sizings) > 1:
        raise ForestepError(f"Rules take one size, not {' and '.join(sizings)}.")
    if not sizings:
        checked["weight"] = default_weight
    return checked
