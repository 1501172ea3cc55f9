"""The one policy for dirty bars. Whatever it changes, it counts."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time import DAY, stamp_text, ticks
from forestep.trading.data.bars import Floats
from forestep.trading.data.flaws import Flaw, Flaws
from forestep.trading.data.readers.conventions import redate_nights, unflag_midpoints
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.ticks import set_apart, sorted_ticks
from forestep.trading.data.readers.vocabulary import PRICES

Duplicates = Literal["refuse", "first", "last"]


class Cleaned(NamedTuple):
    """A phrase for each kind of repair, and the harmless flaws that are left."""

    repairs: list[str]
    flaws: Flaws


def carried(values: Floats) -> Floats:
    """Each NaN replaced by the value before it, or at the start by the first value."""
    known = ~np.isnan(values)
    if known.all():
        return values
    return values[np.maximum.accumulate(np.where(known, np.arange(len(values)), known.argmax()))]


def _flaws(rows: Rows) -> Flaws:
    return Flaws(rows.time, [rows.values[role] for role in PRICES])


def _blank_zeros(rows: Rows, done: list[str]) -> None:
    """A zero stands for a missing price, unless the symbol also trades below zero."""
    prices = np.array([rows.values[role] for role in PRICES])
    if (prices < 0).any():
        count = (prices <= 0).any(axis=0).sum()
        done.append(f"kept {count:,} with prices at or below zero, where returns have no meaning")
    elif count := (prices == 0).any(axis=0).sum():
        rows.values.update(zip(PRICES, np.where(prices == 0, np.nan, prices), strict=True))
        done.append(f"took a price of zero as blank in {count:,}")


def _fill_prices(rows: Rows, done: list[str]) -> None:
    """A bar with a close is kept, and nothing is invented beyond its known prices."""
    open, high, low, close = (rows.values[role] for role in PRICES)
    if count := (np.isnan(open) | np.isnan(high) | np.isnan(low)).sum():
        open = np.where(np.isnan(open), close, open)
        known = np.array([open, high, low, close])
        high = np.where(np.isnan(high), np.nanmax(known, axis=0), high)
        low = np.where(np.isnan(low), np.nanmin(known, axis=0), low)
        rows.values.update(open=open, high=high, low=low)
        done.append(f"filled a blank open, high or low from the bar's other prices in {count:,}")


def _in_order(rows: Rows, done: list[str]) -> Rows:
    """Oldest first. Rows with one stamp keep the order in which they were written."""
    stamps = ticks(rows.time)
    rises, falls = (stamps[1:] > stamps[:-1]).sum(), (stamps[1:] < stamps[:-1]).sum()
    if rises and falls and len(rows.sources) == 1:
        done.append(f"sorted {min(rises, falls):,} that stood out of order")
    return rows.take(np.argsort(stamps, kind="stable")) if falls else rows


def _without_duplicates(rows: Rows, duplicates: Duplicates, done: list[str]) -> Rows:
    later = np.flatnonzero(rows.time[1:] == rows.time[:-1]) + 1
    if not len(later):
        return rows
    conflicts = np.zeros(len(later), bool)
    for column in rows.values.values():
        conflicts |= ~np.isclose(column[later], column[later - 1], 1e-12, 0, equal_nan=True)
    if conflicts.any() and duplicates == "refuse":
        row = later[conflicts.argmax()]
        stamp = stamp_text(rows.local[row])
        advice = "Pass --duplicates first or --duplicates last to keep one"
        closes = np.abs(rows.values["close"][row - 1 : row + 1])
        if 3 * conflicts.sum() > len(rows) > 5 or closes.max() > 1.5 * closes.min():
            advice = (
                "If the table holds several symbols, name their column with --columns symbol=NAME. "
                "If a spreadsheet cut the stamps short, export the data again"
            )
        elif rows.values["high"] is rows.values["close"] and ticks(rows.local)[row] % DAY:
            advice = (
                "If the rows are trades, name their column of sizes with --columns volume=NAME. "
                "If they are closes, pass --duplicates first or --duplicates last to keep one"
            )
        elif not rows.zoned and rows.local[row] != rows.local[row].astype("datetime64[D]"):
            advice += ", or --timezone if the clocks went back"
        raise ForestepError(
            f"{rows.where(row)}: the bar of {stamp} differs from the one at {rows.where(row - 1)} "
            f"({conflicts.sum():,} conflicting duplicate(s) in all). {advice}."
        )
    if exact := (~conflicts).sum():
        done.append(f"dropped {exact:,} exact duplicate(s)")
    if conflicts.any():
        done.append(f"kept the {duplicates} of {conflicts.sum():,} conflicting duplicate(s)")
    return rows.take(np.delete(np.arange(len(rows)), later - (duplicates == "last")))


def _check(rows: Rows, flaws: Flaws) -> None:
    if not flaws.any:
        return
    if Flaw.NO_TIME | Flaw.INVERTED in flaws:
        rows.refuse(flaws.where(Flaw.NO_TIME), "there are prices but no time")
        rows.refuse(flaws.where(Flaw.INVERTED), "the high {high} is below the low {low}")
    for role, outside in (("close", Flaw.CLOSE_OUTSIDE), ("open", Flaw.OPEN_OUTSIDE)):
        if flaws.count(outside) > max(3, len(rows) / 2):
            rows.refuse(
                flaws.where(outside),
                f"the {role} {{{role}}} lies outside the range {{low}} to {{high}}, as in most "
                "rows. Is it adjusted while the others are not, or is it another column? Name the "
                f"right one with --columns {role}=NAME",
            )


def _fill_extras(rows: Rows, done: list[str]) -> None:
    values = rows.values
    for role in ("volume", "adj_volume", "dividend", "split", "spread", "raw_close"):
        if role not in values:
            continue
        least, most = np.minimum.reduce(values[role]), np.maximum.reduce(values[role])
        if most < np.inf and (least > 0 or (least == 0 and role not in ("split", "raw_close"))):
            continue
        rows.refuse(np.isinf(values[role]), f"the {role} is not a finite number")
        if role == "volume" and (values[role] == -1).all():
            # Brokers write that for a market that reports no volume.
            del values[role]
            continue
        rows.refuse(
            (values[role] < 0) & (role != "raw_close"), f"the {role} {{{role}}} is negative"
        )
        blank = np.isnan(values[role])
        if blank.all():
            del values[role]
        elif role in ("split", "raw_close"):
            usual = 1.0 if role == "split" else values["close"]
            values[role] = np.where(values[role] > 0, values[role], usual)
        elif blank.any():
            values[role] = (
                carried(values[role]) if role == "spread" else np.nan_to_num(values[role])
            )
            if role == "volume":
                done.append(f"took a blank volume as 0 in {blank.sum():,}")


def has_events(rows: Rows) -> NDArray[np.bool_]:
    """Whether each row lists a dividend or a split."""
    dividend, split = (rows.values.get(role, np.zeros(len(rows))) for role in ("dividend", "split"))
    listed: NDArray[np.bool_] = (dividend > 0) | ((split > 0) & (split != 1))
    return listed


def _move_events(events: Rows, rows: Rows, done: list[str]) -> None:
    """A dividend or a split on a row without prices goes to the next bar."""
    events.refuse(np.isnat(events.time), "there is a dividend or a split but no time")
    listed = {
        role: events.values.get(role, np.zeros(len(events))) for role in ("dividend", "split")
    }
    dividend = rows.values.get("dividend", np.zeros(len(rows))).copy()
    split = rows.values.get("split", np.ones(len(rows))).copy()
    # Files that overlap list an event twice.
    found = zip(events.time, *map(np.nan_to_num, listed.values()), strict=True)
    for time, paid, ratio in sorted(set(found), reverse=True):
        if (bar := int(rows.time.searchsorted(time))) < len(rows):
            # The dividend is paid on the shares that there are after the bar's splits.
            dividend[bar] += paid / split[bar]
            split[bar] *= ratio or 1
    rows.values |= {
        role: own
        for role, own in (("dividend", dividend), ("split", split))
        if role in events.values
    }
    done.append(f"moved the dividend or split of {len(events):,} of those to the next bar")


def clean(rows: Rows, duplicates: Duplicates, merging: bool = False) -> tuple[Rows, Cleaned]:
    """Sound rows, oldest first. There may be none left. Ticks for `merging` may share a stamp."""
    done: list[str] = []
    if rows.ticks:
        rows = sorted_ticks(rows)
        if not merging:
            set_apart(rows)
            rows.notes.append("Each tick is a bar with one price. To merge them, pass --resample.")
    elif "open" not in rows.values:
        rows.notes.append("There are closes only: each bar opens and closes at one price.")
    if "open" not in rows.values:
        rows.values.update(dict.fromkeys(PRICES, rows.values["close"]))
    flaws, events = _flaws(rows), None
    if Flaw.ODD_PRICE in flaws:
        for role in PRICES:
            rows.refuse(np.isinf(rows.values[role]), f"the {role} is not a finite number")
        unflag_midpoints(rows, done)
        _blank_zeros(rows, done)
        priced = ~np.isnan(rows.values["close"])
        if not priced.all():
            done.append(f"dropped {(~priced).sum():,} with no close")
            events = rows.take(np.flatnonzero(~priced & has_events(rows)))
            rows = rows.take(np.flatnonzero(priced))
        _fill_prices(rows, done)
        flaws = _flaws(rows)
    if not len(rows):
        return rows, Cleaned(done, flaws)
    _check(rows, flaws)
    _fill_extras(rows, done)
    if Flaw.UNORDERED in flaws and not rows.ticks:
        redate_nights(rows, done)
        rows = _without_duplicates(_in_order(rows, done), duplicates, done)
        flaws = _flaws(rows)
    if events:
        _move_events(events, rows, done)
    return rows, Cleaned(done, flaws)
