"""`forestep backtest`."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.common.parsing import named_plugin
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.errors import ForestepError
from forestep.params import parse_assignments
from forestep.trading import Bars, Result, backtest
from forestep.trading.results import summary


def load_benchmark(text: str, traded: Bars | dict[str, Bars], reading: BarFlags) -> Bars:
    if isinstance(traded, dict) and text in traded:
        return traded[text]
    # Flags that say how one vendor writes its files need not fit another's.
    found = BarFlags(timezone=reading.timezone).read([Path(text)])
    if not isinstance(found, Bars):
        raise ForestepError(f"--benchmark takes one symbol, and {text} has {len(found):,}.")
    return found


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: flags.Params = (),
    benchmark: str | None = None,
    versus: flags.Repeated = (),
    other_path: flags.Switch = False,
    engine: flags.Engine = None,
    guard: flags.Guard = True,
    export: flags.Export = None,
    export_format: flags.ExportFormat = "csv",
    report: flags.Report = None,
    json: flags.Json = False,
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Run a strategy on historical bars.

    Parameters
    ----------
    benchmark
        A file of bars, or one of the symbols, to measure alpha and beta against.
    versus
        Another strategy to compare, as in sma-cross,fast=5,slow=60. Repeat it for more.
    other_path
        Show the other path inside bars in the report, even if on_bar must run again for it.
    """
    if versus and export:
        raise ForestepError("--export writes the tables of one run: leave out --versus.")
    inputs = [name, *params, benchmark, *versus, engine, *reading.inputs(bars), *broker.inputs()]
    outputs.check(inputs, *outputs.exported(export, export_format), report=report)
    strategies = [registry.create("strategy", name, **parse_assignments(params))]
    strategies += [named_plugin("strategy", text) for text in versus]
    prices, settings = reading.load(bars), broker.keywords(reading)
    index = None if benchmark is None else load_benchmark(benchmark, prices, reading)
    settings |= {"benchmark": index, "engine": engine, "guard": guard}
    results: list[Result] = []
    for strategy in strategies:
        with progress_bar("Backtesting") as progress:
            results.append(backtest(strategy, prices, progress=progress, **settings))
    if versus:
        return _compared(results, report, json)
    (result,) = results
    if other_path and result.other_path is not None:
        note(
            f"On the other path inside bars, the final equity is {result.other_path.equity[-1]:,.2f}."
        )
    if json:
        note(*summary.remarks(result))
    else:
        print(result)
    if export:
        result.export(export, export_format)
    outputs.finish(result, report, export)
    return summary.answer(result)


def _compared(results: list[Result], report: Path | None, json: bool) -> dict[str, Any]:
    from forestep.trading.results.comparison import compare

    comparison = compare(results)
    if json:
        note(*comparison.remarks())
    else:
        print(comparison)
    outputs.finish(comparison, report)
    return {"results": comparison.table.to_dicts()}
