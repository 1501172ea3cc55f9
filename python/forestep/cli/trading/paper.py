"""`forestep paper`."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table
from forestep.cli.common.parsing import named_plugin
from forestep.cli.trading.backtest import load_benchmark
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.errors import ForestepError
from forestep.params import parse_assignments
from forestep.report import write_report
from forestep.report.trading import account
from forestep.report.trading.bar_notes import brief_notes
from forestep.time import stamp_text
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.feeds.feed import Feed
from forestep.trading.feeds.file_feed import FileFeed
from forestep.trading.paper.events import ROUTINE, Event, EventKind
from forestep.trading.paper.orders import next_order_rows
from forestep.trading.paper.trader import PaperTrader
from forestep.trading.results import summary

_FILLS_SHOWN = 10
# Writing the report and the tables takes at most this share of the time.
_SHARE_FOR_OUTPUTS = 0.1


def _feed(text: str, sources: Sequence[str], reading: BarFlags) -> Feed:
    feed: Feed = named_plugin("feed", text, **{"sources": sources} if sources else {})
    if isinstance(feed, FileFeed):
        feed.reading = reading.keywords()
    elif unused := [
        name for name, one in reading.keywords().items() if one != BarFlags().keywords()[name]
    ]:
        raise ForestepError(f"--{unused[0].replace('_', '-')} is for files, not for another feed.")
    return feed


def _show_round(
    trader: PaperTrader, events: Sequence[Event], said: Sequence[str], *, quiet: bool
) -> list[str]:
    """Print what has happened, and the remarks that are new. Returns all of those that hold."""
    if trader.session and any(event.kind is EventKind.STARTED for event in events):
        note(*brief_notes(trader.session.bars))
    fills = [event for event in events if event.kind is EventKind.FILL]
    skipped = {event.number for event in fills[:-_FILLS_SHOWN]}
    if skipped and not quiet:
        print(f"{len(skipped):,} earlier fills are in the journal.")
    for event in events:
        if event.kind not in ROUTINE:
            note(f"{event.time}  {event.text}")
        elif not quiet and event.number not in skipped:
            print(f"{event.time}  {event.text}", flush=True)
    remarks = trader.remarks()
    note(*(line for line in remarks if line not in said))
    return remarks


def _follow(
    trader: PaperTrader, every: float | None, write_outputs: Callable[[], None], *, quiet: bool
) -> None:
    """Trade until Ctrl-C, and keep the outputs current."""
    said: list[str] = []
    shown, unwritten, due = None, False, 0.0
    try:
        for events in trader.follow(every):
            said = _show_round(trader, events, said, quiet=quiet)
            if not trader.session:
                continue
            unwritten |= bool(events)
            if trader.session.end != shown:
                shown, unwritten = trader.session.end, True
                _print_status(trader)
            if unwritten and (began := time.monotonic()) >= due:
                write_outputs()
                unwritten, due = False, began + (time.monotonic() - began) / _SHARE_FOR_OUTPUTS
    except KeyboardInterrupt:
        if not (trader.session and trader.in_step_with_journal):
            raise


def _print_status(trader: PaperTrader) -> None:
    if session := trader.session:
        held = [f"{qty:,.8g} {symbol}" for symbol, qty in session.positions.items()]
        holds = f"{len(held):,} positions" if len(held) > 4 else ", ".join(held) or "nothing"
        print(
            f"{stamp_text(session.time)}  Equity {session.equity:,.2f}, cash {session.cash:,.2f}, "
            f"holding {holds}.",
            flush=True,
        )


def _print_account(trader: PaperTrader) -> None:
    result = trader.result
    if trader.session and not trader.session.started:
        print(*result.notes, sep="\n")
        return
    print("", result, sep="\n")
    tables = {
        "Positions": account.position_rows(result),
        "Next orders": next_order_rows(result),
    }
    for title, (header, *rows) in tables.items():
        print(f"\n{title}" if rows else f"\n{title}: none")
        if rows:
            print_table(header, rows, left=3 if title == "Next orders" else 1)


def command(
    name: flags.StrategyName,
    /,
    *bars: Annotated[str, Parameter(help="Files or folders to follow, or the symbols of a feed.")],
    journal: Path,
    params: flags.Params = (),
    once: flags.Switch = False,
    feed: str = "files",
    notify: flags.Repeated = (),
    every: float | None = None,
    wait: float = 60.0,
    delisted: flags.Repeated = (),
    benchmark: str | None = None,
    guard: flags.Guard = True,
    export: flags.Export = None,
    export_format: flags.ExportFormat = "csv",
    report: flags.Report = None,
    json: flags.Json = False,
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> Mapping[str, Any]:
    """Trade new bars as they close, on a simulated account. No real order is sent.

    Parameters
    ----------
    journal
        The file that keeps the run. With an existing one, the run goes on where it stopped.
    once
        Take the bars that are there, and exit.
    feed
        A feed plugin and its parameters, as in ccxt,exchange=kraken,timeframe=1h.
    notify
        A notifier plugin and its parameters, as in json-lines,path=events.jsonl. Repeat it for more.
    every
        Seconds between two looks at the feed. By default 1 for files, and 5 for an exchange.
    wait
        Seconds for which the newest bars wait for a symbol that lags.
    delisted
        A symbol whose bars have ended for good. Repeat it for more.
    benchmark
        A file of bars, or one of the symbols, to measure alpha and beta against.
    """
    if broker.finer and not once:
        raise ForestepError("Finer bars are read only at the start, so --finer needs --once.")
    source = _feed(feed, bars, reading)
    files = [Path(one) for one in bars] if isinstance(source, FileFeed) else []
    inputs = [name, *params, feed, benchmark, *reading.inputs(files), *broker.inputs()]
    outputs.check(inputs, journal, *outputs.exported(export, export_format), report=report)
    outside: dict[str, Any] = {"data": reading.sources() or None, "members": reading.members}
    trader = PaperTrader(
        registry.create("strategy", name, **parse_assignments(params)),
        source,
        journal,
        notifiers=[named_plugin("notifier", text) for text in notify],
        wait=wait,
        delisted=delisted,
        guard=guard,
        **broker.keywords(reading) | outside,
    )

    def write_outputs() -> None:
        if benchmark is not None and trader.session:
            try:
                index = load_benchmark(benchmark, dict(trader.session.bars), reading)
                trader.result.benchmark = Benchmark(index, trader.result.market)
            except ForestepError as error:  # The first days are too few, and trading must go on.
                if (text := f"There is no alpha or beta yet. {error}") not in trader.result.notes:
                    trader.result.notes.append(text)
        if export:
            trader.result.export(export, export_format)
        if report:
            write_report(trader, report, reload_seconds=None if once else 60)

    with trader:
        if trader.session:
            note(f"Going on with {journal} after {stamp_text(trader.session.time)}.")
        if once:
            _show_round(trader, trader.poll(), [], quiet=json)
        else:
            _follow(trader, every, write_outputs, quiet=json)
            note(f"Stopped. The same command goes on from {journal}.")
        write_outputs()
        if json:
            note(*summary.remarks(trader.result))
        else:
            _print_account(trader)
        note(*(f"Wrote {path}" for path in (export, report) if path))
        return summary.answer(trader.result)
