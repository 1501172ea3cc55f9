"""`forestep forecast`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table
from forestep.cli.forecast.series_flags import SeriesFlags
from forestep.forecast import Model
from forestep.forecast.evaluation import summary
from forestep.tables import write_table


def command(
    series: flags.SeriesFile = None,
    /,
    *,
    model: Path,
    out: Path | None = None,
    report: flags.Report = None,
    level: float = 0.9,
    held: float | None = None,
    plugin: str | None = None,
    json: flags.Json = False,
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Give the next values of a series with a trained model.

    Parameters
    ----------
    model
        A file written by `forestep train`.
    out
        Write the forecast to this .csv, .tsv or .parquet file.
    level
        The probability that an interval holds the truth.
    held
        For a model that makes decisions: the one now in force.
    plugin
        The model's class as file.py:Class, where it is not installed.
    """
    outputs.check([series, model, plugin], table=out, report=report)
    trained = Model.load(model, plugin)
    history = reading.load(series, trained)
    forecast = trained.forecast(history, level, held)
    if not json:
        if not out:
            print_table(*summary.values(forecast.table)[1:], left=0)
        if forecast.decision is not None:
            print(f"Decision for the next step: {forecast.decision:g}")
    note(*summary.cautions(trained.evaluation, forecast.diagnostics))
    if out:
        write_table(forecast.table, out)
    outputs.finish(trained, report, out, series=history, forecast=forecast)
    return {
        "column": history.name,
        "level": level,
        "forecast": forecast.table.to_dicts(),
        "decision": forecast.decision,
        "unseen": forecast.unseen,
        "diagnostics": forecast.diagnostics,
    }
