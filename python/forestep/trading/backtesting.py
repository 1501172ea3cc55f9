"""`backtest`, the front door of trading."""

import dataclasses
import threading
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from forestep import registry
from forestep.errors import ForestepError
from forestep.params import parameters
from forestep.time import stamp_text
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Engine, Progress
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.guard.lookahead import check, is_settled_by_proof
from forestep.trading.guard.single_run import decide_once
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.signals import blame_strategy, has_callbacks, overrides

StrategyLike = Strategy | type | str
_BARS_WORTH_A_THREAD = 1_000_000
_OWN_ENGINE = Engine()


def strategy_class(strategy: type | str) -> type[Strategy]:
    """The class behind a plugin's name, `file.py:Class`, or another framework's strategy class."""
    found: type[Strategy] = (
        registry.load("strategy", strategy)
        if isinstance(strategy, str)
        else registry.adapt("strategy", strategy, getattr(strategy, "__name__", repr(strategy)))
    )
    return found


def settings_for(strategy: type, keywords: Mapping[str, Any]) -> Settings:
    """The settings among a call's keywords, where a strategy's parameter is a common slip."""
    for name in keywords:
        if name not in Settings.__dataclass_fields__ and name in parameters(strategy):
            raise ForestepError(
                f"{name} is a parameter of the strategy, not a setting: write "
                f"{strategy.__name__}({name}={keywords[name]!r})."
            )
    return Settings.of(**keywords)


def unseen_market(
    strategy: Strategy, universe: Universe, settings: Settings
) -> tuple[Market, list[str]]:
    """The market, starting by default after the bars that a learned strategy has seen."""
    if not overrides(type(strategy), "seen_until"):
        return Market(universe, settings), []
    with blame_strategy(strategy):
        twin = strategy.clone()
        seen, notes = twin.seen_until(universe), twin.model_notes(universe)
    if seen is None or not (unseen := int(np.searchsorted(universe.time, seen, side="right"))):
        return Market(universe, settings), notes
    last_seen = stamp_text(universe.local_time[unseen - 1])
    if settings.start is not None:
        market = Market(universe, settings)
        warning = f"In sample: this strategy knows the bars up to {last_seen}, or their future."
        return market, notes + [warning] * (market.first_step < unseen)
    if unseen == len(universe.time):
        raise ForestepError(
            f"These bars end at {last_seen}, and this strategy knows them or their future: they "
            "or later ones trained or chose it. Give it bars after those, or set start (--start) "
            "for an in-sample run."
        )
    market = Market(universe, dataclasses.replace(settings, start=universe.local_time[unseen]))
    return market, [
        *notes,
        f"Only bars after {last_seen} are traded: bars up to then trained or chose this strategy.",
    ]


@takes_settings
def backtest(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    *,
    benchmark: Bars | None = None,
    engine: str | None = None,
    guard: bool = True,
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> Result:
    """Run a strategy on one symbol's bars, or on a mapping of symbol to bars with one account.

    `strategy` is an instance, a class, a plugin's name or "file.py:Class". The `settings` are the
    fields of `Settings`: `cash`, `commission`, `start` and so on. `guard` checks the run,
    and raises `LookAheadError` if its past decisions change with other futures. A `benchmark` adds
    alpha, beta and the information ratio to the figures.
    """
    blueprint: Strategy = registry.instance("strategy", strategy).clone()
    engine = engine or blueprint.engine
    runner: Engine = _OWN_ENGINE if engine == "forestep" else registry.create("engine", engine)
    market, notes = unseen_market(
        blueprint, Universe(bars), settings_for(type(blueprint), settings)
    )
    paired = None if benchmark is None else Benchmark(benchmark, market)
    symbols = len(market.universe.symbols)
    if symbols > 1 and symbols * len(market.time) > _BARS_WORTH_A_THREAD:
        # Buy-and-hold needs no Python, so another core runs it beside the strategy.
        threading.Thread(target=getattr, args=(market, "buy_and_hold_statistics")).start()
    once = decide_once(blueprint, market.universe) if guard and engine == "forestep" else None
    own, decisions = once or (blueprint.clone(), None)
    result = runner.run(own, market, progress=progress, guarded=guard, decisions=decisions)
    result.benchmark = paired
    result.notes += notes
    result.engine = engine
    if once and is_settled_by_proof(blueprint, market):
        result.guard = "proven"
    elif guard:
        check(blueprint, result, proven=bool(once))
    if engine == "forestep":
        result.rerun_is_pure = not has_callbacks(type(blueprint))
        known = result.decisions if result.rerun_is_pure else None
        result.rerun = lambda other: runner.run(blueprint.clone(), other, decisions=known)
    return result
