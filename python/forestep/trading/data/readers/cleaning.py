"""The one policy for dirty bars. Whatever it changes, it counts."""

from typing import Literal

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.data.bars import Floats
from forestep.trading.data.flaws import Flaw, Flaws
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.vocabulary import PRICES

Duplicates = Literal["refuse", "first", "last"]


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
    ticks = rows.time.view(np.int64)
    rises, falls = (ticks[1:] > ticks[:-1]).sum(), (ticks[1:] < ticks[:-1]).sum()
    if rises and falls and len(rows.sources) == 1:
        done.append(f"sorted {min(rises, falls):,} that stood out of order")
    return rows.take(np.argsort(ticks, kind="stable")) if falls else rows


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
        if 3 * conflicts.sum() > len(rows) > 5:
            advice = (
                "If the table holds several symbols, name their column with --columns symbol=NAME. "
                "If a spreadsheet cut the stamps short, export the data again"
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
    for role in ("volume", "adj_volume", "dividend", "split", "spread"):
        if role not in values or values[role].min() > 0:
            continue
        rows.refuse(values[role] < 0, f"the {role} {{{role}}} is negative")
        blank = np.isnan(values[role])
        if blank.all():
            del values[role]
        elif role == "split":
            values[role] = np.where(values[role] > 0, values[role], 1.0)
        elif blank.any():
            values[role] = (
                carried(values[role]) if role == "spread" else np.nan_to_num(values[role])
            )
            if role == "volume":
                done.append(f"took a blank volume as 0 in {blank.sum():,}")


def clean(rows: Rows, duplicates: Duplicates) -> tuple[Rows, list[str]]:
    """Sound rows, oldest first, and a phrase for each kind of repair. There may be no rows left."""
    done: list[str] = []
    if "open" not in rows.values:
        rows.values.update(dict.fromkeys(PRICES, rows.values["close"]))
        rows.notes.append("There are closes only: each bar opens and closes at one price.")
    flaws = _flaws(rows)
    if Flaw.ODD_PRICE in flaws:
        _blank_zeros(rows, done)
        priced = ~np.isnan(rows.values["close"])
        if not priced.all():
            done.append(f"dropped {(~priced).sum():,} with no close")
            rows = rows.take(np.flatnonzero(priced))
        _fill_prices(rows, done)
        flaws = _flaws(rows)
    if not len(rows):
        return rows, done
    _check(rows, flaws)
    _fill_extras(rows, done)
    if Flaw.UNORDERED in flaws:
        rows = _without_duplicates(_in_order(rows, done), duplicates, done)
    return rows, done
