"""`forestep sweep`."""

import contextlib
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table, progress_bar
from forestep.cli.trading.backtest import load_benchmark
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.cli.trading.search_flags import Ranges, SearchFlags, load_grid
from forestep.errors import ForestepError
from forestep.tables import write_table
from forestep.trading import LookAheadError, sweep
from forestep.trading.results import summary
from forestep.trading.sweeps import summary as sweep_summary
from forestep.workers import cluster as on_cluster


@contextlib.contextmanager
def _dropped_at_a_leak(journal: Path | None) -> Iterator[None]:
    """The code will have to change, so its trials could never be resumed."""
    try:
        yield
    except LookAheadError:
        if journal:
            journal.unlink(missing_ok=True)
        raise


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: Ranges = (),
    out: Path | None = None,
    store: Path | None = None,
    top: int = 10,
    engine: flags.Engine = None,
    benchmark: str | None = None,
    guard: flags.Guard = True,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    report: flags.Report = None,
    json: flags.Json = False,
    search: SearchFlags = SearchFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any] | None:
    """Backtest many parameter sets, and see if the best one is overfitted.

    Parameters
    ----------
    benchmark
        A file of bars, or one of the symbols, to measure alpha and beta against.
    out
        Write a row per trial to this .csv, .tsv or .parquet file. If the sweep is killed, the same
        command resumes it.
    store
        Keep the trials in this file. Later sweeps skip those that it holds, and count them as tried.
    top
        How many of the best trials to print.
    """
    journal = Path(f"{out}.sweep") if out and not store else None
    inputs = [name, *params, benchmark, engine, *reading.inputs(bars), *broker.inputs()]
    outputs.check(inputs, store, journal, table=out, report=report)
    strategy, grid = load_grid(name, params)
    prices = reading.load(bars)
    with (
        _dropped_at_a_leak(journal),
        on_cluster(cluster) as executor,
        progress_bar("Sweeping") as progress,
    ):
        table = sweep(
            strategy,
            prices,
            grid,
            store=store or journal,
            workers=workers,
            executor=executor,
            engine=engine,
            benchmark=None if benchmark is None else load_benchmark(benchmark, prices, reading),
            guard=guard,
            progress=progress,
            **vars(search),
            **broker.keywords(reading),
        )
    study = table.study
    if out:
        write_table(table, out)
    if journal:
        journal.unlink(missing_ok=True)
    remarks = sweep_summary.sweep_remarks(study)
    if not study.tally.ran.any():
        raise ForestepError("\n".join(remarks))
    if not params:
        remarks.append("Only the defaults were tried. Give ranges, as in -p NAME=5:50:5.")
    won = study.winner is not None
    if won and not json:
        print(sweep_summary.sweep_title(study), summary.scope(table.result), "", sep="\n")
        print_table(*sweep_summary.best_trials(study, max(top, 1)), left=0)
        print("", textwrap.fill(table.overfitting.verdict, 100), "", *remarks, sep="\n")
    else:
        note(*remarks, *["There is nothing to report."] * bool(report and not won))
    outputs.finish(table, report if won else None, out)
    if not json:
        return None
    return {
        "trials": len(table),
        "failed": len(study.tally.errors),
        "guard": table.guard,
        "best": table.best if won else None,
        "stats": table.result.stats if won else None,
        "overfitting": table.overfitting.as_dict() if won else None,
        "rows": table.to_dicts(),
    }
