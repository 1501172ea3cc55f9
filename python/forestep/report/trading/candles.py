"""A backtest on the price chart: candles, entries, exits and tracked indicators."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.report.common.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Page, View, label
from forestep.report.trading import tracks
from forestep.report.trading.equity import drawdown
from forestep.time import stamp_texts
from forestep.trading import Result
from forestep.trading.data.bars import Floats

CANDLES, CLOSE_UP, MOST_SYMBOLS = 500, 250, 30
_MOST_FILLS, _LARGEST_TRADES, _MOST_PAGES = 300, 60, 20
_TRACK_COLOURS = (BLUE, ORANGE, PURPLE, "#0891b2", "#be185d", "#65a30d")
_PRICE_HEIGHT, _PANE_HEIGHT = 400, 110
_MARKERS = {
    "Long entry": ("triangle-up", GREEN),
    "Short entry": ("triangle-down", RED),
    "Exit": ("x-thin", "#1b2230"),
}


def _rounded(values: Floats) -> list[float]:
    """Nine digits hold any quote, in half the room."""
    return [float(f"{value:.9g}") for value in values.tolist()]


class PriceChart:
    """One symbol's part in a run, of which any stretch of bars can be drawn."""

    def __init__(self, result: Result, symbol: str) -> None:
        universe = result.market.universe
        self.result, self.bars = result, universe[symbol]
        self.first = int(np.searchsorted(self.bars.time, result.time[0]))
        self.low, self.high = self.bars.traded_range()
        self.lines, self.undrawn = tracks.arrange(result, self.bars)
        self.fills = self._fills(universe.symbols.index(symbol))
        # An open trade has no exit time, which sorts after the last bar.
        trades = result.trades.filter(symbol=symbol)
        self.trades = self._with_bars(trades, entry="entry_time", exit="exit_time")
        for end in ("entry", "exit"):
            # A trade of many fills has mean prices, which can lie far from its first and last bar.
            at = self.trades[end].to_numpy()
            price = np.clip(self.trades[f"{end}_price"].to_numpy(), self.low[at], self.high[at])
            self.trades = self.trades.with_columns(pl.Series(f"{end}_price", price))

    def _with_bars(self, frame: pl.DataFrame, /, **times: str) -> pl.DataFrame:
        """The frame with new columns that hold the bar of each of its columns of times."""
        return frame.with_columns(
            pl.Series(name, np.searchsorted(self.bars.time, frame[time].to_numpy(), "right") - 1)
            for name, time in times.items()
        )

    def _fills(self, place: int) -> pl.DataFrame:
        """The fills, each marked as an entry, an exit or both."""
        result = self.result
        rows = np.flatnonzero(result.records.fills["symbol"] == place)
        steps = result.records.fills["step"][rows] - result.market.first_step
        qty = result.records.fills["qty"][rows]
        # Only each step's closing position is recorded, so the step's later fills are taken back.
        traded = np.cumsum(qty)
        after = result.position(self.bars.symbol)[steps] - (
            traded[np.searchsorted(steps, steps, "right") - 1] - traded
        )
        dust = 1e-9 * qty**2
        return (
            result.fills[rows]
            .with_columns(enters=after * qty > dust, exits=(after - qty) * qty < -dust)
            .pipe(self._with_bars, bar="time")
        )

    def view(self, name: str, start: int, end: int) -> View:
        """The bars from `start` up to `end`, merged where they are more than `CANDLES`."""
        bars, width = self.bars, -(-(end - start) // CANDLES)
        starts = np.arange(start, end, width)
        x = np.array(stamp_texts(bars.local_time[starts]), dtype=object)
        for repeated in np.flatnonzero(~pl.Series(x.tolist()).is_first_distinct().to_numpy()):
            x[repeated] += " (again)"  # The clocks went back.
        candles = {
            "type": "candlestick",
            "name": label(bars.symbol),
            "x": x,
            "open": _rounded(bars.open[starts]),
            "high": _rounded(np.maximum.reduceat(self.high[:end], starts)),
            "low": _rounded(np.minimum.reduceat(self.low[:end], starts)),
            "close": _rounded(bars.close[np.minimum(starts + width, end) - 1]),
            "increasing": {"line": {"color": GREY, "width": 1}, "fillcolor": "#ffffff"},
            "decreasing": {"line": {"color": GREY, "width": 1}, "fillcolor": GREY},
        }
        traces: list[dict[str, Any]] = [candles]
        for number, line in enumerate(self.lines):
            places, values = tracks.thinned(line.values[start:end], width)
            style = {"width": 1.2, "color": _TRACK_COLOURS[number % len(_TRACK_COLOURS)]}
            trace = {"name": label(line.name), "x": x[places], "y": _rounded(values), "line": style}
            axis = f"y{line.pane + 1}" if line.pane else "y"
            traces.append(
                {**trace, "mode": "lines", "yaxis": axis, "opacity": 1 if width < 5 else 0.55}
            )
        fills, trades, remarks = self._activity(start, end)
        candle_of = np.repeat(x, width)[: end - start]
        traces += [*_trade_lines(trades, candle_of, start), *_fill_markers(fills, candle_of, start)]
        if width > 1:
            remarks.insert(
                0, f"Each candle is {width:,} bars, from their lowest low to their highest high."
            )
        if self.undrawn:
            remarks.append(f"No room for {', '.join(self.undrawn)}.")
        layout = _layout(self.lines, len(x))
        return View(name, traces, layout, " ".join(remarks), layout["height"])

    def _activity(self, start: int, end: int) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        """The fills and the whole trades in a stretch, or as many as can be told apart."""
        fills = self.fills.filter(pl.col("bar").is_between(start, end - 1))
        trades = self.trades.filter(pl.col("entry") >= start, pl.col("exit") < end)
        if len(fills) <= _MOST_FILLS:
            return fills, trades, []
        trades = trades.top_k(_LARGEST_TRADES, by=pl.col("pnl").abs())
        ends = [*trades["entry"], *trades["exit"]]
        remark = f"Of {len(fills):,} fills, those that begin or end the largest trades are marked."
        return fills.filter(pl.col("bar").is_in(ends)).head(_MOST_FILLS), trades, [remark]

    def close_ups(self) -> Iterator[View]:
        """Single bars of a run too long for one chart: all of them in pages, or where most happened."""
        count = len(self.bars)
        pages = -(-(count - self.first) // CANDLES)
        if pages == 1:
            return
        for name, spot in self._spots().items():
            start = min(max(spot - CLOSE_UP // 2, self.first), count - CLOSE_UP)
            yield self.view(name, start, start + CLOSE_UP)
        edges = np.linspace(self.first, count, pages + 1, dtype=int) if pages <= _MOST_PAGES else ()
        for start, end in itertools.pairwise(map(int, edges)):
            name = " to ".join(stamp_texts(self.bars.local_time[[start, end - 1]]))
            yield self.view(name, start, end)

    def _spots(self) -> dict[str, int]:
        """The bars that deserve a close-up, by name."""
        spots = {"The first bars": self.first, "The last bars": len(self.bars)}
        if self.trades.is_empty():
            return spots
        ranked = self.trades.sort("pnl").select("entry", "exit")
        for name, (entry, exit) in ("best", ranked.row(-1)), ("worst", ranked.row(0)):
            if exit - entry < 0.9 * CLOSE_UP:
                spots[f"The {name} trade"] = (entry + exit) // 2
            else:
                spots[f"The end of the {name} trade"] = exit
        deepest = self.result.time[drawdown(self.result.growth).argmin()]
        return spots | {"The deepest drawdown": int(np.searchsorted(self.bars.time, deepest))}


def _trade_lines(
    trades: pl.DataFrame, candle_of: NDArray[Any], start: int
) -> Iterator[dict[str, Any]]:
    for name, colour, wanted in (
        ("Won", GREEN, pl.col("pnl") > 0),
        ("Lost", RED, pl.col("pnl") <= 0),
    ):
        rows = trades.filter(wanted).select("entry", "exit", "entry_price", "exit_price").rows()
        yield {
            "name": name,
            "x": [
                x for a, b, _, _ in rows for x in (candle_of[a - start], candle_of[b - start], None)
            ],
            "y": [y for _, _, *prices in rows for y in (*prices, None)],
            "mode": "lines",
            "line": {"color": colour, "width": 1.5, "dash": "dot"},
            "hoverinfo": "skip",
        }


def _fill_markers(
    fills: pl.DataFrame, candle_of: NDArray[Any], start: int
) -> Iterator[dict[str, Any]]:
    enters, buys = pl.col("enters"), pl.col("qty") > 0
    kinds = (enters & buys, enters & ~buys, pl.col("exits"))
    for (name, (shape, colour)), kind in zip(_MARKERS.items(), kinds, strict=True):
        rows = fills.filter(kind)
        outline = (
            {"width": 1.5, "color": colour} if name == "Exit" else {"width": 0.5, "color": "#fff"}
        )
        yield {
            "name": name,
            "x": candle_of[rows["bar"].to_numpy() - start],
            "y": rows["price"].to_list(),
            "text": [
                label(
                    f"{qty:+,.6g} at {price:,.7g}, {reason.replace('_', ' ')}"
                    + (f", {tag}" if tag else "")
                )
                for qty, price, reason, tag in rows.select("qty", "price", "reason", "tag").rows()
            ],
            "hoverinfo": "text",
            "mode": "markers",
            "marker": {
                "symbol": shape,
                "size": 6 if name == "Exit" else 9,
                "color": colour,
                "line": outline,
            },
        }


def _layout(lines: list[tracks.Line], candles: int) -> dict[str, Any]:
    panes = max((line.pane for line in lines), default=0)
    height = _PRICE_HEIGHT + panes * _PANE_HEIGHT
    share = _PANE_HEIGHT / height
    layout = {
        "height": height,
        "showlegend": True,
        # Categories leave no holes for nights and weekends.
        "xaxis": {
            "type": "category",
            "nticks": 8,
            "range": [-1, candles],
            "rangeslider": {"visible": False},
            "anchor": f"y{panes + 1}" if panes else "y",
        },
        "yaxis": {"domain": [panes * share, 1]},
    }
    for pane in range(1, panes + 1):
        names = ", ".join({line.name.partition(" ")[0]: 0 for line in lines if line.pane == pane})
        layout[f"yaxis{pane + 1}"] = {
            "domain": [(panes - pane) * share, (panes - pane + 0.88) * share],
            "title": {
                "text": label(names if len(names) < 15 else f"{names[:12]}..."),
                "font": {"size": 11},
            },
        }
    return layout


def add_candles(page: Page, result: Result) -> None:
    """One symbol's whole run and close-ups of it, or the symbols that won and lost most."""
    universe = result.market.universe
    pnl = dict(result.trades.group_by("symbol").agg(pl.col("pnl").sum().abs()).rows())
    running = [
        name for name, bars in universe.items() if len(bars) and bars.time[-1] >= result.time[0]
    ]
    symbols = sorted(running, key=lambda symbol: -pnl.get(symbol, -1))[:MOST_SYMBOLS]
    views = []
    for symbol in symbols:
        chart = PriceChart(result, symbol)
        alone = len(universe) == 1
        views.append(chart.view("The whole run" if alone else symbol, chart.first, len(chart.bars)))
        views += chart.close_ups() if alone else ()
    some = f" of the {len(symbols)} symbols that won or lost most" * (len(running) > len(symbols))
    page.views(f"Prices, entries and exits{some}", views)
