"""Runs `rules` once, traced, in place of a real run and a traced one.

A class earns that when its traced run has once equalled its real one, which shows that it cannot
tell stand-ins from arrays. Each run is still proven by its own trace.
"""

import functools
from typing import Any

import numpy as np

from forestep.trading.data.universe import Universe
from forestep.trading.guard.outside_data import has_side_effects
from forestep.trading.strategy.base import Strategy, Track
from forestep.trading.strategy.isolation import class_containers
from forestep.trading.strategy.rules import Distance, check_rules
from forestep.trading.strategy.signals import Decisions, has_callbacks, name_tracks, overrides
from forestep.trading.tracing.arrays import LostTrace, Trace, causal_values
from forestep.trading.tracing.bars import TracedBars
from forestep.trading.tracing.state import is_inert


@functools.lru_cache(maxsize=64)
def _trusted(kind: type) -> dict[Any, bool]:
    """Whether the class's `rules` have earned it. A function is the key, since it may be replaced."""
    return {}


def trust(blueprint: Strategy) -> None:
    """Note that the traced run of this strategy has equalled its real run."""
    kind: Any = type(blueprint)
    if kind.rules not in _trusted(kind):
        by_rules_alone = overrides(kind, "rules") and not (
            has_callbacks(kind) or overrides(kind, "setup")
        )
        _trusted(kind)[kind.rules] = by_rules_alone and not (
            class_containers(kind) or has_side_effects(kind)
        )


def _plain(symbol: str, value: Any) -> Any:
    """The array behind a causal stand-in, or a constant."""
    if (values := causal_values(value, symbol)) is not None:
        return values
    if isinstance(value, (float, int, str, np.generic)):
        return value
    if type(value) is Distance:
        return Distance(_plain(symbol, value.amount), value.is_fraction)
    raise LostTrace


def decide_once(blueprint: Strategy, universe: Universe) -> tuple[Strategy, Decisions] | None:
    """A copy of the strategy and its decisions, if it is trusted and they are proven."""
    kind: Any = type(blueprint)
    if not universe.single or not _trusted(kind).get(kind.rules):
        return None
    ((symbol, bars),) = universe.items()
    strategy, trace, decisions = blueprint.clone(), Trace(), Decisions({}, None, [])
    state, plain = vars(strategy), functools.partial(_plain, symbol)

    def track(values: Any, *name: Any, **named: Any) -> Track:
        return kind.track(strategy, plain(values), *name, **named)  # type: ignore[no-any-return]

    state["track"] = track
    state["_scope"] = (universe, symbol, decisions.tracks)
    trace.active = True
    try:
        rules = strategy.rules(TracedBars.of(bars, trace, symbol))
        decisions.rules[symbol] = check_rules(rules, len(bars), 1.0, plain)
    except Exception:  # A real run will say what is wrong, if anything is.
        trace.lost = True
    finally:
        trace.active = False
    del state["track"], state["_scope"]
    if trace.lost or (state and not is_inert(state)):
        _trusted(kind)[kind.rules] = False
        return None
    if decisions.tracks:
        name_tracks(strategy, decisions.tracks)
    return strategy, decisions
