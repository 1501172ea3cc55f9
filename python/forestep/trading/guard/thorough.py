"""`check_lookahead`: the guard's thorough mode."""

from collections.abc import Mapping
from typing import Unpack

from forestep.errors import ForestepError
from forestep.trading.backtesting import StrategyLike, settings_for, unseen_market
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.keywords import SettingKeywords, takes_settings
from forestep.trading.guard.lookahead import check
from forestep.trading.guard.status import Coverage
from forestep.trading.sweeps.recipe import Recipe

_MOST_CUTS = 1_000_000


@takes_settings
def check_lookahead(
    strategy: StrategyLike,
    bars: Bars | Mapping[str, Bars],
    *,
    cuts: int = 200,
    progress: Progress | None = None,
    **settings: Unpack[SettingKeywords],
) -> Coverage:
    """Rerun a strategy with other futures after about `cuts` bars, from the first to the last.

    It raises `LookAheadError` or `UnrepeatableError`, and a `ForestepError` where it cannot
    rerun the strategy at every cut or finds data from outside the bars. Otherwise it says what
    was looked at. The `settings` are those of `backtest`.
    """
    if not isinstance(cuts, int) or not 1 <= cuts <= _MOST_CUTS:
        raise ForestepError(f"cuts must be from 1 to {_MOST_CUTS:,}, not {cuts!r}.")
    recipe = Recipe.of(strategy)
    blueprint = recipe.make({}) if recipe.base is None else recipe.base
    market, _ = unseen_market(blueprint, Universe(bars), settings_for(recipe.kind, settings))
    result = recipe.runner().run(blueprint.clone(), market, guarded=True)
    result.engine = recipe.engine
    coverage = check(blueprint, result, cuts=cuts, progress=progress)
    if coverage.notes:
        raise ForestepError("\n".join(coverage.notes))
    return coverage
