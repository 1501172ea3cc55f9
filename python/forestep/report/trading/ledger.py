"""A backtest's tables: figures, costs, trades and refused orders."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from forestep.report.common.page import GREEN, RED, Page
from forestep.time import stamp_texts
from forestep.trading import Result
from forestep.trading.results import summary

MOST_ROWS = 500
_MONEY, _PERCENT, _NUMBER, _COUNT, _TEXT, _TIME = "z,.2f", "z.2%", ",.7g", ",", "", "time"
_EXPORT = "--export writes them all"
Columns = Mapping[str, tuple[str, str]]
_TRADES: Columns = {
    "symbol": ("Symbol", _TEXT),
    "side": ("Side", _TEXT),
    "tag": ("Tag", _TEXT),
    "entry_time": ("Entered", _TIME),
    "exit_time": ("Left", _TIME),
    "exit_reason": ("Exit", _TEXT),
    "exit_tag": ("Exit tag", _TEXT),
    "bars": ("Bars", _COUNT),
    "qty": ("Quantity", _NUMBER),
    "entry_price": ("Entry price", _NUMBER),
    "exit_price": ("Exit price", _NUMBER),
    "fees": ("Fees", _MONEY),
    "pnl": ("Profit", _MONEY),
    "return": ("Return", _PERCENT),
}
_REFUSALS: Columns = {
    "time": ("Time", _TIME),
    "symbol": ("Symbol", _TEXT),
    "reason": ("Reason", _TEXT),
    "tag": ("Tag", _TEXT),
    "wanted": ("Wanted", _NUMBER),
    "filled": ("Filled", _NUMBER),
}
_GROUPS: Columns = {
    "trades": ("Trades", _COUNT),
    "won": ("Win rate", _PERCENT),
    "fees": ("Fees", _MONEY),
    "pnl": ("Profit", _MONEY),
}


def _cells(result: Result, column: pl.Series, style: str) -> list[str]:
    if style != _TIME:
        return ["" if value is None else f"{value:{style}}" for value in column]
    universe = result.market.universe
    steps = np.searchsorted(universe.time, column.drop_nulls().to_numpy())
    stamps = iter(stamp_texts(universe.local_time[steps]))
    return ["" if missing else next(stamps) for missing in column.is_null()]


def _table(
    page: Page,
    result: Result,
    title: str,
    frame: pl.DataFrame,
    columns: Columns,
    caption: str = "",
    half: bool = False,
) -> None:
    """A frame as a table, without the columns that say nothing."""
    shown = {
        name: column
        for name, column in columns.items()
        if frame[name].null_count() < len(frame)
        and (name != "symbol" or len(result.market.universe) > 1)
    }
    cells = [_cells(result, frame[name], style) for name, (_, style) in shown.items()]
    left = sum(style in (_TEXT, _TIME) for _, style in shown.values())
    header = [heading for heading, _ in shown.values()]
    page.table(title, header, zip(*cells, strict=True), caption=caption, left=left, half=half)


def add_figures(page: Page, result: Result) -> None:
    """Every figure beside buy-and-hold's, and beside the other path's where there is one."""
    header, *rows = (list(row) for row in summary.figure_rows(result))
    if (other := result.known_other_path()) is not None:
        texts = {name: own for name, own, _ in summary.figure_rows(other)}
        header.insert(2, f"{other.market.settings.path.capitalize()} path")
        for row in rows:
            row.insert(2, texts.get(row[0], ""))
    page.table("Figures", header, rows, half=True)


def add_costs(page: Page, result: Result) -> None:
    """From the profit before costs to the profit after them."""
    settings, totals, fills = result.market.settings, result.records.totals, result.records.fills
    net = result.equity[-1] - settings.cash - totals.deposits
    costs = {
        "Commission and fees": totals.fees - totals.spread,
        "Spread": totals.spread,
        "Slippage": totals.slippage,
        "Borrow and swap": totals.carry,
    }
    universe = result.market.universe
    multipliers = np.array([settings.terms(symbol)["multiplier"] for symbol in universe])
    traded = float(np.abs(fills["qty"] * fills["price"] * multipliers[fills["symbol"]]).sum())
    amounts = {
        "Gain from prices": net + sum(costs.values()) - totals.dividends,
        "Dividends": totals.dividends,
        **{name: -cost for name, cost in costs.items()},
        "Profit": net,
    }
    rows = [
        (name, f"{amount:{_MONEY}}", f"{amount / traded:z.3%}" if traded else "")
        for name, amount in amounts.items()
    ]
    page.table(
        "Costs",
        ("", "Money", "Of value traded"),
        rows,
        caption=f"{summary.assumptions(settings)} {len(fills):,} fill(s) traded a value of {traded:,.0f}.",
        half=True,
    )


def _add_groups(page: Page, result: Result, key: str, heading: str) -> None:
    pnl = pl.col("pnl")
    groups = (
        result.trades.group_by(key, maintain_order=True)
        .agg(
            pnl.sum(),
            pl.col("fees").sum(),
            trades=pl.len(),
            won=(pnl > 0).filter(~pl.col("open")).mean(),
        )
        .sort(pnl, descending=True, maintain_order=True)
    )
    shown, caption = _largest(groups)
    columns = {key: (heading, _TEXT), **_GROUPS}
    _table(page, result, f"By {heading.lower()}", shown, columns, caption, half=True)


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
    page.chart("Trades by their profit", [bars], layout, height=200, half=True)


def add_trades(page: Page, result: Result) -> None:
    """Where the profit came from, then the trades themselves."""
    trades = result.trades
    if trades.is_empty():
        page.text("Trades", "There were none.")
        return
    _add_histogram(page, trades["pnl"])
    _add_groups(page, result, "exit_reason", "Exit")
    if trades["tag"].drop_nulls().n_unique() > 1:
        _add_groups(page, result, "tag", "Tag")
    if len(result.market.universe) > 1:
        _add_groups(page, result, "symbol", "Symbol")
    shown, caption = _largest(trades)
    caption = caption and f"{caption} {_EXPORT}."
    caption = (
        f"From flat to flat, after costs. An open trade is valued at the last close. {caption}"
    )
    _table(page, result, "Trades", shown, _TRADES, caption)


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
    _table(page, result, "Refused orders", shown, _REFUSALS, caption * (len(shown) < len(refusals)))
