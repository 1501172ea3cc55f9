"""The report of several results side by side."""

import numpy as np

from forestep.report.common.page import Page
from forestep.report.trading import equity
from forestep.trading.analysis.curves import drawdown
from forestep.trading.results.comparison import Comparison


def _add_curves(page: Page, comparison: Comparison) -> None:
    traces = []
    for place, (name, time, growth, colour) in enumerate(comparison.curves()):
        group = {"legendgroup": str(place)}
        traces += [
            equity.line(time, 100 * growth / growth[0], name, colour, **group),
            equity.line(
                time, drawdown(growth), name, colour, **group, yaxis="y2", showlegend=False
            ),
        ]
    positive = all(one.equity.min() > 0 for one in comparison.results.values())
    layout = equity.curves_layout(with_log_scale=positive)
    page.chart("Growth of 100, and drawdown", traces, layout, height=460)


def _add_years(page: Page, comparison: Comparison) -> None:
    columns = [
        dict(zip(*equity.period_returns(curve.time, curve.growth, "Y"), strict=True))
        for curve in comparison.curves()
    ]
    years = sorted({year for column in columns for year in column})[-equity.MOST_YEARS :]
    rows = [
        [year, *(_text(column.get(year, np.nan), "z.1%") for column in columns)] for year in years
    ]
    page.table("Return by year", ["Year", *comparison.results], rows)


def _text(value: float, style: str) -> str:
    return f"{value:{style}}" if np.isfinite(value) else ""


def comparison_page(comparison: Comparison) -> Page:
    names = list(comparison.results)
    title = ", ".join(names) if len(names) <= 3 else f"{len(names):,} results"
    page = Page(f"Comparison of {title}", comparison.scope(), comparison.remarks())
    _add_curves(page, comparison)
    header, *rows = comparison.figure_rows()
    page.table("Figures", header, rows)
    _add_years(page, comparison)
    rows = [
        [name, *(_text(value, "z.2f") for value in row)]
        for name, row in zip(names, comparison.correlations(), strict=True)
    ]
    caption = "Of the returns per step, on the steps that both have."
    page.table("Correlation", ["", *names], rows, caption=caption)
    return page
