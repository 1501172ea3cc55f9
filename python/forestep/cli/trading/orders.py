"""`forestep orders`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.params import parse_assignments
from forestep.tables import write_table
from forestep.time import stamp_text
from forestep.trading import backtest
from forestep.trading.paper.orders import Sizes, orders_for, read_positions
from forestep.trading.results import summary


@Parameter(name="*", group=flags.ACCOUNT)
@dataclass(frozen=True, kw_only=True)
class BacktestFlags(BrokerFlags):
    """Here --cash is the real account's."""

    cash: Annotated[float, Parameter(name="--starting-cash")] = BrokerFlags.cash
    """Starting cash of the backtest that the orders follow."""


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: flags.Params = (),
    positions: Path | None = None,
    cash: float | None = None,
    sizes: Sizes = "auto",
    min_trade: float = 0.0,
    out: Path | None = None,
    guard: flags.Guard = True,
    json: flags.Json = False,
    broker: BacktestFlags = BacktestFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """List the orders that a strategy would send after its last bar.

    Parameters
    ----------
    positions
        A table of what you really hold, with symbol and qty. Shorts are negative.
    cash
        The cash that you really hold beside them. Given alone, it is an account with no position.
    sizes
        Scale quantities to your equity, or keep them the same. By default they are scaled if the
        strategy sizes by weight or risk.
    min_trade
        Leave drift alone that is worth less than this much money.
    out
        Write the orders to this .csv, .tsv or .parquet file.
    """
    outputs.check([name, *params, positions, *reading.inputs(bars), *broker.inputs()], table=out)
    strategy = registry.create("strategy", name, **parse_assignments(params))
    held = None if positions is None else read_positions(positions)
    prices = reading.load(bars)
    with progress_bar("Backtesting") as progress:
        result = backtest(
            strategy, prices, guard=guard, progress=progress, **broker.keywords(reading)
        )
    found = orders_for(result, held, cash, sizes=sizes, min_trade=min_trade)
    found = dataclasses.replace(found, notes=[*found.notes, *result.notes])
    if json:
        note(*found.notes)
    else:
        print(summary.title(result), found, sep="\n")
    if out:
        write_table(found.orders, out)
    outputs.finish(found, None, out)
    return {
        "time": stamp_text(found.time),
        "stale": found.stale,
        "guard": result.guard,
        "scale": found.scale,
        "orders": found.orders.to_dicts(),
        "drift": found.drift.to_dicts(),
        "notes": found.notes,
    }
