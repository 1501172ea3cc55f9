"""Vendors' conventions that make sound rows look wrong. Each is known by what the rows show."""

import re
from collections.abc import Sequence

import numpy as np

from forestep.tables import name_key
from forestep.time import DAY, HOUR, ticks
from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.vocabulary import PRICES, QUOTES

_TURNOVER = re.compile(r"(?:sdq)?amount|money|turnover(?:value)?|成交金?[额額].?")
_OPEN_INTEREST = re.compile(r"oi|openint.*|持仓量?|hold")
_LOT = 100
_NIGHT, _DAWN = 18 * HOUR, 6 * HOUR


def from_fixed_point(values: dict[str, Floats], names: Sequence[str], notes: list[str]) -> None:
    """Binary feeds, which stamp an event and its receipt, give prices in whole billionths."""
    if not {"tsevent", "tsrecv"} & set(map(name_key, names)):
        return
    sample = np.abs(values["close" if "close" in values else "bid"][:1000])
    sample = sample[sample > 0]
    if len(sample) and sample.min() >= 1e5 and not (sample % 1).any():
        for role in values.keys() & {*PRICES, *QUOTES}:
            # The largest integer stands for no price.
            values[role] = np.where(values[role] < 9e18, values[role] / 1e9, np.nan)
        notes.append("The prices are written in billionths.")


def unflag_midpoints(rows: Rows, done: list[str]) -> None:
    """A minus before a close inside a positive range says that it is the middle of bid and ask."""
    low, high, close = (rows.values[role] for role in ("low", "high", "close"))
    if count := np.count_nonzero(flagged := (low > 0) & (low <= -close) & (-close <= high)):
        rows.values["close"] = np.where(flagged, -close, close)
        done.append(f"took a negative close as the midpoint of bid and ask in {count:,}")


def lots_to_shares(rows: Rows) -> None:
    """Chinese exchanges count volume in lots of 100. The turnover, perhaps in thousands, shows it."""
    keys = {name_key(name): name for name in rows.extras}
    turnover = next(filter(_TURNOVER.fullmatch, keys), None)
    if turnover is None or "volume" not in rows.values or any(map(_OPEN_INTEREST.fullmatch, keys)):
        return
    # Adjusted prices are the traded ones only in the newest bars.
    money, volume, close = (
        column[-20:]
        for column in (rows.extras[keys[turnover]], rows.values["volume"], rows.values["close"])
    )
    traded = (money > 0) & (volume > 0) & (close > 0)
    if not traded.any():
        return
    ratio = np.median(money[traded] / (volume[traded] * close[traded]))
    if any(0.85 < ratio / lots < 1.15 for lots in (_LOT, _LOT / 1_000)):
        rows.values["volume"] = rows.values["volume"] * _LOT
        rows.notes.append("The volume is written in lots of 100 shares, as the turnover shows.")


def redate_nights(rows: Rows, done: list[str]) -> None:
    """Futures exchanges give a night session the date of the trading day that follows it.

    The file's order shows it: within one date, the evening stands before the morning.
    """
    local = ticks(rows.local)
    steps = np.diff(local)
    order = slice(None, None, -1 if (steps < 0).sum() > (steps > 0).sum() else 1)
    day, clock = np.divmod(local[order], DAY)
    back = np.flatnonzero(np.diff(local[order]) < 0)
    overnight = (day[back] == day[back + 1]) & (clock[back] >= _NIGHT) & (clock[back + 1] < _NIGHT)
    evening = clock >= _NIGHT
    # An evening that follows its own day's session is no such night.
    in_order = (day[1:] == day[:-1]) & evening[1:] & ~evening[:-1]
    if not len(back) or not overnight.all() or in_order.any():
        return
    days = np.unique(day)
    before_first = np.busday_offset(days[:1].view("M8[D]"), -1, "forward").view(np.int64)
    before = np.append(before_first, days)[np.searchsorted(days, day)]
    true_day = np.select([evening, clock < _DAWN], [before, before + 1], day)
    shift = ((true_day - day)[order] * DAY).view("m8[us]")
    rows.time = rows.time + shift
    rows.local = rows.local + shift if rows.zoned else rows.time
    done.append(f"moved {np.count_nonzero(shift):,} of night sessions back to their own dates")
