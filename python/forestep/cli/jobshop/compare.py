"""`forestep compare`."""

from pathlib import Path
from typing import Any

import polars as pl

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table, progress_bar
from forestep.cli.jobshop.shop_flags import ShopFlags
from forestep.errors import ForestepError, missing_extra, require_within, unknown
from forestep.jobshop import Scheduler
from forestep.jobshop.solve.comparison import compare, standings
from forestep.params import parse_assignments
from forestep.tables import write_table

_MOST_SEEDS = 10_000


def _schedulers(agents: str | None, values: dict[str, str]) -> dict[str, Scheduler]:
    plugins = registry.installed()
    names = flags.listed(agents) if agents else plugins.names("scheduler")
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


def _print(runs: pl.DataFrame, ranked: pl.DataFrame) -> None:
    objective = runs["objective"][0]
    print_table(
        ("Scheduler", f"Mean {objective}", "Over the best", "Best in", "Late orders", "Seconds"),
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


def command(
    *shops: Path,
    agents: str | None = None,
    params: flags.Assignments = (),
    seconds: flags.Seconds = None,
    online: flags.Online = False,
    seed: flags.Seed = 0,
    seeds: flags.Seeds = 1,
    workers: flags.Workers = None,
    out: Path | None = None,
    json: flags.Json = False,
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Run several schedulers on the same shops, and rank them.

    Parameters
    ----------
    shops
        The shops, each as for `schedule`. Without any, a synthetic sample is used.
    agents
        The schedulers, separated by commas; by default all that are installed.
    params
        A parameter as AGENT.name=value.
    out
        Write a row per run to this .csv, .tsv or .parquet file.
    """
    require_within(1, _MOST_SEEDS, seeds=seeds)
    outputs.check([agents, *params, *reading.inputs(*shops)], table=out)
    schedulers = _schedulers(agents, parse_assignments(params))
    loaded = [reading.load(shop) for shop in shops or [None]]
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
    for agent in runs.filter(pl.col("by_rule") > 0)["agent"].unique(maintain_order=True):
        note(f"{agent} ran out of time, so a priority rule finished some of its plans.")
    ranked = standings(runs)
    if not json:
        _print(runs, ranked)
    outputs.finish(runs, None, out)
    return {"agents": ranked.to_dicts(), "runs": runs.to_dicts()}
