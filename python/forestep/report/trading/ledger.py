"""A backtest's tables: figures, costs, trades and refused orders."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from forestep.report.common.page import GREEN, RED, Page, View, axis
from forestep.report.trading.candles import trade_key
from forestep.report.trading.trade_charts import trade_views
from forestep.time import stamp_texts
from forestep.trading import Result
from forestep.trading.analysis.frames import profit_by
from forestep.trading.results import summary

MOST_ROWS = 500
MONEY, PERCENT, NUMBER, COUNT, TEXT, TIME = "z,.2f", "z.2%", ",.7g", ",", "", "time"
_EXPORT = "--export writes them all"
Columns = Mapping[str, tuple[str, str]]
_TRADES: Columns = {
    "symbol": ("Symbol", TEXT),
    "side": ("Side", TEXT),
    "tag": ("Tag", TEXT),
    "entry_time": ("Entered", TIME),
    "exit_time": ("Left", TIME),
    "exit_reason": ("Exit", TEXT),
    "exit_tag": ("Exit tag", TEXT),
    "bars": ("Bars", COUNT),
    "qty": ("Quantity", NUMBER),
    "entry_price": ("Entry price", NUMBER),
    "exit_price": ("Exit price", NUMBER),
    "fees": ("Fees", MONEY),
    "pnl": ("Profit", MONEY),
    "return": ("Return", PERCENT),
    "best": ("Best move", PERCENT),
    "worst": ("Worst move", PERCENT),
}
_REFUSALS: Columns = {
    "time": ("Time", TIME),
    "symbol": ("Symbol", TEXT),
    "reason": ("Reason", TEXT),
    "tag": ("Tag", TEXT),
    "wanted": ("Wanted", NUMBER),
    "filled": ("Filled", NUMBER),
}
_GROUPS: Columns = {
    "trades": ("Trades", COUNT),
    "entries": ("Entries", COUNT),
    "win_rate": ("Win rate", PERCENT),
    "average": ("Average", MONEY),
    "pnl": ("Profit", MONEY),
}


def _cells(result: Result, column: pl.Series, style: str) -> list[str]:
    if style != TIME:
        return ["" if value is None else f"{value:{style}}" for value in column]
    stamps = iter(stamp_texts(result.market.universe.on_clock(column.drop_nulls().to_numpy())))
    return ["" if missing else next(stamps) for missing in column.is_null()]


def add_table(
    page: Page,
    result: Result,
    title: str,
    frame: pl.DataFrame,
    columns: Columns,
    caption: str = "",
    half: bool = False,
    close_ups: Sequence[View] = (),
) -> None:
    """A frame as a table, without the columns that say nothing."""
    shown = {
        name: column
        for name, column in columns.items()
        if name in frame.columns
        and frame[name].null_count() < len(frame)
        and (name != "symbol" or len(result.market.universe) > 1)
    }
    cells = [_cells(result, frame[name], style) for name, (_, style) in shown.items()]
    left = sum(style in (TEXT, TIME) for _, style in shown.values())
    header = [heading for heading, _ in shown.values()]
    rows = zip(*cells, strict=True)
    page.table(title, header, rows, caption=caption, left=left, half=half, close_ups=close_ups)


def add_figures(page: Page, result: Result) -> None:
    """Every figure beside buy-and-hold's, and beside the other path's where there is one."""
    header, *rows = (list(row) for row in summary.figure_rows(result))
    if (other := result.known_other_path()) is not None:
        texts = {name: own for name, own, *_ in summary.figure_rows(other)}
        header.insert(2, f"{other.market.settings.path.capitalize()} path")
        for row in rows:
            row.insert(2, texts.get(row[0], ""))
    page.table("Figures", header, rows, half=True)


def add_costs(page: Page, result: Result) -> None:
    """From the profit before costs to the profit after them."""
    settings, totals, fills = result.market.settings, result.records.totals, result.records.fills
    net = result.equity[-1] - settings.cash - totals.deposits
    usual = {
        "Dividends": totals.dividends,
        "Commission and fees": totals.spread - totals.fees,
        "Spread": -totals.spread,
        "Slippage": -totals.slippage,
        "Borrow and swap": totals.funding - totals.carry,
    }
    rare = {"Funding": -totals.funding, "Interest": totals.interest}
    parts = usual | {name: amount for name, amount in rare.items() if amount}
    traded = float(np.abs(fills["value"]).sum())
    amounts = {"Gain from prices": net - sum(parts.values()), **parts, "Profit": net}
    rows = [
        (name, f"{amount:{MONEY}}", f"{amount / traded:z.3%}" if traded else "")
        for name, amount in amounts.items()
    ]
    page.table(
        "Costs",
        ("", "Money", "Of value traded"),
        rows,
        caption=f"{len(fills):,} fill(s) traded a value of {traded:,.0f}. {summary.assumptions(settings)}",
        half=True,
    )


def _add_groups(
    page: Page, result: Result, groups: pl.DataFrame, heading: str, caption: str = ""
) -> None:
    shown, cut = _largest(groups)
    columns = {groups.columns[0]: (heading, TEXT), **_GROUPS}
    add_table(page, result, f"By {heading.lower()}", shown, columns, cut or caption, half=True)


def _largest(frame: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The rows that fit, in their order, and a caption if some did not."""
    if len(frame) <= MOST_ROWS:
        return frame, ""
    largest = frame.with_row_index().top_k(MOST_ROWS, by=pl.col("pnl").abs()).sort("index")
    return largest, f"The {MOST_ROWS} largest wins and losses of {len(frame):,}."


def _add_histogram(page: Page, pnl: pl.Series) -> None:
    values = pnl.to_numpy()
    width = float(max(values.max(), 0) - min(values.min(), 0)) / min(40, 4 + len(values)) or 1.0
    # An edge at zero keeps wins and losses in separate bars.
    bins, counts = np.unique(np.ceil(values / width), return_counts=True)
    bars = {
        "type": "bar",
        "x": (bins - 0.5) * width,
        "y": counts,
        "width": 0.92 * width,
        "marker": {"color": [GREEN if place > 0 else RED for place in bins]},
        "hovertemplate": "%{y} near %{x:,.2f}<extra></extra>",
    }
    layout = {"margin": {"t": 8}, "yaxis": {"dtick": 1} if counts.max() < 5 else {}}
    page.chart("Trades by their profit", [bars], layout, height=240, half=True)


def _add_excursions(page: Page, shown: pl.DataFrame) -> None:
    """Shows where a stop or a target would have told the winners from the losers."""
    shown, won = shown.drop_nulls("best"), pl.col("pnl") > 0
    traces = [
        {
            "name": name,
            "x": rows["worst"].round(6).to_list(),
            "y": rows["best"].round(6).to_list(),
            "customdata": [trade_key(number) for number in rows["number"]],
            "mode": "markers",
            "marker": {"color": colour, "size": 6, "opacity": 0.65},
            "hovertemplate": "worst %{x:.2%}, best %{y:.2%}<extra></extra>",
        }
        for name, colour, rows in (
            ("Won", GREEN, shown.filter(won)),
            ("Lost", RED, shown.filter(~won)),
        )
    ]
    layout = {
        "xaxis": axis("Worst move", tickformat=".3~%"),
        "yaxis": axis("Best move", tickformat=".3~%"),
        "showlegend": True,
    }
    if len(shown):
        page.chart("How far the trades ran", traces, layout, height=240, half=True)


def add_trades(page: Page, result: Result) -> None:
    """Where the profit came from, then the trades themselves."""
    trades = result.trades
    if trades.is_empty():
        page.text("Trades", "There were none.")
        return
    shown, cut = _largest(result.excursions.with_row_index("number"))
    shown = shown.with_columns(
        exit_tag=pl.when(pl.col("exit_tag").ne_missing(pl.col("tag"))).then("exit_tag")
    )
    _add_histogram(page, trades["pnl"])
    _add_excursions(page, shown)
    _add_groups(page, result, profit_by(trades, "exit_reason", "trades"), "Exit")
    if len(result.by_side) > 1:
        _add_groups(page, result, result.by_side, "Side")
    if result.tags and len(result.by_tag) > 1:
        _add_groups(page, result, result.by_tag, "Tag", "Each entry counts with its own profit.")
    if len(result.market.universe) > 1:
        _add_groups(page, result, profit_by(trades, "symbol", "trades"), "Symbol")
    caption = (
        "Click a trade to see its bars. A trade runs from flat to flat, and counts after costs; an "
        f"open one is valued at the last close. {cut and f'{cut} {_EXPORT}.'}"
    )
    if any(
        bars.adjusted and bars.raw_close is not None for bars in result.market.universe.values()
    ):
        caption += " Quantities and prices are adjusted ones, so a whole lot shows as a fraction."
    add_table(
        page, result, "Trades", shown, _TRADES, caption, close_ups=list(trade_views(result, shown))
    )


def add_refusals(page: Page, result: Result) -> None:
    """Each order that was refused or cut."""
    refusals = result.refusals
    if refusals.is_empty():
        page.text("Refused orders", "No order was refused or cut.")
        return
    # A rare reason must not drown in a common one.
    each = MOST_ROWS // refusals["reason"].n_unique()
    shown = refusals.filter(pl.int_range(pl.len()).over("reason") < each)
    caption = f"The first of each reason, of {len(refusals):,}; {_EXPORT}."
    add_table(
        page, result, "Refused orders", shown, _REFUSALS, caption * (len(shown) < len(refusals))
    )
