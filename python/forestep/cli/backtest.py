"""`forestep backtest`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from forestep import registry
from forestep.cli.bar_input import BarFlags, load_bars
from forestep.cli.broker_input import BrokerFlags
from forestep.cli.console import Json, Params, Report, note, progress_bar
from forestep.cli.research_input import GuardFlag
from forestep.files import check_outputs
from forestep.params import parse_assignments
from forestep.trading import Result, backtest, summary


def command(
    name: str,
    /,
    *bars: Path,
    params: Params = (),
    engine: str | None = None,
    guard: GuardFlag = True,
    report: Report = None,
    export: Path | None = None,
    export_format: Literal["csv", "parquet"] = "csv",
    json: Json = False,
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> Mapping[str, float]:
    """Run a strategy on historical bars.

    Parameters
    ----------
    name
        A strategy plugin's name, or file.py:Class.
    bars
        Files or folders of bars. Without any, a synthetic sample is used.
    engine
        Who fills the orders: forestep, or a plugin such as backtrader.
    export
        A folder to write equity, fills, trades, refusals and stats into.
    export_format
        The format of those tables.
    """
    values = parse_assignments(params)
    exported = Result.export_paths(export, export_format) if export and export.is_dir() else {}
    check_outputs([report, *exported.values()], [*bars, *registry.source_files(name, values)])
    strategy = registry.create("strategy", name, **values)
    prices = load_bars(bars, reading)
    with progress_bar("Backtesting") as progress:
        result = backtest(
            strategy, prices, engine=engine, guard=guard, progress=progress, **broker.keywords()
        )
    if json:
        note(*summary.remarks(result))
    else:
        print(result)
    if export:
        result.export(export, export_format)
        note(f"Wrote the tables to {export}")
    if report:
        from forestep.report.backtest import write_report

        write_report(result, report)
        note(f"Wrote {report}")
    return result.stats
