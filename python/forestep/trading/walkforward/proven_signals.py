"""Signals that read no later bar are the same in every window, so they are worked out once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.guard.silence import silence
from forestep.trading.results.result import Result
from forestep.trading.results.tracked import Tracked
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.isolation import class_containers, isolated
from forestep.trading.strategy.rules import CheckedRules, Distance
from forestep.trading.strategy.signals import Decisions, decide, has_callbacks
from forestep.trading.tracing.proof import is_proven


def _head(value: Any, rows: int) -> Any:
    if type(value) is Distance:
        return value._replace(amount=_head(value.amount, rows))
    if type(value) in (tuple, list):
        return type(value)(_head(item, rows) for item in value)
    return value[:rows] if isinstance(value, np.ndarray) else value


@dataclass
class ProvenSignals:
    """A strategy whose array code has run on all the bars, and what that code gave."""

    prepared: Strategy
    decisions: Decisions

    @classmethod
    def of(cls, blueprint: Strategy, universe: Universe) -> "ProvenSignals | None":
        kind: Any = type(blueprint)
        if has_callbacks(kind) and class_containers(kind):
            return None  # What `setup` put in its class would be gone by the time of a run.
        prepared = blueprint.clone()
        with isolated(prepared):
            decisions = decide(prepared, universe)
        with silence():
            proven = is_proven(blueprint, universe, decisions)
        return cls(prepared, decisions) if proven else None

    def run(self, market: Market) -> Result:
        """Trade a market whose bars are the first of those."""
        universe, whole = market.universe, self.decisions

        def rows(symbol: str | None) -> int:
            return len(universe.time if symbol is None else universe[symbol])

        rules = {
            symbol: CheckedRules({name: _head(one, rows(symbol)) for name, one in own.items()})
            for symbol, own in whole.rules.items()
        }
        tracks = [
            (track, Tracked(one.values[: rows(one.symbol)], one.symbol, one.name))
            for track, one in whole.tracks
        ]
        decisions = Decisions(rules, _head(whole.weights, rows(None)), tracks)
        return Engine().run(self.prepared.clone(), market, decisions=decisions)
