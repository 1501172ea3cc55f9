"""A backtest's risk and positions through time: drawdowns, Sharpe ratio, exposure and holdings."""

import math

import numpy as np

from forestep.report.common.page import BLUE, GREEN, ORANGE, RED, Page, View, label
from forestep.report.trading import equity, ledger
from forestep.time import stamp_texts
from forestep.trading import Result
from forestep.trading.analysis import frames

_DRAWDOWNS, _MOST_SYMBOLS, _COLUMNS = 5, 40, 400
_TIME_AXIS = {"xaxis": {"type": "date"}, "hovermode": "x unified"}
_SHARES = {"tickformat": ".3~%", "hoverformat": ".1%"}


def add_drawdowns(page: Page, result: Result) -> None:
    """The deepest falls from a peak."""
    if len(worst := result.drawdowns.head(_DRAWDOWNS)):
        columns = {
            "peak": ("Peak", ledger.TIME),
            "trough": ("Trough", ledger.TIME),
            "recovery": ("Recovered", ledger.TIME),
            "bars": ("Bars", ledger.COUNT),
            "depth": ("Depth", ledger.PERCENT),
        }
        ledger.add_table(page, result, "Worst drawdowns", worst, columns, half=True)


def add_rolling_sharpe(page: Page, result: Result) -> None:
    """Whether the return was earned evenly."""
    periods, steps = result.market.periods_per_year, len(result.time)
    if not math.isfinite(periods) or (window := min(round(periods), steps // 4)) < 10:
        return
    values = result.rolling_sharpe(window)["sharpe"].to_numpy()
    if np.isfinite(values).any():
        time = equity.local_time(result.market)[window:]
        trace = equity.line(time, values[window - 1 :], "Sharpe ratio", BLUE)
        layout = _TIME_AXIS | {
            "yaxis": {"zeroline": True, "hoverformat": ".2f"},
            "margin": {"t": 8},
        }
        caption = f"Over the last {window:,} bars{', a year' * (window == round(periods))}."
        page.chart("Rolling Sharpe ratio", [trace], layout, caption=caption, height=200, half=True)


def _exposure(result: Result) -> View:
    time, table = equity.local_time(result.market), result.exposure
    sides = {"long": GREEN, "short": RED}
    sides = {name: colour for name, colour in sides.items() if table[name].abs().sum()}
    traces = [
        equity.line(
            time,
            table[name].to_numpy(),
            name.capitalize(),
            colour,
            fill="tozeroy",
            fillcolor=f"{colour}33",
        )
        | {"line": {"width": 0.6, "color": colour, "shape": "hv"}}
        for name, colour in sides.items()
    ]
    if len(sides) == 2 and len(result.market.universe) > 1:
        traces.append(equity.line(time, table["net"].to_numpy(), "Net", BLUE))
    layout = _TIME_AXIS | {"yaxis": _SHARES, "showlegend": True}
    return View("Exposure", traces, layout, "The value held, as a share of equity.", 260)


def _turnover(result: Result) -> View:
    time, traded = equity.local_time(result.market), result.turnover["turnover"].fill_null(0)
    days = (time[-1] - time[0]) / np.timedelta64(1, "D")
    unit, word = ("Y", "year") if days > 7_300 else ("M", "month") if days > 180 else ("D", "day")
    periods, places = np.unique(time.astype(f"M8[{unit}]"), return_inverse=True)
    bars = {
        "type": "bar",
        "name": "Turnover",
        "x": periods.astype("M8[D]").astype(str).tolist(),
        "y": np.bincount(places, traded.to_numpy()),
        "marker": {"color": ORANGE, "line": {"width": 0}},
    }
    yearly = float(traded.sum()) * 365.25 / days if days else math.nan
    caption = f"Bought plus sold in each {word}, as a share of equity"
    caption += f": {yearly:,.1f} times the equity a year." if days else "."
    return View("Turnover", [bars], _TIME_AXIS | {"yaxis": _SHARES}, caption, 260)


def _holdings(result: Result) -> View:
    market, time = result.market, equity.local_time(result.market)
    starts = np.arange(0, len(time), -(-len(time) // _COLUMNS))
    weights = np.nan_to_num(
        frames.shares_of_equity(market.holdings(result.records), result.records)
    )
    sizes = np.abs(weights).sum(axis=0)
    held = np.argsort(-sizes, kind="stable")[: min(_MOST_SYMBOLS, np.count_nonzero(sizes))]
    means = np.add.reduceat(weights[:, held], starts).T / np.diff(starts, append=len(time))
    reach = float(np.quantile(np.abs(means[means != 0]), 0.98)) if means.any() else 1
    grid = {
        "type": "heatmap",
        "x": stamp_texts(time[starts]),
        "y": [label(market.universe.symbols[place]) for place in held],
        "z": means.round(4),
        "zmin": -reach,
        "zmax": reach,
        "colorscale": [[0, RED], [0.5, "#ffffff"], [1, GREEN]],
        "colorbar": {"tickformat": ".3~%", "thickness": 10},
        "ygap": 1,
        "hovertemplate": "%{y}, %{x}: %{z:.1%}<extra></extra>",
    }
    layout = {
        "xaxis": {"type": "date"},
        "yaxis": {"type": "category", "autorange": "reversed", "dtick": 1, "showgrid": False},
    }
    some = f" These are the {len(held)} held most." * bool(np.count_nonzero(sizes) > len(held))
    caption = f"Each symbol's share of equity: long in green and short in red.{some}"
    return View("Holdings", [grid], layout, caption, max(160, 70 + 15 * len(held)))


def add_positions(page: Page, result: Result) -> None:
    """What was held and traded through time."""
    if len(result.records.fills):
        page.views("Exposure and turnover", [_exposure(result), _turnover(result)])
        if len(result.market.universe) > 1:
            page.views("Holdings", [_holdings(result)])
