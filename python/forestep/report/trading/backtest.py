"""The report of a backtest."""

from collections.abc import Sequence

from forestep.report.common.page import Page
from forestep.report.trading import account, candles, equity, ledger, risk
from forestep.report.trading.bar_notes import reading_notes, synthetic_notes
from forestep.trading import Result
from forestep.trading.results import summary


def opening(result: Result, prefix: str = "", remarks: Sequence[str] = ()) -> Page:
    """A page with the run's title, its remarks and its headline figures."""
    stats, held = result.stats, result.market.buy_and_hold_statistics
    notes = [*synthetic_notes(result.market.universe), *remarks, *summary.remarks(result)]
    page = Page(prefix + summary.title(result), summary.scope(result), dict.fromkeys(notes))

    def text(name: str) -> str:
        return summary.figure_text(name, stats[name])

    compared = ("final_equity", "total_return", "annual_return", "sharpe", "max_drawdown")
    tiles = [
        (
            summary.FIGURES[name][0],
            text(name),
            f"buy and hold {summary.figure_text(name, held[name])}",
        )
        for name in compared
    ]
    tiles.append(("Trades", text("trades"), f"win rate {text('win_rate')}"))
    if result.benchmark:
        tiles.append(("Alpha", text("alpha"), f"beta {text('beta')} to {result.benchmark.symbol}"))
    page.figures(tiles)
    return page


def add_details(page: Page, result: Result, *, with_account: bool = False) -> None:
    """All that follows the equity curve."""
    candles.add_candles(page, result)
    equity.add_monthly_returns(page, result)
    ledger.add_figures(page, result)
    ledger.add_costs(page, result)
    risk.add_drawdowns(page, result)
    risk.add_rolling_sharpe(page, result)
    risk.add_positions(page, result)
    ledger.add_trades(page, result)
    if with_account:
        account.add_account(page, result)
    ledger.add_refusals(page, result)
    page.text("How the data was read", *reading_notes(result.market.universe))


def backtest_page(result: Result) -> Page:
    """The whole report, to which more sections can be added."""
    page = opening(result)
    equity.add_curves(page, result)
    add_details(page, result, with_account=True)
    return page
