"""A backtest on the price chart: candles, entries, exits and tracked indicators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.report import tracks
from forestep.report.equity import drawdown
from forestep.report.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Page, View, label
from forestep.trading import Result
from forestep.trading.bars import Floats
from forestep.trading.clock import stamp_texts

CANDLES, CLOSE_UP, MOST_SYMBOLS = 500, 250, 30
_MOST_FILLS, _LARGEST_TRADES = 300, 60
_TRACK_COLOURS = (BLUE, ORANGE, PURPLE, "#0891b2", "#be185d", "#65a30d")
_PRICE_HEIGHT, _PANE_HEIGHT = 400, 110
_MARKERS = {
    "Long entry": ("triangle-up", GREEN),
    "Short entry": ("triangle-down", RED),
    "Exit": ("x-thin", "#1b2230"),
}


def _rounded(values: Floats) -> list[float]:
    """Seven digits draw the same, in less than half the room."""
    return [float(f"{value:.7g}") for value in values.tolist()]


class PriceChart:
    """One symbol's part in a run, of which any stretch of bars can be drawn."""

    def __init__(self, result: Result, symbol: str) -> None:
        universe = result.market.universe
        self.result, self.bars = result, universe[symbol]
        self.first = int(np.searchsorted(self.bars.time, result.time[0]))
        self.low, self.high = self.bars.traded_range()
        self.lines, self.undrawn = tracks.arrange(result, self.bars)
        self.fills = self._fills(universe.symbols.index(symbol))
        self.trades = (
            result.trades.filter(symbol=symbol)
            .with_columns(pl.col("exit_time").fill_null(self.bars.time[-1].item()))
            .pipe(self._with_bars, entry="entry_time", exit="exit_time")
        )

    def _with_bars(self, frame: pl.DataFrame, **times: str) -> pl.DataFrame:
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
        qty = pl.col("qty")
        before = pl.col("held") - qty.cum_sum(reverse=True).over("time")
        dust = 1e-9 * qty**2
        return (
            result.fills[rows]
            .with_columns(held=result.position(self.bars.symbol)[steps])
            .with_columns(enters=(before + qty) * qty > dust, exits=before * qty < -dust)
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
            traces.append(
                {
                    "name": label(line.name),
                    "x": x[places],
                    "y": _rounded(values),
                    "mode": "lines",
                    "line": {"width": 1.2, "color": _TRACK_COLOURS[number % len(_TRACK_COLOURS)]},
                    "yaxis": f"y{line.pane + 1}" if line.pane else "y",
                }
            )
        fills, trades, remarks = self._activity(start, end)
        candle_of = np.repeat(x, width)[: end - start]
        traces += [*_trade_lines(trades, candle_of, start), *_fill_markers(fills, candle_of, start)]
        if width > 1:
            remarks.insert(
                0, f"Each candle is {width:,} bars, with their highest high and lowest low."
            )
        if self.undrawn:
            remarks.append(f"No room for {', '.join(self.undrawn)}.")
        panes = max((line.pane for line in self.lines), default=0)
        return View(
            name, traces, _layout(panes), " ".join(remarks), _PRICE_HEIGHT + panes * _PANE_HEIGHT
        )

    def _activity(self, start: int, end: int) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        """The fills and the whole trades in a stretch, or as many as can be told apart."""
        fills = self.fills.filter(pl.col("bar").is_between(start, end - 1))
        trades = self.trades.filter(pl.col("entry") >= start, pl.col("exit") < end)
        if len(fills) <= _MOST_FILLS:
            return fills, trades, []
        trades = trades.top_k(_LARGEST_TRADES, by=pl.col("pnl").abs())
        ends = [*trades["entry"], *trades["exit"]]
        remark = (
            f"Of {len(fills):,} fills, only those that begin or end the {len(trades):,} largest "
            "wins and losses are marked."
        )
        return fills.filter(pl.col("bar").is_in(ends)).head(_MOST_FILLS), trades, [remark]

    def close_ups(self) -> Iterator[View]:
        """Single bars where the most happened, for a run too long to show them all."""
        count, time = len(self.bars), self.result.time
        if count - self.first <= CANDLES:
            return
        spots = {"The first bars": self.first, "The last bars": count}
        if len(self.trades):
            ranked = self.trades.sort("pnl")
            for name, trade in (
                ("best", ranked.row(-1, named=True)),
                ("worst", ranked.row(0, named=True)),
            ):
                whole = trade["exit"] - trade["entry"] < 0.9 * CLOSE_UP
                middle = (trade["entry"] + trade["exit"]) // 2
                spots[f"The {name} trade" if whole else f"The end of the {name} trade"] = (
                    middle if whole else trade["exit"]
                )
            deepest = time[drawdown(self.result.growth).argmin()]
            spots["The deepest drawdown"] = int(np.searchsorted(self.bars.time, deepest))
        for name, spot in spots.items():
            start = min(max(spot - CLOSE_UP // 2, self.first), count - CLOSE_UP)
            yield self.view(name, start, start + CLOSE_UP)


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


def _layout(panes: int) -> dict[str, Any]:
    share = _PANE_HEIGHT / (_PRICE_HEIGHT + panes * _PANE_HEIGHT)
    below = {
        f"yaxis{pane + 1}": {"domain": [(panes - pane) * share, (panes - pane + 0.88) * share]}
        for pane in range(1, panes + 1)
    }
    return {
        "showlegend": True,
        # Categories leave no holes for nights and weekends.
        "xaxis": {
            "type": "category",
            "nticks": 8,
            "rangeslider": {"visible": False},
            "anchor": f"y{panes + 1}" if panes else "y",
        },
        "yaxis": {"domain": [panes * share, 1]},
        **below,
    }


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
