"""Shows in one traced run that array code reads no later bar, where that code is simple enough."""

from typing import Any

import numpy as np

from forestep._core import trading as core
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.rules import CheckedRules, Distance, Rules
from forestep.trading.strategy.signals import Decisions, has_callbacks
from forestep.trading.tracing.arrays import Trace, Traced, causal_values
from forestep.trading.tracing.state import same_state

# Traced code cannot tell how many bars there are, so a part serves. Its values are compared with the
# real run's, which shows code that draws random numbers or treats the stand-ins differently.
_MOST_BARS, _LEAST_BARS_EACH = 50_000, 300
_FIELDS: tuple[str, ...] = Rules.__slots__


def _traced(bars: Bars, trace: Trace, most: int) -> Bars:
    arrays = bars.arrays() if len(bars) <= most else bars[:most].arrays()
    return bars.replaced({name: Traced(one, trace, bars.symbol) for name, one in arrays.items()})


def _agrees(traced: Any, real: Any, symbol: str | None, count: int) -> bool:
    """Whether a traced value is a number or a causal array, and is what the real run had."""
    if type(traced) is Distance:
        traced = traced.amount
    if type(traced) is not Traced:
        if not isinstance(traced, (float, int, np.generic)):
            return False
        # A lone `True` has become an array in the real run.
        return bool((real == traced).all() if type(real) is np.ndarray else real == traced)
    values = causal_values(traced, symbol)
    if values is None or len(values) != count or type(real) is not np.ndarray:
        return False
    real = real[:count]
    if values.dtype == real.dtype and values.tobytes() == real.tobytes():
        return True
    return real.dtype != bool and np.allclose(values, real, 1e-9, 0, equal_nan=True)


def _rules_agree(traced: object, real: CheckedRules, symbol: str, count: int) -> bool:
    if not isinstance(traced, Rules):
        return False
    given = {name: value for name in _FIELDS if (value := getattr(traced, name)) is not None}
    expected = real.named()
    if given.keys().isdisjoint(core.SIZINGS):
        expected.pop("weight", None)
    return given.keys() == expected.keys() and all(
        _agrees(value, expected[name], symbol, count) for name, value in given.items()
    )


def is_proven(blueprint: Strategy, running: Strategy, universe: Universe, real: Decisions) -> bool:
    """Whether tracing a copy of `blueprint` shows that `real`, which `running` decided, is causal."""
    if real.weights is not None:
        return False
    twin, trace = blueprint.clone(), Trace()
    most = max(_MOST_BARS // len(universe), _LEAST_BARS_EACH)
    members = {symbol: _traced(universe[symbol], trace, most) for symbol in universe.symbols}
    whole = members[universe.symbols[0]] if universe.single else universe.with_bars(members)
    deciding = [symbol for symbol in real.rules if len(universe[symbol])]
    tracked: list[Any] = []

    def track(values: Any, name: str | None = None, *, symbol: str | None = None) -> Track:
        tracked.append(values)
        return Track()

    vars(twin)["track"] = track
    trace.active = True
    try:
        twin.setup(whole)
        rules = [twin.rules(members[symbol]) for symbol in deciding]
    except Exception:
        return False
    finally:
        trace.active = False
    del vars(twin)["track"]
    if trace.lost or len(tracked) != len(real.tracks):
        return False
    for symbol, own in zip(deciding, rules, strict=True):
        if not _rules_agree(own, real.rules[symbol], symbol, min(most, len(universe[symbol]))):
            return False
    for values, (_, one) in zip(tracked, real.tracks, strict=True):
        if not _agrees(values, one.values, one.symbol, min(most, len(one.values))):
            return False
    # A callback could read a kept array at any place.
    return not has_callbacks(type(twin)) or same_state(vars(running), vars(twin))
