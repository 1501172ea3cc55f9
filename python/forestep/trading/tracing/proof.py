"""Shows in one traced run that array code reads no later bar, where that code is simple enough."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from forestep.trading.data.universe import Universe
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.rules import CheckedRules, Rules, flat_by_code, target_pairs
from forestep.trading.strategy.signals import Decisions, decide, has_callbacks, overrides
from forestep.trading.tracing.arrays import Trace, Traced, causal_values
from forestep.trading.tracing.bars import TracedUniverse
from forestep.trading.tracing.state import is_inert

# Traced code cannot tell how many bars there are, so a part serves. Its values are compared with the
# real run's, which shows code that draws random numbers or treats the stand-ins differently.
_MOST_BARS, _LEAST_BARS_EACH = 20_000, 300
_FIELDS: tuple[str, ...] = tuple(Rules.__dataclass_fields__)
_read_fields = operator.attrgetter(*_FIELDS)
_CONVERTED: dict[str, Callable[[Any], Any]] = {"flat_by": flat_by_code, "targets": target_pairs}


def _agrees(traced: Any, real: Any, source: str | None, most: int) -> bool:
    """Whether a traced value is a constant or a causal array, and is what the real run had."""
    if type(traced) is not Traced:
        if isinstance(traced, (tuple, list)) and isinstance(real, (tuple, list)):
            pairs = zip(traced, real, strict=False)
            return len(traced) == len(real) and all(_agrees(*pair, source, most) for pair in pairs)
        if not isinstance(traced, (float, int, str, np.generic)) or isinstance(real, tuple):
            return False
        # A lone `True` has become an array in the real run.
        return bool((real == traced).all() if type(real) is np.ndarray else real == traced)
    values = causal_values(traced, source)
    if values is None or type(real) is not np.ndarray or values.size != (real := real[:most]).size:
        return False
    if values.dtype == real.dtype and values.tobytes() == real.tobytes():
        return True
    same = np.isclose(values.reshape(real.shape), real, 1e-9, 0, equal_nan=True)
    return bool(same.all())


def _rules_agree(traced: object, real: CheckedRules, symbol: str, most: int) -> bool:
    if not isinstance(traced, Rules):
        return False
    found = 0
    for name, value in zip(_FIELDS, _read_fields(traced), strict=True):
        if value is None:
            continue
        if name in _CONVERTED:
            value = _CONVERTED[name](value)
        if name not in real or not _agrees(value, real[name], symbol, most):
            return False
        found += 1
    takes_default_size = traced.weight is None and "weight" in real
    return found + takes_default_size == len(real)


def _trace(blueprint: Strategy, universe: Universe, real: Decisions) -> Trace | None:
    """The trace of a copy of `blueprint`, if it shows that `real` is causal."""
    twin, trace = blueprint.clone(), Trace()
    most = max(_MOST_BARS // len(universe), _LEAST_BARS_EACH)
    whole: Any = TracedUniverse(universe, trace, most)
    source = whole.steps_source
    if universe.single and real.weights is None:
        whole = {source: whole.member(source)}  # The usual case needs no more than that.
    deciding = [symbol for symbol in real.rules if len(universe[symbol])]
    tracked: list[Any] = []

    def track(values: Any, name: str | None = None, *, symbol: str | None = None) -> Track:
        tracked.append(values)
        return Track()

    vars(twin)["track"] = track
    trace.active = True
    try:
        with isolated(twin):
            twin.setup(whole[universe.symbols[0]] if universe.single else whole)
            rules = [twin.rules(whole[symbol]) for symbol in deciding]
            weights = twin.weights(whole) if overrides(type(twin), "weights") else None
    except Exception:
        return None
    finally:
        trace.active = False
    del vars(twin)["track"]
    if trace.lost or len(tracked) != len(real.tracks):
        return None
    for symbol, own in zip(deciding, rules, strict=True):
        if not _rules_agree(own, real.rules[symbol], symbol, most):
            return None
    for values, (_, one) in zip(tracked, real.tracks, strict=True):
        if not _agrees(values, one.values, one.symbol, most):
            return None
    if real.weights is not None and not _agrees(weights, real.weights, source, most):
        return None
    # A callback could read a kept array at any place.
    return None if has_callbacks(type(twin)) and not is_inert(vars(twin)) else trace


def is_proven(blueprint: Strategy, universe: Universe, real: Decisions) -> bool:
    """Whether tracing a copy of `blueprint` shows that what it decided on these bars is causal."""
    return _trace(blueprint, universe, real) is not None


def reach(blueprint: Strategy, universe: Universe) -> int | None:
    """At least as many bars as proven code's shifts reach back, apart from its indicators.

    It is None for code that is not proven, or that has a running total, a matrix or a timeframe.
    """
    twin, head = blueprint.clone(), universe.head(_LEAST_BARS_EACH)
    with isolated(twin):
        decisions = decide(twin, head)
    trace = _trace(blueprint, head, decisions)
    return None if trace is None or trace.reach == math.inf else int(trace.reach)
