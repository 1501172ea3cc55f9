"""`forestep forecast`."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.console import Json, Report, note, print_table
from forestep.cli.series_input import SeriesFlags, load_series
from forestep.files import check_outputs
from forestep.forecast import Model, summary
from forestep.tables import check_table_path, write_table


def command(
    series: Path | None = None,
    /,
    *,
    model: Path,
    out: Path | None = None,
    report: Report = None,
    level: float = 0.9,
    held: float | None = None,
    plugin: str | None = None,
    json: Json = False,
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Write the next values of a series with a trained model.

    Parameters
    ----------
    series
        A table that holds the series. Without one, a synthetic sample is used.
    model
        A file written by `forestep train`.
    out
        Write the forecast here, as .csv, .tsv or .parquet.
    level
        The probability that an interval holds the truth.
    held
        For a model that makes decisions: the one now in force.
    plugin
        The model's class as file.py:Class, where it is not installed.
    """
    check_outputs([out, report], [series, model, *registry.source_files(plugin or "", {})])
    if out:
        check_table_path(out)
    trained = Model.load(model, plugin)
    history = load_series(series, reading, trained)
    note(history.describe(), *history.notes)
    forecast = trained.forecast(history, level, held)
    if not json:
        if not out:
            print_table(*summary.values(forecast.table)[1:], left=0)
        if forecast.decision is not None:
            print(f"Decision for the next step: {forecast.decision:g}")
    note(*summary.cautions(trained.evaluation, forecast.diagnostics))
    if out:
        write_table(forecast.table, out)
        note(f"Wrote {out}")
    if report:
        from forestep.report.forecast import write_report

        write_report(trained, history, forecast, report)
        note(f"Wrote {report}")
    return {
        "column": history.name,
        "level": level,
        "forecast": forecast.table.to_dicts(),
        "decision": forecast.decision,
        "unseen": forecast.unseen,
        "diagnostics": forecast.diagnostics,
    }
