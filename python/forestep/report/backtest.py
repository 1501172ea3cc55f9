"""The report of a backtest."""

from forestep.files import StrPath
from forestep.report import candles, equity, ledger
from forestep.report.page import Page
from forestep.trading import Result, summary
from forestep.trading.sample import SYNTHETIC_NOTE

_MOST_DATA_NOTES = 30


def _headline(page: Page, result: Result) -> None:
    stats, held = result.stats, result.market.buy_and_hold_statistics

    def text(name: str) -> str:
        return summary.figure_text(name, stats[name])

    compared = ("final_equity", "total_return", "annual_return", "sharpe", "max_drawdown")
    tiles = [
        (
            summary.FIGURES[name][0],
            text(name),
            f"Buy and hold {summary.figure_text(name, held[name])}",
        )
        for name in compared
    ]
    page.figures([*tiles, ("Trades", text("trades"), f"Win rate {text('win_rate')}")])


def _data_notes(result: Result) -> list[str]:
    """How the bars were read, with each note once and the symbols that it is about."""
    universe = result.market.universe
    about: dict[str, list[str]] = {}
    for symbol, bars in universe.items():
        for note in bars.notes:
            about.setdefault(note, []).append(symbol)
    notes = [
        note
        if len(symbols) == len(universe)
        else f"{', '.join(symbols) if len(symbols) <= 4 else f'{len(symbols):,} symbols'}: {note}"
        for note, symbols in about.items()
        if note != SYNTHETIC_NOTE
    ]
    left_out = len(notes) - _MOST_DATA_NOTES
    return notes[:_MOST_DATA_NOTES] + [f"And {left_out:,} more: see forestep inspect."] * (
        left_out > 0
    )


def backtest_page(result: Result) -> Page:
    """The whole report, to which more sections can be added."""
    synthetic = any(SYNTHETIC_NOTE in bars.notes for bars in result.market.universe.values())
    notes = [SYNTHETIC_NOTE] * synthetic + summary.remarks(result)
    page = Page(summary.title(result), summary.scope(result), dict.fromkeys(notes))
    _headline(page, result)
    equity.add_curves(page, result)
    candles.add_candles(page, result)
    equity.add_monthly_returns(page, result)
    ledger.add_figures(page, result)
    ledger.add_costs(page, result)
    ledger.add_trades(page, result)
    ledger.add_refusals(page, result)
    if data_notes := _data_notes(result):
        page.text("How the data was read", *data_notes)
    return page


def write_report(result: Result, path: StrPath) -> None:
    """Save the report as one HTML file that opens offline."""
    backtest_page(result).write(path)
