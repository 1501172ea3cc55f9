"""`forestep backtest`."""

from collections.abc import Mapping

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.params import parse_assignments
from forestep.trading import backtest
from forestep.trading.results import summary


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: flags.Params = (),
    engine: flags.Engine = None,
    guard: flags.Guard = True,
    export: flags.Export = None,
    export_format: flags.ExportFormat = "csv",
    report: flags.Report = None,
    json: flags.Json = False,
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> Mapping[str, float]:
    """Run a strategy on historical bars."""
    inputs = [name, *params, engine, *reading.inputs(bars), *broker.inputs()]
    outputs.check(inputs, *outputs.exported(export, export_format), report=report)
    strategy = registry.create("strategy", name, **parse_assignments(params))
    prices = reading.load(bars)
    with progress_bar("Backtesting") as progress:
        result = backtest(
            strategy,
            prices,
            engine=engine,
            guard=guard,
            progress=progress,
            **broker.keywords(reading),
        )
    if json:
        note(*summary.remarks(result))
    else:
        print(result)
    if export:
        result.export(export, export_format)
    outputs.finish(result, report, export)
    return result.stats
