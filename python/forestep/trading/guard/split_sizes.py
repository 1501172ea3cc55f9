"""Finds quantities that were worked out from prices which have their splits taken out.

After a split, such a price is not that of the shares which trade, so `qty=cash / ctx.close` is wrong
by the split's ratio. Where the quantities change when all prices are shown doubled, they are of that kind.
"""

import contextlib

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.data.arrays import sealed
from forestep.trading.data.bars import Bars
from forestep.trading.execution.engine import Engine
from forestep.trading.execution.market import Market
from forestep.trading.instruments.splits import PRICES, split_scale
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy


def _doubled(bars: Bars) -> Bars:
    if not bars.split_in_prices:
        return bars
    prices = [name for name in (*PRICES, "spread") if getattr(bars, name) is not None]
    changes = {name: getattr(bars, name) * 2 for name in prices} | {"volume": bars.volume / 2}
    return bars.replaced({name: sealed(array) for name, array in changes.items()})


def _first_entry_after_a_split(result: Result) -> tuple[str, int] | None:
    """The symbol and the time step of the first fill after a split that adds to a position."""
    universe, fills = result.market.universe, result.records.fills
    adding = fills[np.abs(fills["position"]) > np.abs(fills["position"] - fills["qty"])]
    found = []
    for place, (symbol, bars) in enumerate(universe.items()):
        if bars.split_in_prices:
            steps = adding["step"][adding["symbol"] == place]
            decided = universe.bar_indices(symbol)[steps - 1]
            found += [
                (step, symbol) for step in steps[split_scale(bars)[decided] != 1][:1].tolist()
            ]
    return min(found)[::-1] if found else None


def refuse_sizes_from_prices(blueprint: Strategy, result: Result) -> None:
    """Raise if the run buys or sells, after a split, a quantity that follows from a price."""
    entry = _first_entry_after_a_split(result)
    if entry is None or result.records.totals.sized_by_equity:
        return
    universe, ours = result.market.universe, result.records.fills
    doubled = universe.with_bars({s: _doubled(bars) for s, bars in universe.items()}, universe.time)
    theirs = ours
    with contextlib.suppress(ForestepError):  # Its levels may be fixed prices.
        market = Market(doubled, result.market.settings)
        theirs = Engine().run(blueprint.clone(), market).records.fills
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    same_order = np.logical_and.accumulate(
        (ours["step"] == theirs["step"]) & (ours["symbol"] == theirs["symbol"])
    )
    if not np.any(same_order & np.isclose(ours["qty"], 2 * theirs["qty"], rtol=0.25, atol=0)):
        return
    symbol, step = entry
    raise ForestepError(
        f"{type(blueprint).__name__} works out its quantities from prices, and trades {symbol} on "
        f"{stamp_text(universe.local_time[step])}, after a split. It sees the prices with the split "
        "taken out, while a qty counts the shares of its day, so that quantity is wrong by the "
        "split's ratio. Size the orders by value=, weight= or risk=, or show it the prices as they "
        'traded, with signal_prices="raw" (--signal-prices raw).'
    )
