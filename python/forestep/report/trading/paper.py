"""The report of a paper run: where it stands, what has happened, and a backtest's sections."""

from forestep.report.common.page import Page
from forestep.report.trading import account, backtest, equity
from forestep.trading.paper.events import ROUTINE, Event, EventKind
from forestep.trading.paper.trader import PaperTrader

_MOST_EVENTS = 200


def _add_events(page: Page, title: str, events: list[Event]) -> None:
    if events:
        rows = [(event.time, event.text) for event in events[: -_MOST_EVENTS - 1 : -1]]
        caption = f"The last {_MOST_EVENTS} of {len(events):,}." * (len(events) > _MOST_EVENTS)
        page.table(title, ("Bar", "Event"), rows, caption=caption, left=2)


def paper_page(trader: PaperTrader, reload_seconds: int | None = None) -> Page:
    """With `reload_seconds`, an open browser keeps up with the file."""
    result, events = trader.result, trader.events()
    page = backtest.opening(result, "Paper trading: ", trader.remarks())
    page.reload_seconds = reload_seconds
    account.add_account(page, result)
    _add_events(page, "Latest fills", [event for event in events if event.kind is EventKind.FILL])
    _add_events(page, "Irregularities", [event for event in events if event.kind not in ROUTINE])
    equity.add_curves(page, result)
    backtest.add_details(page, result)
    return page
