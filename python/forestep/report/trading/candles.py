"""A backtest on the price chart: candles, entries, exits and tracked indicators."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.report.common.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Page, View, label
from forestep.report.trading import tracks
from forestep.time import stamp_texts
from forestep.trading import Result
from forestep.trading.analysis.attribution import as_seen
from forestep.trading.analysis.curves import drawdown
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


def rounded(values: Floats) -> list[float]:
    """Nine digits hold any quote, in half the room."""
    return [float(f"{value:.9g}") for value in values.tolist()]


def trade_key(number: int) -> str:
    """The name by which a marker finds its trade's row."""
    return f"trade {number}"


class SymbolRun:
    """One symbol's bars and fills, at the prices that the strategy saw: with no split and no roll."""

    def __init__(self, result: Result, symbol: str) -> None:
        universe, ties = result.market.universe, result.attribution
        self._market, self._steps = result.market, universe.steps_of(symbol)
        self.bars, self.stamps = universe[symbol], universe.local_stamps(symbol)
        self.low, self.high = self.bars.traded_range()
        rows = np.flatnonzero(ties.fills["symbol"] == universe.symbols.index(symbol))
        bars = self.bars_at(ties.fills["step"][rows])
        self.fills: dict[str, NDArray[Any]] = {
            "row": rows,
            "bar": bars,
            "price": self.as_seen(ties.fills["price"][rows], bars),
            "order": ties.fills["order"][rows],
            "enters": ties.opened[rows] != 0,
            "exits": ties.closed[rows] != 0,
            "entered": ties.trade_entered[rows],
            "left": ties.trade_left[rows],
        }

    def bars_at(self, steps: NDArray[Any]) -> NDArray[np.intp]:
        """The symbol's latest bar at each of these time steps."""
        return self._steps.searchsorted(steps, "right") - 1

    def as_seen(self, prices: Floats, bars: NDArray[np.intp]) -> Floats:
        return as_seen(self._market, self.bars.symbol, prices, bars)

    def during(self, start: int, end: int) -> "SymbolRun":
        """The same, with only the fills of these bars."""
        part, (first, stop) = copy.copy(self), self.fills["bar"].searchsorted([start, end])
        part.fills = {name: column[first:stop] for name, column in self.fills.items()}
        return part


def candle_trace(run: SymbolRun, start: int, end: int, width: int) -> dict[str, Any]:
    """The bars from `start` up to `end`, `width` of them to a candle."""
    starts = np.arange(start, end, width)
    return {
        "type": "candlestick",
        "name": label(run.bars.symbol),
        "open": rounded(run.bars.open[starts]),
        "high": rounded(np.maximum.reduceat(run.high[:end], starts)),
        "low": rounded(np.minimum.reduceat(run.low[:end], starts)),
        "close": rounded(run.bars.close[np.minimum(starts + width, end) - 1]),
        "increasing": {"line": {"color": GREY, "width": 1}, "fillcolor": "#ffffff"},
        "decreasing": {"line": {"color": GREY, "width": 1}, "fillcolor": GREY},
    }


class PriceChart(SymbolRun):
    """One symbol's part in a run, of which any stretch of bars can be drawn."""

    def __init__(self, result: Result, symbol: str) -> None:
        super().__init__(result, symbol)
        self.result = result
        self.first = result.market.universe.rows_before(symbol, result.market.first_step)
        self.lines, self.undrawn = tracks.arrange(result, self.bars)
        own = result.fills[self.fills["row"]].select("qty", "reason", "tag", paid="price")
        self.marks = pl.DataFrame(self.fills).hstack(own)
        bar, price = pl.col("bar"), pl.col("price")
        entries = self.marks.filter("enters").group_by(number="entered", maintain_order=True)
        exits = self.marks.filter("exits").group_by(number="left")
        trades = entries.agg(entry=bar.first(), entry_price=price.first()).join(
            exits.agg(exit=bar.last(), exit_price=price.last()),
            "number",
            "left",
            maintain_order="left",
        )
        trades = trades.hstack(result.trades[trades["number"]].select("pnl", "open"))
        self.trades = trades.with_columns(
            exit=pl.when("open").then(len(self.bars) - 1).otherwise("exit"),
            exit_price=pl.when("open").then(self.bars.close[-1]).otherwise("exit_price"),
        )

    def view(self, name: str, start: int, end: int) -> View:
        """The bars from `start` up to `end`, merged where they are more than `CANDLES`."""
        width = -(-(end - start) // CANDLES)
        starts = np.arange(start, end, width)
        x = np.array(stamp_texts(self.stamps[starts]), dtype=object)
        for repeated in np.flatnonzero(~pl.Series(x.tolist()).is_first_distinct().to_numpy()):
            x[repeated] += " (again)"  # The clocks went back.
        traces: list[dict[str, Any]] = [candle_trace(self, start, end, width) | {"x": x}]
        for number, line in enumerate(self.lines):
            places, values = tracks.thinned(line.values[start:end], width)
            style = {"width": 1.2, "color": _TRACK_COLOURS[number % len(_TRACK_COLOURS)]}
            trace = {"name": label(line.name), "x": x[places], "y": rounded(values), "line": style}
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
        fills = self.marks.filter(pl.col("bar").is_between(start, end - 1))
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
            name = " to ".join(stamp_texts(self.stamps[[start, end - 1]]))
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
        return spots | {
            "The deepest drawdown": self.first + int(drawdown(self.result.growth).argmin())
        }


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
                for qty, price, reason, tag in rows.select("qty", "paid", "reason", "tag").rows()
            ],
            "customdata": [trade_key(n) for n in rows["left" if name == "Exit" else "entered"]],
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
    first = universe.end[result.market.first_step]
    running = [name for name, bars in universe.items() if len(bars) and bars.end[-1] >= first]
    symbols = sorted(running, key=lambda symbol: -pnl.get(symbol, -1))[:MOST_SYMBOLS]
    views = []
    for symbol in symbols:
        chart = PriceChart(result, symbol)
        alone = len(universe) == 1
        views.append(chart.view("The whole run" if alone else symbol, chart.first, len(chart.bars)))
        views += chart.close_ups() if alone else ()
    some = f" of the {len(symbols)} symbols that won or lost most" * (len(running) > len(symbols))
    page.views(f"Prices, entries and exits{some}", views)
