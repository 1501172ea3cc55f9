"""`forestep sweep`."""

import textwrap
from pathlib import Path
from typing import Any

from forestep.cli.bar_input import BarFlags, load_bars
from forestep.cli.broker_input import BrokerFlags
from forestep.cli.console import Json, Report, note, print_table, progress_bar
from forestep.cli.research_input import GuardFlag, Ranges, SearchFlags, load_grid
from forestep.cli.worker_input import WorkerFlags
from forestep.errors import ForestepError
from forestep.tables import check_table_path, write_table
from forestep.trading import summary, sweep
from forestep.trading.research import wording


def command(
    name: str,
    /,
    *bars: Path,
    params: Ranges = (),
    out: Path | None = None,
    store: Path | None = None,
    top: int = 10,
    engine: str | None = None,
    guard: GuardFlag = True,
    report: Report = None,
    json: Json = False,
    search: SearchFlags = SearchFlags(),
    team: WorkerFlags = WorkerFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Backtest many parameter sets, and measure how much the best one is overfitted.

    Parameters
    ----------
    name
        A strategy plugin's name, or file.py:Class.
    bars
        Files or folders of bars. Without any, a synthetic sample is used.
    out
        Write a row per trial to this .csv or .parquet. If the sweep is killed, the same command
        resumes it.
    store
        Keep the trials in this file. Later sweeps skip those that it holds, and count them as tried.
    top
        How many of the best trials to print.
    engine
        Who fills the orders: forestep, or a plugin such as backtrader.
    """
    journal = Path(f"{out}.sweep") if out and not store else None
    strategy, grid = load_grid(name, params, bars, [out, store, journal, report])
    if out:
        check_table_path(out)
    prices = load_bars(bars, reading)
    with team.remote() as executor, progress_bar("Sweeping") as progress:
        table = sweep(
            strategy,
            prices,
            grid,
            store=store or journal,
            workers=team.workers,
            executor=executor,
            engine=engine,
            guard=guard,
            progress=progress,
            **vars(search),
            **broker.keywords(),
        )
    study = table.study
    if out:
        write_table(table, out)
        note(f"Wrote {out}")
    if report and study.winner is not None:
        from forestep.report.sweep import write_report

        write_report(table, report)
        note(f"Wrote {report}")
    if journal:
        journal.unlink(missing_ok=True)
    remarks = wording.sweep_remarks(study)
    if not study.tally.ran.any():
        raise ForestepError("\n".join(remarks))
    answer = {"trials": len(table), "failed": len(study.tally.errors)}
    if study.winner is None:
        note(*remarks, *["There is nothing to report."] * bool(report))
        return answer | {"best": None, "stats": None, "overfitting": None, "rows": table.to_dicts()}
    if not json:
        print(wording.sweep_title(study), summary.scope(table.result), "", sep="\n")
        print_table(*wording.best_trials(study, max(top, 1)), left=0)
        print("", textwrap.fill(table.overfitting.verdict, 100), "", *remarks, sep="\n")
        return answer
    note(*remarks)
    return answer | {
        "best": table.best,
        "stats": table.result.stats,
        "overfitting": table.overfitting.as_dict(),
        "rows": table.to_dicts(),
    }
