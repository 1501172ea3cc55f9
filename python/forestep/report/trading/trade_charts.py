"""A chart for each trade in the report's table: its own bars, its fills, its stop and its target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from forestep.report.common.page import BLUE, GREEN, RED, View
from forestep.report.trading.candles import CANDLES, SymbolRun, candle_trace, rounded, trade_key
from forestep.time import stamp_texts
from forestep.trading import Result

_BEFORE, _AFTER, _HEIGHT = 12, 6, 300
# All charts together hold about this many candles, and each at least the second number.
_ALL_CANDLES, _LEAST_CANDLES, _MOST_MARKS = 40_000, 100, 200


def _level_owners(result: Result) -> Any:
    """The trade of each record of exit levels: that of its entry, or else the one open then."""
    levels, ties = result.records.exit_levels, result.attribution
    steps = len(result.market.universe.time)

    def keys(rows: Any, step: str) -> Any:
        return rows["symbol"].astype(np.int64) * steps + rows[step]

    order = np.argsort(begun := keys(ties.trades, "entry_step"), kind="stable")
    at = begun[order].searchsorted(keys(levels, "step"), "right") - 1
    owners = order[at]
    # Two trades of a symbol may share a step.
    first_order = ties.trades["order"]
    earlier = (
        (at > 0)
        & (levels["order"] < first_order[owners])
        & (first_order[order[at - 1]] == levels["order"])
    )
    return np.where(earlier, order[at - 1], owners)


def _level_lines(
    run: SymbolRun, levels: Any, trade: Any, start: int, width: int
) -> Iterator[dict[str, Any]]:
    """A level that is set at a close holds from the next bar on."""
    bars, last = run.bars_at(levels["step"]), int(run.bars_at(trade["exit_step"]))
    entered = run.fills["order"][(run.fills["entered"] == trade["number"]) & run.fills["enters"]]
    brackets = dict.fromkeys(levels[["order", "part"]].tolist())
    for name, column, colour in (("Stop", "stop", RED), ("Target", "target", GREEN)):
        prices = run.as_seen(levels[column], bars)
        x: list[float | None] = []
        y: list[float | None] = []
        for order, part in list(brackets)[:20]:
            (own,) = np.nonzero((levels["order"] == order) & (levels["part"] == part))
            # Exits that are set for the whole position replace all earlier ones.
            replacing = (levels["order"] > order) & ~np.isin(levels["order"], entered)
            until = bars[replacing].min(initial=last)
            begins = bars[own] + 0.5
            begins[0] -= order in entered
            own, begins = own[begins <= until], begins[begins <= until]
            if np.isfinite(prices[own]).any():
                kept = np.flatnonzero(np.diff((begins - start) // width, append=np.inf))
                kept = np.union1d(0, kept)
                edges = np.append(begins[kept], until + 0.5)
                x += [*((edges - start + 0.5) / width - 0.5).round(2).tolist(), None]
                y += [*rounded(prices[own[np.append(kept, -1)]]), None]
        if x:
            line = {"color": colour, "width": 1.5, "shape": "hv"}
            yield {
                "name": name,
                "x": x,
                "y": y,
                "mode": "lines",
                "line": line,
                "hoverinfo": "y+name",
            }


def _marks(run: SymbolRun, trade: Any, start: int, width: int) -> Iterator[dict[str, Any]]:
    fills, number = run.fills, trade["number"]
    arrow = "triangle-up" if trade["qty"] > 0 else "triangle-down"
    for name, own, shape, colour in (
        ("Entry", fills["enters"] & (fills["entered"] == number), arrow, BLUE),
        ("Exit", fills["exits"] & (fills["left"] == number), "x", "#1b2230"),
    ):
        if len(rows := np.flatnonzero(own)):
            rows = np.union1d(rows[:_MOST_MARKS], rows[-1:])
            yield {
                "name": name,
                "x": ((fills["bar"][rows] - start) // width).tolist(),
                "y": rounded(fills["price"][rows]),
                "mode": "markers",
                "marker": {"symbol": shape, "size": 11, "color": colour},
                "hoverinfo": "y+name",
            }


def _caption(row: dict[str, Any]) -> str:
    ending = "still open" if row["open"] else f"left by {row['exit_reason'].replace('_', ' ')}"
    return (
        f"{row['side'].capitalize()} {row['qty']:,.7g} {row['symbol']}, {ending}, "
        f"with a {'loss' if row['pnl'] < 0 else 'profit'} of {abs(row['pnl']):,.2f}."
    )


def trade_views(result: Result, shown: pl.DataFrame) -> Iterator[View]:
    """The chart of each of these rows of the trades, which have their place as `number`."""
    most = min(max(_ALL_CANDLES // len(shown), _LEAST_CANDLES), CANDLES)
    owners, runs = _level_owners(result), dict[str, SymbolRun]()
    by_owner = np.argsort(owners, kind="stable")
    for row in shown.iter_rows(named=True):
        symbol, number = row["symbol"], row["number"]
        run = runs.get(symbol) or runs.setdefault(symbol, SymbolRun(result, symbol))
        record = result.attribution.trades[number]
        trade = {name: record[name] for name in ("qty", "entry_step", "exit_step")} | {
            "number": number
        }
        entry, last = run.bars_at(np.array([trade["entry_step"], trade["exit_step"]]))
        margin = 1 + (last - entry) // 100
        start, end = (
            max(entry - _BEFORE * margin, 0),
            min(last + 1 + _AFTER * margin, len(run.bars)),
        )
        width = int(-(-(end - start) // most))
        stamps = stamp_texts(run.stamps[start:end:width])
        first, stop = owners.searchsorted([number, number + 1], sorter=by_owner)
        levels = result.records.exit_levels[by_owner[first:stop]]
        near = run.during(start, end)
        traces = [
            candle_trace(run, start, end, width) | {"text": stamps, "showlegend": False},
            *(_level_lines(near, levels, trade, start, width) if len(levels) else ()),
            *_marks(near, trade, start, width),
        ]
        ticks = list(range(0, len(stamps), -(-len(stamps) // 6)))
        axis = {"tickvals": ticks, "ticktext": [stamps[tick] for tick in ticks]}
        layout = {"showlegend": True, "xaxis": axis | {"rangeslider": {"visible": False}}}
        caption = _caption(row) + f" Each candle is {width:,} bars." * (width > 1)
        yield View(trade_key(number), traces, layout, caption, _HEIGHT)
