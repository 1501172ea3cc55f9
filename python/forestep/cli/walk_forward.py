"""`forestep walk-forward`."""

import textwrap
from pathlib import Path
from typing import Any

from forestep.cli.bar_input import BarFlags, load_bars
from forestep.cli.broker_input import BrokerFlags
from forestep.cli.console import Json, Report, note, print_table, progress_bar
from forestep.cli.research_input import GuardFlag, Ranges, SearchFlags, load_grid
from forestep.cli.worker_input import WorkerFlags
from forestep.tables import check_table_path, write_table
from forestep.trading import Result, summary, walk_forward
from forestep.trading.research import wording


def command(
    name: str,
    /,
    *bars: Path,
    params: Ranges = (),
    train: str = "0.4",
    test: str = "0.1",
    gap: str = "0",
    anchored: bool = False,
    warmup: int | None = None,
    device: str = "cpu",
    out: Path | None = None,
    export: Path | None = None,
    guard: GuardFlag = True,
    report: Report = None,
    json: Json = False,
    search: SearchFlags = SearchFlags(),
    team: WorkerFlags = WorkerFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Choose or train on past windows, and trade the window after each.

    Parameters
    ----------
    name
        A strategy plugin's name, or file.py:Class. One that learns is trained in each window.
    bars
        Files or folders of bars. Without any, a synthetic sample is used.
    train
        The length of a training window: a number of bars, a fraction of all, or a period such as 2y.
    test
        The length of a test window, such as 250, 0.1 or 6mo.
    gap
        What is left out between the two.
    anchored
        Begin every training window at the first bar.
    warmup
        How many bars before a training window feed its indicators. All, unless this is given.
    device
        Where a learning strategy trains: cpu, a GPU such as cuda:0, or auto.
    out
        Write a row per window to this .csv or .parquet.
    export
        A folder to write the stitched equity, fills, trades, refusals and stats into.
    """
    exported = Result.export_paths(export) if export and export.is_dir() else {}
    strategy, grid = load_grid(name, params, bars, [out, report, *exported.values()])
    if out:
        check_table_path(out)
    prices = load_bars(bars, reading)
    with team.remote() as executor, progress_bar("Walking forward") as progress:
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
            workers=team.workers,
            executor=executor,
            guard=guard,
            progress=progress,
            **vars(search),
            **broker.keywords(),
        )
    if json:
        note(*summary.remarks(walk.result))
    else:
        print_table(*wording.window_rows(walk), left=2)
        print("", walk.result, "", textwrap.fill(wording.walk_verdict(walk), 100), sep="\n")
    if out:
        write_table(walk.windows, out)
        note(f"Wrote {out}")
    if export:
        walk.result.export(export)
        note(f"Wrote the tables to {export}")
    if report:
        from forestep.report.walk_forward import write_report

        write_report(walk, report)
        note(f"Wrote {report}")
    return {
        **walk.stats,
        "overfitting": walk.overfitting.as_dict(),
        "windows": walk.windows.to_dicts(),
    }
