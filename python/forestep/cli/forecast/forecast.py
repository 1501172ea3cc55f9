"""`forestep forecast`."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, progress_bar
from forestep.cli.forecast.decision_flags import StateFlags
from forestep.cli.forecast.grids import print_grids
from forestep.cli.forecast.series_flags import SeriesFlags, numbers
from forestep.errors import ForestepError
from forestep.forecast import Forecast, Model, train
from forestep.forecast.data.future import require_future
from forestep.forecast.evaluation import summary
from forestep.forecast.evaluation.outlook import checked_quantiles
from forestep.params import parse_assignments
from forestep.tables import check_table_path, write_table

_MOST_PRINTED, _MOST_LISTED = 200, 20


def _print(forecast: Forecast, chosen_now: bool, with_values: bool) -> None:
    table, count = forecast.frame, len(forecast.panel)
    grids = list(summary.grids(forecast.evaluation)) if chosen_now else []
    if with_values:
        grids.append(summary.values(table.head(_MOST_PRINTED), "Forecast"))
    if count <= _MOST_LISTED and (len(table) > count or forecast.decisions):
        grids.append(summary.totals(forecast.totals_frame))
    print_grids(grids)
    if chosen_now:
        print("", *summary.verdict(forecast.evaluation), sep="\n")
    if forecast.unseen:
        print(f"\n{summary.since_training(forecast.evaluation, forecast.unseen)}")
    if forecast.decision is not None:
        print(f"Decision for the next step: {forecast.decision:g}")
    if with_values and len(table) > _MOST_PRINTED:
        note(f"These are {_MOST_PRINTED} of {len(table):,} rows. --out FILE writes them all.")


def command(
    series: flags.SeriesFile = None,
    /,
    *,
    horizon: int | None = None,
    model: Path | None = None,
    out: Path | None = None,
    totals: Path | None = None,
    report: flags.Report = None,
    level: float = 0.9,
    quantiles: str | None = None,
    forecaster: str | None = None,
    params: flags.Params = (),
    season: str | None = None,
    seconds: float | None = None,
    seed: flags.Seed = 0,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    plugin: str | None = None,
    json: flags.Json = False,
    today: StateFlags = StateFlags(),
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Forecast every series of a table. Without a model, one is chosen and fitted first.

    Parameters
    ----------
    horizon
        How many steps to forecast: 12, or fewer on a short series. A model keeps its own.
    model
        A file written by `forestep train`.
    out
        Write the forecast to this .csv, .tsv or .parquet file.
    totals
        Write each series' sum over the horizon, with its own quantiles, to this file.
    level
        The probability that an interval holds the truth.
    quantiles
        Further columns, such as 0.1,0.9.
    forecaster
        The forecaster to fit, if not auto.
    season
        The seasons' lengths in steps, such as 12 or 24,168. By default they are found.
    seconds
        The time limit in seconds: for planning, or for trying forecasters.
    plugin
        The model's class as file.py:Class, where it is not installed.
    """
    inputs = [series, model, plugin, forecaster, *params, *today.inputs()]
    outputs.check(inputs, totals, table=out, report=report)
    if totals:
        check_table_path(totals)
    wanted = checked_quantiles(level, numbers(quantiles, "--quantiles", float))
    if model:
        fitting = {
            "forecaster": forecaster,
            "param": params,
            "season": season,
            "seconds": seconds,
            "cluster": cluster,
        }
        if given := [name for name, value in fitting.items() if value not in (None, ())]:
            raise ForestepError(
                f"--{given[0]} is for fitting a model, and --model names a fitted one."
            )
        trained = Model.load(model, plugin, problem=today.problem)
        if horizon not in (None, trained.schema.horizon):
            raise ForestepError(
                f"The model forecasts {trained.schema.horizon} steps. For {horizon}, train it again."
            )
        panel = reading.load(series, trained)
    else:
        if plugin or today.problem or today.held is not None or today.state:
            raise ForestepError(
                "--plugin and the flags for decisions need a --model. To decide, first save one "
                "with `forestep train auto FILE --problem NAME --out MODEL`."
            )
        learner = registry.create("forecaster", forecaster or "auto", **parse_assignments(params))
        panel = reading.load(series, None)
        for one in panel:
            require_future(one, horizon or 1)
        with progress_bar("Trying forecasters") as progress:
            trained = train(
                learner,
                panel,
                horizon=horizon,
                season=numbers(season, "--season", int) or None,
                seconds=seconds,
                seed=seed,
                workers=workers,
                cluster=cluster,
                progress=progress,
            )
        note(*(line for line in trained.evaluation["notes"] if line not in panel.notes))
    forecast = trained.forecast(panel, level, today.held, quantiles=wanted, state=today.given())
    if not json:
        _print(forecast, not model, not (out or totals))
    note(*forecast.notes, *summary.cautions(trained.evaluation, forecast.diagnostics))
    if trained.decisions and not forecast.decisions:
        note(
            f"For today's decision, give --state with: {', '.join(trained.decisions.state_names())}."
        )
    if len(forecast.decisions) > _MOST_LISTED and not (totals or json):
        note("There are too many decisions to list. --totals FILE writes one for each series.")
    sums = forecast.totals_frame if totals or json else None
    if out:
        write_table(forecast.frame, out)
    if totals:
        write_table(forecast.totals_frame, totals)
    outputs.finish(forecast, report, out, totals)
    if sums is None or not json:
        return {}
    return {
        "column": panel.name,
        "level": level,
        "forecast": forecast.frame.to_dicts(),
        "totals": sums.to_dicts(),
        "decision": forecast.decision,
        "unseen": forecast.unseen,
        "diagnostics": forecast.diagnostics,
        "evaluation": trained.evaluation,
    }
