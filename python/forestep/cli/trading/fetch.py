"""`forestep fetch`."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags
from forestep.cli.common.console import note, print_table, progress_bar
from forestep.params import parse_assignments
from forestep.time import stamp_text
from forestep.trading.feeds.fetching import fetch


def command(
    feed: str,
    /,
    *symbols: str,
    out: Path,
    params: flags.Params = (),
    start: str | None = None,
    end: str | None = None,
    json: flags.Json = False,
) -> dict[str, Any]:
    """Save a feed's history as Parquet, adding only what is missing.

    Parameters
    ----------
    feed
        A feed plugin's name, such as ccxt, or file.py:Class.
    symbols
        What to fetch, such as BTC/USDT.
    out
        A folder, which gets a file for each symbol, or one .parquet file.
    start
        First date. Without it a file is brought up to date, and a new one gets recent history.
    end
        Last date, inclusive. By default, the latest closed bar.
    """
    named: dict[str, Any] = {"sources": symbols} if symbols else {}
    source = registry.create("feed", feed, **named | parse_assignments(params))
    with progress_bar("Fetching") as progress:
        fetched = fetch(source, out, start=start, end=end, progress=progress)
    rows = [
        one._asdict()
        | {name: stamp_text(getattr(one, name)) for name in ("first", "last") if one.bars}
        for one in fetched
    ]
    if not json:
        print_table(
            ("Symbol", "First", "Last", "Added", "Bars"),
            [
                (
                    r["symbol"],
                    r["first"] or "",
                    r["last"] or "",
                    f"{r['added']:,}",
                    f"{r['bars']:,}",
                )
                for r in rows
            ],
            left=3,
        )
    note(*source.remarks())
    note(*(f"The feed has no bars of {one.symbol} there." for one in fetched if not one.bars))
    note(*(f"Wrote {one.path}" for one in fetched if one.added))
    return {"symbols": rows}
