"""The report of a forecast: the next values, the error by step, and the baselines."""

from typing import Any

import numpy as np

from forestep.forecast import Forecast, Model, Series
from forestep.forecast.evaluation import summary
from forestep.forecast.evaluation.summary import amount, share
from forestep.report.common.page import BLUE, GREY, Page, axis, label

_SHOWN_BEFORE = 5
_DIAGNOSTICS = {
    "flat_forecast": ("Flat forecast", "variance_ratio", "variance of changes against the truth's"),
    "flat_error_curve": ("Flat error curve", "growth", "last step's error over the first's"),
    "input_drift": ("Drift of values", "psi", "PSI against training"),
    "error_drift": ("Drift of errors", "psi", "PSI against validation"),
}


def _future_axis(forecast: Forecast, series: Series) -> Any:
    """Local times, or else row numbers."""
    table = forecast.table
    if series.local_time is None:
        return len(series) + table["step"].to_numpy()
    time = table["local_time" if "local_time" in table else "time"]
    zoned = getattr(time.dtype, "time_zone", None)
    return (time.dt.replace_time_zone(None) if zoned else time).to_numpy().astype("datetime64[us]")


def _draw_forecast(page: Page, forecast: Forecast, series: Series) -> None:
    table = forecast.table
    shown = min(len(series), max(_SHOWN_BEFORE * len(table), 100))
    rows = np.arange(len(series) - shown, len(series))
    before = rows + 1 if series.local_time is None else series.local_time[rows]
    joined = np.r_[before[-1:], _future_axis(forecast, series)]

    def line(column: str, **style: Any) -> dict[str, Any]:
        values = np.r_[series.values[-1], table[column].to_numpy()]
        return {"x": joined, "y": values, "mode": "lines", "name": column, **style}

    edge = {"width": 0, "color": BLUE}
    page.chart(
        "Forecast",
        [
            {
                "x": before,
                "y": series.values[rows],
                "mode": "lines",
                "name": label(series.name),
                "line": {"color": GREY},
            },
            line("upper", line=edge, showlegend=False),
            line(
                "lower",
                line=edge,
                fill="tonexty",
                fillcolor="rgba(37, 99, 235, 0.16)",
                name=f"{100 * forecast.level:g}% interval",
            ),
            line("forecast", line={"color": BLUE}),
        ],
        {"hovermode": "x unified", "legend": {"traceorder": "normal"}},
        height=380,
    )


def _draw_errors(page: Page, evaluation: dict[str, Any]) -> None:
    steps = np.arange(1, evaluation["horizon"] + 1)
    page.chart(
        "Error by step",
        [
            {
                "x": steps,
                "y": scores["rmse_by_step"],
                "name": label(name),
                "mode": "lines+markers" if len(steps) <= 24 else "lines",
                "line": {"width": 1.5 if place else 3},
            }
            for place, (name, scores) in enumerate(summary.contenders(evaluation).items())
        ],
        {
            "xaxis": axis("Steps ahead"),
            "yaxis": axis("RMSE", rangemode="tozero"),
            "hovermode": "x unified",
        },
        caption="On the test span of training, with the same windows for every forecaster.",
    )


def _tiles(evaluation: dict[str, Any], forecast: Forecast) -> list[tuple[str, str, str]]:
    test, first = evaluation["test"], forecast.table.row(0, named=True)
    bounds = f"{amount(first['lower'])} to {amount(first['upper'])}"
    tiles = [("Next value", amount(first["forecast"]), bounds)]
    if forecast.decision is not None:
        tiles.append(("Next decision", f"{forecast.decision:g}", evaluation["decisions"]["chosen"]))
    rivals = list(summary.contenders(evaluation).items())[1:]
    best = min(rivals, key=lambda rival: rival[1]["rmse"], default=None)
    beside = f"best baseline: {best[0]}, {amount(best[1]['rmse'])}" if best else ""
    tiles += [
        ("Test RMSE", amount(test["rmse"]), beside),
        ("Test MAE", amount(test["mae"]), f"MAPE {share(test['mape'])}"),
        ("In the 90% interval", share(test["coverage"]), "of test values"),
    ]
    if (unseen := forecast.unseen) and unseen["windows"] != test["windows"]:
        tiles.append(("RMSE on new rows", amount(unseen["rmse"]), f"{unseen['windows']:,} windows"))
    return tiles


def forecast_page(model: Model, series: Series, forecast: Forecast | None = None) -> Page:
    """A model's forecast from the end of a series. It is made here unless it is given."""
    forecast = model.forecast(series) if forecast is None else forecast
    evaluation = model.evaluation
    page = Page(
        f"Forecast of {series.name}",
        f"{model.name}, from {model.layout.window:,} values to the next {model.layout.horizon:,}. "
        + series.describe(),
        summary.cautions(evaluation, forecast.diagnostics),
    )
    page.figures(_tiles(evaluation, forecast))
    _draw_forecast(page, forecast, series)
    _draw_errors(page, evaluation)
    for grid in summary.grids(evaluation):
        page.table(*grid)
    found = forecast.diagnostics
    page.table(
        "Diagnostics",
        ["Check", "Measure", "Value", "Result"],
        [
            [
                title,
                measure,
                amount(found[key][figure], 3),
                "fired" if found[key]["fired"] else "ok",
            ]
            for key, (title, figure, measure) in _DIAGNOSTICS.items()
        ],
        caption="On the rows new to the model." if forecast.unseen else "On the test span.",
        left=2,
    )
    page.table(*summary.values(forecast.table))
    page.text("How the data was read", *series.notes)
    return page
