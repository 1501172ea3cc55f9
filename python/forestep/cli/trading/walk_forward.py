"""`forestep walk-forward`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table, progress_bar
from forestep.cli.trading.backtest import load_benchmark
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.cli.trading.search_flags import Ranges, SearchFlags, load_grid
from forestep.errors import ForestepError
from forestep.tables import write_table
from forestep.trading import walk_forward
from forestep.trading.results import summary
from forestep.trading.sweeps import summary as sweep_summary
from forestep.workers import cluster as on_cluster


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: Ranges = (),
    train: str = "0.4",
    test: str = "0.1",
    gap: str = "0",
    anchored: flags.Switch = False,
    warmup: int | None = None,
    device: flags.Device = "cpu",
    benchmark: str | None = None,
    guard: flags.Guard = True,
    out: Path | None = None,
    export: flags.Export = None,
    export_format: flags.ExportFormat = "csv",
    engine: Annotated[flags.Engine, Parameter(show=False)] = None,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    report: flags.Report = None,
    json: flags.Json = False,
    search: SearchFlags = SearchFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Choose or train on past windows, and trade the window after each.

    A strategy that learns is trained anew in each window.

    Parameters
    ----------
    train
        The length of a training window: a number of bars, a fraction of all, or a period such as 2y.
    test
        The length of a test window, such as 250, 0.1 or 6mo.
    gap
        What is left out between the two. For a strategy that learns, make it as long as its labels
        look ahead.
    anchored
        Begin every training window at the first bar.
    warmup
        How many bars before a training window feed its indicators. All, unless this is given.
    benchmark
        A file of bars, or one of the symbols, to measure alpha and beta against.
    out
        Write a row per window to this .csv, .tsv or .parquet file.
    """
    if engine not in (None, "forestep"):
        raise ForestepError(
            "A walk-forward test hands one account from strategy to strategy, which only "
            "forestep's own engine can do. Replay a window with backtest --engine --start --end."
        )
    inputs = [name, *params, benchmark, *reading.inputs(bars), *broker.inputs()]
    outputs.check(inputs, *outputs.exported(export, export_format), table=out, report=report)
    strategy, grid = load_grid(name, params)
    prices = reading.load(bars)
    with on_cluster(cluster) as executor, progress_bar("Walking forward") as progress:
        walk = walk_forward(
            strategy,
            prices,
            grid,
            train=train,
            test=test,
            gap=gap,
            anchored=anchored,
            warmup=warmup,
            device=device,
            workers=workers,
            executor=executor,
            benchmark=None if benchmark is None else load_benchmark(benchmark, prices, reading),
            guard=guard,
            progress=progress,
            **vars(search),
            **broker.keywords(reading),
        )
    if json:
        note(*summary.remarks(walk.result))
    else:
        print_table(*sweep_summary.window_rows(walk), left=2)
        print("", walk.result, "", textwrap.fill(sweep_summary.walk_verdict(walk), 100), sep="\n")
    if out:
        write_table(walk.windows, out)
    if export:
        walk.result.export(export, export_format)
    outputs.finish(walk, report, out, export)
    return {
        **walk.stats,
        "guard": walk.guard,
        "overfitting": walk.overfitting.as_dict(),
        "windows": walk.windows.to_dicts(),
    }
