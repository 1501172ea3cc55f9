"""Where an account stands after its last bar."""

from forestep.report.common.page import Page
from forestep.trading import Result
from forestep.trading.paper.orders import next_order_rows


def position_rows(result: Result) -> list[list[str]]:
    """A header, then a row of text for each open position."""
    market, equity = result.market, result.equity[-1]
    trades = result.trades.filter("open").rows_by_key("symbol", named=True, unique=True)
    rows = [["Symbol", "Quantity", "Entry price", "Last price", "Value", "Weight", "Profit"]]
    values = (
        dict(zip(market.universe, market.holdings(result.records)[-1], strict=True))
        if trades
        else {}
    )
    for symbol, qty in result.positions.items():
        trade, value = trades[symbol], values[symbol]
        prices = (qty, trade["entry_price"], market.traded(symbol).close[-1])
        weight = f"{value / equity:.1%}" if equity > 0 else ""
        rows.append(
            [
                symbol,
                *(f"{one:,.7g}" for one in prices),
                f"{value:,.2f}",
                weight,
                f"{trade['pnl']:z,.2f}",
            ]
        )
    return rows


def add_account(page: Page, result: Result) -> None:
    """The open positions and the orders for the next bar, where there are any."""
    header, *rows = position_rows(result)
    if rows:
        page.table(
            "Open positions", header, rows, caption="Profit is that of the whole open trade."
        )
    header, *rows = next_order_rows(result)
    if rows:
        caption = "What would be sent now. Quantities are estimated at the last close."
        page.table("Next orders", header, rows, caption=caption, left=3)
