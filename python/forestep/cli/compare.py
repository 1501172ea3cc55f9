"""`forestep compare`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter

from forestep import registry
from forestep.cli.console import Json, note, print_table, progress_bar
from forestep.cli.shop_input import Online, Seconds, Seed, ShopFlags, Workers, named_files
from forestep.errors import ForestepError, missing_extra, unknown
from forestep.files import check_outputs
from forestep.jobshop import Scheduler
from forestep.jobshop.comparison import compare, standings
from forestep.params import parse_assignments
from forestep.tables import check_table_path, write_table

_MOST_SEEDS = 10_000


def _schedulers(agents: str | None, values: dict[str, str]) -> dict[str, Scheduler]:
    plugins = registry.installed()
    names = (
        [name.strip() for name in agents.split(",") if name.strip()]
        if agents
        else plugins.names("scheduler")
    )
    params: dict[str, dict[str, str]] = {name.replace("-", "_"): {} for name in names}
    for key, value in values.items():
        agent, dot, name = key.rpartition(".")
        if not dot or agent not in params:
            raise ForestepError(
                unknown("agent", agent, names)
                if dot
                else f"Write the parameter as AGENT.{key}={value}."
            )
        params[agent][name] = value
    schedulers = {}
    for name in names:
        extra = None if agents else plugins.find("scheduler", name).extra
        if extra and (install := missing_extra(extra)):
            note(f"Leaving out {name}, which needs: {install}")
        else:
            schedulers[name] = registry.create("scheduler", name, **params[name.replace("-", "_")])
    return schedulers


def command(
    *shops: Path,
    agents: str | None = None,
    params: Annotated[tuple[str, ...], Parameter(name=("--param", "-p"), show_default=False)] = (),
    seconds: Seconds = None,
    online: Online = False,
    seed: Seed = 0,
    seeds: int = 1,
    workers: Workers = None,
    out: Path | None = None,
    json: Json = False,
    flags: ShopFlags = ShopFlags(),
) -> dict[str, Any] | None:
    """Run several schedulers on the same shops, and rank them.

    Parameters
    ----------
    shops
        FJSPLIB files or order tables.
    agents
        The schedulers, separated by commas; by default all that are installed.
    params
        A parameter as AGENT.name=value.
    seeds
        How many runs each scheduler gets on each shop.
    out
        Write a row per run here.
    """
    if not 1 <= seeds <= _MOST_SEEDS:
        raise ForestepError(f"--seeds must be from 1 to {_MOST_SEEDS:,}, not {seeds}.")
    values = parse_assignments(params)
    check_outputs([out], [*shops, flags.changeovers, flags.closed, *named_files("", values)])
    if out:
        check_table_path(out)
    schedulers = _schedulers(agents, values)
    loaded = [flags.load(shop) for shop in shops or [None]]
    with progress_bar("Comparing") as progress:
        runs = compare(
            loaded,
            schedulers,
            seconds=seconds,
            online=online,
            seeds=range(seed, seed + seeds),
            workers=workers,
            progress=progress,
        )
    if out:
        write_table(runs, out)
    ranked = standings(runs)
    if json:
        return {"agents": ranked.to_dicts(), "runs": runs.to_dicts()}
    objectives = " or ".join(
        runs.select(pl.col("objective").unique(maintain_order=True)).to_series()
    )
    print_table(
        ("Scheduler", f"Mean {objectives}", "Over the best", "Best in", "Late orders", "Seconds"),
        [
            (
                agent,
                f"{value:,.1f}",
                "-" if over is None else f"{over:.1%}",
                f"{best} of {len(runs) // len(ranked)}",
                f"{late:.1f}",
                f"{spent:.3f}",
            )
            for agent, value, over, best, late, spent in ranked.iter_rows()
        ],
    )
    return None
