"""A backtest's account over time: equity, drawdown and monthly returns."""

import calendar
from typing import Any

import numpy as np

from forestep.report.common.page import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Page,
    View,
    extremes,
    label,
)
from forestep.time import stamp_texts
from forestep.trading import Market, Result
from forestep.trading.analysis.curves import drawdown
from forestep.trading.data.bars import Floats, Times
from forestep.trading.results import summary

_POINTS, MOST_YEARS = 2_000, 100


def local_time(market: Market) -> Times:
    """The steps traded, on the data's own clock."""
    return market.universe.local_time[market.first_step :]


def points(time: Times, values: Floats) -> dict[str, Any]:
    """The x and y of a curve, thinned where it is long."""
    kept = extremes(values, _POINTS)
    return {"x": stamp_texts(time[kept]), "y": values[kept]}


def line(time: Times, values: Floats, name: str, colour: str, **options: Any) -> dict[str, Any]:
    """The trace of a curve through time."""
    style = {"color": colour, "width": 1.1 if colour in (GREY, PURPLE) else 1.6}
    return {**points(time, values), "name": label(name), "mode": "lines", "line": style, **options}


def _band_caption(result: Result) -> str:
    count, other = result.records.totals.ambiguous_bars, result.known_other_path()
    if other is None and count and result.rerun:
        return (
            f"In {count:,} bar(s) the unknown order of high and low decided. A band up to the "
            "other outcome needs the strategy's code to run again: ask for it with --other-path, "
            "or read result.other_path before writing the report."
        )
    if other is None:
        exact = not count and result.engine == "forestep"
        return "No outcome depended on the unknown path inside a bar, so there is no band." * exact
    ends = {
        run.market.settings.path: summary.figure_text("final_equity", run.equity[-1])
        for run in (result, other)
    }
    return (
        f"In {count:,} bar(s) the unknown order of high and low decided. The band ends between "
        f"{ends['worse']} (worse path) and {ends['better']} (better)."
    )


def curves_layout(*, with_log_scale: bool) -> dict[str, Any]:
    """Curves above, and their drawdowns below on the axis y2."""
    scales = [
        {"label": scale.capitalize(), "method": "relayout", "args": [{"yaxis.type": scale}]}
        for scale in ("linear", "log")
    ]
    switch = {"type": "buttons", "direction": "right", "x": 1, "y": -0.08, "yanchor": "top"}
    return {
        "showlegend": True,
        "legend": {"traceorder": "normal"},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "xaxis": {"type": "date", "anchor": "y2"},
        "yaxis": {"domain": [0.3, 1], "hoverformat": ",.2f"},
        "yaxis2": {
            "domain": [0, 0.25],
            "tickformat": ".3~%",
            "hoverformat": ".2%",
            "autorangeoptions": {"maxallowed": 0},
        },
        "updatemenus": [{**switch, "buttons": scales}] if with_log_scale else [],
    }


def add_curves(page: Page, result: Result) -> None:
    """Equity beside buy-and-hold, the band between the two paths, and drawdown below."""
    time, held = local_time(result.market), result.market.buy_and_hold()
    other = result.known_other_path()
    below: dict[str, Any] = {"yaxis": "y2", "showlegend": False}
    traces, lowest = [], result.equity.min()
    if np.isfinite(held[-1]):
        fall = drawdown(result.market.growth(held))
        traces += [
            line(time, held, "Buy and hold", GREY, legendgroup="held", legendrank=1002),
            line(time, fall, "Buy and hold", GREY, legendgroup="held", **below),
        ]
    if result.benchmark:
        curve, name = result.benchmark.curve(result.growth), f"Benchmark {result.benchmark.symbol}"
        known = np.isfinite(curve)
        group: dict[str, Any] = {"legendgroup": "benchmark"}
        traces += [
            line(
                time[known],
                result.benchmark.equity(result.equity)[known],
                name,
                PURPLE,
                **group,
                legendrank=1003,
            ),
            line(time[known], drawdown(curve[known]), name, PURPLE, **group, **below),
        ]
    own: dict[str, Any] = {"legendgroup": "own"}
    band = {}
    if other is not None:
        name = f"On the {other.market.settings.path} path inside bars"
        traces.append(line(time, other.equity, name, ORANGE, legendrank=1001))
        band = {"fill": "tonexty", "fillcolor": f"{ORANGE}33"}
        lowest = min(lowest, other.equity.min())
    shaded = {"fill": "tozeroy", "fillcolor": f"{BLUE}22"}
    traces += [
        line(time, result.equity, "Strategy", BLUE, **own, **band),
        line(time, drawdown(result.growth), "Strategy", BLUE, **own, **shaded, **below),
    ]
    layout = curves_layout(with_log_scale=lowest > 0)
    page.chart("Equity and drawdown", traces, layout, caption=_band_caption(result), height=440)


def period_returns(time: Times, growth: Floats, unit: str) -> tuple[Times, Floats]:
    """Each month ("M") or year ("Y") and its return, which is NaN once the account is empty."""
    first, last = np.array([time.min(), time.max()]).astype(f"M8[{unit}]").view(np.int64)
    periods = np.arange(first, last + 2).view(f"M8[{unit}]")
    # A local clock can run backwards for an hour.
    edges = np.searchsorted(np.maximum.accumulate(time), periods.astype(time.dtype))
    values = growth[np.maximum(edges - 1, 0)]
    known = (np.diff(edges) > 0) & (values[:-1] > 0)
    return periods[:-1], values[1:] / np.where(known, values[:-1], np.nan) - 1


def _heatmap(columns: list[str], years: list[str], returns: Floats, axis: str) -> dict[str, Any]:
    sizes = np.abs(returns[np.isfinite(returns)])
    # One wild month must not leave all the others white.
    reach = max(float(np.quantile(sizes, 0.95)) if len(sizes) else 0, 1e-4)
    return {
        "type": "heatmap",
        "x": columns,
        "y": years,
        "z": np.nan_to_num(returns),
        "text": [
            [f"{value:z.1%}" if np.isfinite(value) else "" for value in row] for row in returns
        ],
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": "#1b2230"},
        "hoverinfo": "skip",
        "colorscale": [[0, f"{RED}99"], [0.5, "#ffffff99"], [1, f"{GREEN}99"]],
        "zmin": -reach,
        "zmax": reach,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "xaxis": axis,
    }


def add_monthly_returns(page: Page, result: Result) -> None:
    """A row per year: its months, the whole year, and buy-and-hold's year."""
    time, held = local_time(result.market), result.market.growth(result.market.buy_and_hold())
    months, monthly = period_returns(time, result.growth, "M")
    years, yearly = period_returns(time, result.growth, "Y")
    grid = np.full(12 * len(years), np.nan)
    grid[(months - years[0]).astype(int)] = monthly
    shown = slice(-MOST_YEARS, None)
    names = [str(year) for year in years[shown]]
    totals = np.column_stack([yearly, period_returns(time, held, "Y")[1]])[shown]
    axis = {"type": "category", "side": "top", "showgrid": False, "fixedrange": True, "ticks": ""}
    traces = [
        _heatmap(list(calendar.month_abbr[1:]), names, grid.reshape(-1, 12)[shown], "x"),
        _heatmap(["Year", "Buy and hold"], names, totals, "x2"),
    ]
    layout = {
        "xaxis": {**axis, "domain": [0, 0.8]},
        "xaxis2": {**axis, "domain": [0.82, 1], "tickangle": 0},
        "yaxis": {**axis, "side": "left", "autorange": "reversed", "dtick": 1},
        "margin": {"b": 4},
    }
    caption = f"The last {MOST_YEARS} of {len(years):,} years." * (len(years) > MOST_YEARS)
    view = View("", traces, layout, caption, height=40 + 26 * len(names), least_width=820)
    page.views("Monthly returns", [view])
