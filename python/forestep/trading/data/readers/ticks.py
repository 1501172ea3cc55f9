"""Trades and quotes: rows that have one price each, and may share a stamp."""

import numpy as np

from forestep.errors import ForestepError
from forestep.tables import Stamps, Table, name_key
from forestep.time import DAY, MINUTE, SECOND, ticks
from forestep.trading.data.readers.rows import Rows

_SIZES = ("size", "amount", "lastsize", "tradesize", "lastqty", "tradeqty", "shares", "现量")
_SAMPLE = 2_000


def size_column(table: Table) -> int | None:
    """The column of each trade's quantity. In a table of bars, an amount would be money."""
    keys = list(map(name_key, table.names))
    named = (keys.index(size) for size in _SIZES if size in keys)
    return next(iter(table.fits("volume")), next(named, None))


def are_ticks(table: Table, stamps: Stamps, several_symbols: bool) -> bool:
    """Whether the rows of a table are single trades or quotes, and no bars."""
    if any(role in table for role in ("open", "high", "low", "adj_close")):
        return False
    local = stamps.local[:_SAMPLE]
    sample = ticks(local[~np.isnat(local)])
    repeated = not several_symbols and 5 * int(np.count_nonzero(sample[1:] == sample[:-1])) > len(
        sample
    )
    if (sample % MINUTE).any():
        return repeated or not ("close" in table and "close" in name_key(table.name("close")))
    # Some vendors stamp trades with their minute alone.
    return bool(repeated and (sample % DAY).any()) and size_column(table) is not None


def _own_sizes(rows: Rows) -> None:
    """A sale's size may be negative, and a feed may give the day's running total instead."""
    volume = rows.values["volume"]
    steps = np.diff(volume[:_SAMPLE])
    if len(steps) >= 50 and (steps < 0).mean() < 0.01 and (steps > 0).mean() > 0.1:
        steps = np.diff(volume, prepend=volume[0])
        rows.values["volume"] = np.where(steps < 0, volume, steps)
        rows.notes.append("The volume is a running total: each tick has its increase.")
    elif np.fmin.reduce(volume) < 0:
        rows.values["volume"] = np.abs(volume)


def sorted_ticks(rows: Rows) -> Rows:
    """The ticks that have a price, oldest first."""
    prices = rows.values["close"]
    if not prices.min() > 0:
        rows = rows.take(np.flatnonzero((prices > 0) | (prices < 0)))
    stamps = ticks(rows.time)
    if falls := np.count_nonzero(stamps[1:] < stamps[:-1]):
        rows.refuse(np.isnat(rows.time), "there is a price but no time")
        # In a file that is newest first, so are the ticks that share a stamp.
        order = np.arange(len(rows))[
            :: -1 if falls > np.count_nonzero(stamps[1:] > stamps[:-1]) else 1
        ]
        rows = rows.take(order[np.argsort(stamps[order], kind="stable")])
    sample = np.abs(rows.values["close"][:_SAMPLE])
    if len(sample) > 10 and (np.abs(np.diff(np.log(sample))) > 0.1).mean() > 0.3:
        raise ForestepError(
            f"{rows.sources[0]}: the price leaps from row to row, so these are not the ticks of one "
            "symbol. Name the column of symbols with --columns symbol=NAME."
        )
    if "volume" in rows.values and len(rows):
        _own_sizes(rows)
    return rows


def set_apart(rows: Rows) -> None:
    """Give ticks that share a stamp a microsecond each, and keep them all in their own second.

    The last keeps the stamp, since its price is the one that stood, unless the second begins there.
    """
    stamps, count = ticks(rows.time), np.arange(len(rows))
    if (stamps[1:] > stamps[:-1]).all():
        return
    earlier = np.minimum.accumulate((stamps - count)[::-1])[::-1] + count
    apart = np.maximum.accumulate(np.maximum(earlier, stamps // SECOND * SECOND) - count) + count
    shift = (apart - stamps).view("m8[us]")
    rows.time = rows.time + shift
    rows.local = rows.local + shift if rows.zoned else rows.time
