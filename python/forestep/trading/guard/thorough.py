"""`check_lookahead`: the guard's thorough mode."""

from collections.abc import Mapping
from typing import Any

from forestep.errors import ForestepError
from forestep.trading.backtesting import StrategyLike, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.guard.lookahead import Coverage, Guard
from forestep.trading.sweeps.trials import Recipe

_MOST_CUTS = 1_000_000


def check_lookahead(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    *,
    cuts: int = 200,
    progress: Progress | None = None,
    **settings: Any,
) -> Coverage:
    """Rerun a strategy with other futures after about `cuts` bars, from the first to the last.

    It raises `LookAheadError` or `UnrepeatableError`, or else says what was looked at.
    """
    if not isinstance(cuts, int) or not 1 <= cuts <= _MOST_CUTS:
        raise ForestepError(f"cuts must be from 1 to {_MOST_CUTS:,}, not {cuts!r}.")
    recipe = Recipe.of(strategy)
    blueprint = recipe.make({}) if recipe.base is None else recipe.base
    market, _ = unseen_market(blueprint, Universe(bars), settings_for(recipe.kind, settings))
    guard = Guard(blueprint, market, cuts, progress)
    guard.decide(blueprint.clone(), market.universe)
    for unchecked in guard.coverage.notes:
        raise ForestepError(unchecked)
    return guard.coverage
