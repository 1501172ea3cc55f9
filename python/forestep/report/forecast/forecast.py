"""The report of a forecast: the next values in their bands, and how the candidates did."""

from dataclasses import replace
from typing import Any

import numpy as np

from forestep.forecast import Forecast, Model, Series
from forestep.forecast.data.future import future_stamps
from forestep.forecast.data.histories import OUTLIER, SHIFT
from forestep.forecast.decisions.summary import policy_name
from forestep.forecast.evaluation import summary
from forestep.forecast.evaluation.summary import amount, share
from forestep.notes import Kind, as_note
from forestep.report.common.page import BLUE, GREY, ORANGE, RED, Page, View, axis, first_of, label

_SHOWN_BEFORE, _MOST_DRAWN, _MOST_LISTED, _MOST_CURVES = 5, 30, 1_000, 6
_DIAGNOSTICS = {
    "flat_forecast": ("Flat forecast", "variance_ratio", "variance of changes against the truth's"),
    "flat_error_curve": ("Flat error curve", "growth", "last step's error over the first's"),
    "input_drift": ("Drift of values", "psi", "PSI of the new rows against training"),
    "error_drift": ("Drift of errors", "psi", "PSI of the new rows against training"),
}


def _jumps(forecast: Forecast, place: int, rows: np.ndarray, before: Any) -> list[dict[str, Any]]:
    stack = forecast.outlook.histories._stack
    kinds, values = (
        stack.jump_kinds[stack.starts[place] + rows],
        forecast.panel.series[place].values[rows],
    )
    marks = ((OUTLIER, "outlier", RED, "x"), (SHIFT, "level shift", ORANGE, "diamond"))
    return [
        {
            "x": before[at],
            "y": values[at],
            "mode": "markers",
            "name": name,
            "marker": {"color": colour, "symbol": symbol, "size": 9},
        }
        for kind, name, colour, symbol in marks
        if (at := kinds == kind).any()
    ]


def _view(forecast: Forecast, place: int, name: str) -> View:
    series, outlook = forecast.panel.series[place], forecast.outlook[place : place + 1]
    horizon, schema = outlook.forecast.shape[1], outlook.histories.schema
    shown = min(len(series), max(_SHOWN_BEFORE * horizon, 3 * schema.season, 60))
    rows, future = np.arange(len(series) - shown, len(series)), future_stamps(series, horizon)
    before = rows + 1 if series.local_time is None else series.local_time[rows]
    ahead = future[1] if future else len(series) + np.arange(1, horizon + 1)

    def line(values: Any, **style: Any) -> dict[str, Any]:
        return {
            "x": np.r_[before[-1:], ahead],
            "y": np.r_[series.values[-1], values],
            "mode": "lines",
            **style,
        }

    known = np.where(series.observed[rows], series.values[rows], np.nan)
    traces = [
        {
            "x": before,
            "y": known,
            "mode": "lines",
            "name": label(series.name),
            "line": {"color": GREY},
        }
    ]
    edge = {"width": 0, "color": BLUE}
    for level in dict.fromkeys((forecast.level, min(forecast.level, 0.5))):
        lower, upper = outlook.quantiles([(1 - level) / 2, (1 + level) / 2])[0].T
        band = f"{100 * level:g}% interval"
        traces += [
            line(upper, line=edge, name=band, showlegend=False),
            line(
                lower,
                line=edge,
                name=band,
                fill="tonexty",
                fillcolor=f"rgba(37, 99, 235, {0.14 if level > 0.5 else 0.22})",
            ),
        ]
    traces.append(line(outlook.forecast[0], name="forecast", line={"color": BLUE}))
    if "weights" in forecast.evaluation:
        traces += _jumps(forecast, place, rows, before)
    return View(
        name, traces, {"hovermode": "x unified", "legend": {"traceorder": "normal"}}, height=380
    )


def _draw_forecasts(page: Page, forecast: Forecast) -> None:
    ids = forecast.panel.ids
    if len(ids) == 1:
        page.views("Forecast", [_view(forecast, 0, "Forecast")])
        return
    ranks = {row[0]: rank for rank, row in enumerate(summary.worst_first(forecast.evaluation))}
    places = sorted(range(len(ids)), key=lambda place: ranks.get(ids[place], len(ranks)))[
        :_MOST_DRAWN
    ]
    caption = f"The series with the largest errors come first. {first_of(len(places), len(ids))}"
    page.views(
        "Forecast",
        [_view(forecast, place, str(ids[place]))._replace(caption=caption) for place in places],
    )


def _draw_errors(page: Page, evaluation: dict[str, Any]) -> None:
    steps, score = (
        np.arange(1, evaluation["horizon"] + 1),
        "mase" if evaluation.get("series", 1) > 1 else "rmse",
    )
    rivals = list(summary.contenders(evaluation).items())
    shown = dict(rivals[: _MOST_CURVES - 1] + [one for one in rivals if one[0] == "seasonal-naive"])
    traces = [
        {
            "x": steps,
            "y": np.array(scores[f"{score}_by_step"], float),
            "name": label(name),
            "mode": "lines+markers" if len(steps) <= 24 else "lines",
            "line": {"width": 1.5 if place else 3},
        }
        for place, (name, scores) in enumerate(shown.items())
    ]
    layout = {
        "xaxis": axis("Steps ahead"),
        "yaxis": axis(score.upper(), rangemode="tozero"),
        "hovermode": "x unified",
    }
    page.chart(
        "Error by step",
        traces,
        layout,
        caption="On rows that were held back, from the same origins for every forecaster.",
    )


def _tiles(forecast: Forecast) -> list[tuple[str, str, str]]:
    evaluation, tiles = forecast.evaluation, []
    test = evaluation["test"]
    if len(forecast.panel) == 1:
        for name, frame in (
            ("Next value", forecast.frame),
            ("Sum over the horizon", forecast.totals_frame),
        ):
            row = frame.row(0, named=True)
            tiles.append(
                (name, amount(row["forecast"]), f"{amount(row['lower'])} to {amount(row['upper'])}")
            )
    else:
        tiles.append(
            ("Series", f"{len(forecast.panel):,}", f"{evaluation['horizon']:,} steps each")
        )
    if forecast.decision is not None:
        tiles.append(
            (
                "Next decision",
                f"{forecast.decision:g}",
                policy_name(evaluation["decisions"]["chosen"]),
            )
        )
    naive = evaluation["baselines"].get("seasonal-naive", {})
    for score in ("mase", "rmse"):
        if score in test:
            beside = f"seasonal naive: {amount(naive[score])}" if naive else ""
            tiles.append((f"Test {score.upper()}", amount(test[score]), beside))
    tiles.append(("In the 90% interval", share(test["coverage"]), "of test values"))
    if unseen := forecast.unseen:
        tiles.append(("RMSE on new rows", amount(unseen["rmse"]), f"{unseen['windows']:,} origins"))
    return tiles


def _table(page: Page, grid: summary.Grid) -> None:
    page.table(grid.title, grid.header, grid.rows, caption=grid.caption)


def forecast_page(forecast: Forecast) -> Page:
    """The next values of each series, and how the model did on rows that it had not seen."""
    evaluation, panel, found = forecast.evaluation, forecast.panel, forecast.diagnostics
    synthetic = [note for note in panel.notes if as_note(note).kind is Kind.SYNTHETIC]
    page = Page(
        f"Forecast of {panel.name}",
        f"The next {evaluation['horizon']:,} steps by {evaluation['forecaster']}. {panel.describe()}",
        [*synthetic, *summary.cautions(evaluation, found)],
    )
    page.figures(_tiles(forecast))
    _draw_forecasts(page, forecast)
    page.text("How it was made", *summary.verdict(evaluation), *forecast.notes)
    for grid in summary.grids(evaluation, most_series=_MOST_LISTED):
        _table(page, grid)
    _draw_errors(page, evaluation)
    checks = [
        [title, measure, amount(found[key][figure], 3), "fired" if found[key]["fired"] else "ok"]
        for key, (title, figure, measure) in _DIAGNOSTICS.items()
        if figure in found.get(key, ()) and (forecast.unseen or figure != "psi")
    ]
    if checks:
        caption = "On the rows new to the model." if forecast.unseen else "On the test span."
        page.table(
            "Diagnostics", ["Check", "Measure", "Value", "Result"], checks, caption=caption, left=2
        )
    if 1 < len(panel) <= _MOST_LISTED:
        _table(page, summary.totals(forecast.totals_frame))
    table = forecast.frame
    _table(
        page, summary.values(table.head(_MOST_LISTED), caption=first_of(_MOST_LISTED, len(table)))
    )
    notes = dict.fromkeys([*panel.notes, *evaluation["notes"]])
    page.text("How the data was read", *(note for note in notes if note not in synthetic))
    return page


def model_page(model: Model, series: Any, forecast: Forecast | None = None) -> Page:
    """A model's forecast from the end of each series. It is made here unless it is given.

    Where the table stops with its known columns, the forecast is that of its last horizon.
    """
    if forecast is None:
        panel, horizon = model.stack(series).panel, model.schema.horizon
        if not all(_reaches(one, horizon) for one in panel):
            note = "The table has no rows for the steps to come, so its last horizon is shown."
            series = replace(panel.without_last(horizon), notes=(*panel.notes, note))
        forecast = model.forecast(series)
    return forecast_page(forecast)


def _reaches(series: Series, horizon: int) -> bool:
    return all(len(column) >= len(series) + horizon for column in series.known.values())
