"""Dividends and splits: each is either in the prices or left to the broker, never both."""

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.cleaning import carried
from forestep.trading.data.readers.rows import Rows

# A smaller split than about 5 for 4 cannot be told from an ordinary move.
_PLAIN_SPLIT = 0.2
_ADJUSTING = {"adj_close", "adj_factor", "adj_divisor", "split"}


def _factor(rows: Rows) -> Floats | None:
    """What scales each close to the newest shares, from a column of factors.

    Vendors give a running factor or each event's own, and may have applied it already. The prices
    tell which: the right reading leaves no jump where the factor has a large one.
    """
    values = rows.values
    written = values["adj_factor"] if "adj_factor" in values else 1 / values["adj_divisor"]
    usable = np.isfinite(written) & (written > 0)
    if not usable.any():
        return None
    running = np.diff(np.log(carried(np.where(usable, written, np.nan))))
    own = np.where(usable, written, 1.0)
    events = -np.log(own[1:])
    readings = [running, -running, np.zeros_like(running)]
    listed = own != 1
    if listed.any() and not (listed[1:] & listed[:-1]).any():
        readings.insert(1 if listed[[0, -1]].any() and listed.sum() == 1 else 0, events)
    large = (np.abs(running) > _PLAIN_SPLIT) | (
        (np.abs(events) > _PLAIN_SPLIT) & (len(readings) > 3)
    )
    moves = np.diff(np.log(np.abs(values["close"])))[large]
    steps = min(readings, key=lambda steps: float(np.nansum(np.abs(moves + steps[large]))))
    if steps is events:
        values.setdefault("split", 1 / own)
        return np.cumprod(own[::-1])[::-1] / own
    if running.any() and not steps.any():
        rows.notes.append("The prices already hold the adjustment factor: it is not applied again.")
        return np.ones(len(rows))
    factor = carried(np.where(usable, written, np.nan))
    relative: Floats = factor / factor[-1] if steps is running else factor[-1] / factor
    return relative


def _with_missed_splits(rows: Rows, adjusted: Floats) -> Floats:
    """A vendor may list a split and fail to adjust for it: its adjusted close still jumps."""
    size = np.log(rows.values["split"])
    jump = np.log(np.abs(np.append(adjusted[:1], adjusted[:-1]) / adjusted))
    missed = (np.abs(size) > _PLAIN_SPLIT) & (np.abs(jump - size) < np.abs(jump) / 2)
    if not missed.any():
        return adjusted
    rows.notes.append(
        f"The adjusted close misses {missed.sum():,} listed split(s), which now count."
    )
    splits = np.where(missed, rows.values["split"], 1.0)
    return adjusted / (np.cumprod(splits[::-1])[::-1] / splits)


def _adjusted_close(rows: Rows) -> Floats | None:
    """The adjusted close of each bar, if the table has one. A blank keeps the factor before it."""
    values, close = rows.values, rows.values["close"]
    factor = _factor(rows) if "adj_factor" in values or "adj_divisor" in values else None
    if "adj_close" in values:
        given = values["adj_close"]
        given = np.where(np.isfinite(given) & (given != 0), given, np.nan)
    elif factor is not None:
        given = close * factor
    elif rows.adjusted_only and "split" in values:
        given = close
    else:
        return None
    blank = np.isnan(given)
    if blank.all():
        return None
    given = np.where(blank, close * carried(given / close), given) if blank.any() else given
    return _with_missed_splits(rows, given) if "split" in values else given


def _scale(rows: Rows, adjusted: Floats) -> None:
    values, close = rows.values, rows.values["close"]
    changed = adjusted != close
    rows.refuse(
        changed & ~(adjusted * close > 0),
        "the close {close} and the adjusted close give no positive factor to scale prices by. "
        "Pass --no-adjust (adjust=False) to use the prices as written",
    )
    traded = close
    if "split" in values:
        held = _splits_in_prices(rows, adjusted)
        applied, undone = (np.where(own, values["split"], 1.0) for own in (~held, held))
        # Some vendors' plain close is itself adjusted for splits.
        traded = close * np.cumprod(undone[::-1])[::-1] / undone
        if "volume" in values:
            values["volume"] = values["volume"] * np.cumprod(applied[::-1])[::-1] / applied
    if "adj_volume" in values:
        values["volume"] = values["adj_volume"]
    if (traded != adjusted).any():
        values.setdefault("raw_close", traded)
    if changed.any():
        for role in ("open", "high", "low", "spread"):
            if role in values:
                # Dividing first keeps a price that equals the close equal to it.
                values[role] = np.where(changed, values[role] / close * adjusted, values[role])
        values["close"] = adjusted
        rows.notes.append("Prices are adjusted for dividends and splits, by the adjusted close.")


def _splits_in_prices(rows: Rows, adjusted: Floats | None) -> NDArray[np.bool_]:
    """For each bar, whether the prices already hold its split: they do not jump by it."""
    split, close = rows.values["split"], rows.values["close"]
    level = close if adjusted is None else close / adjusted
    jump = np.log(np.abs(np.concatenate([level[:1], level[:-1]]) / level))
    size = np.log(split)
    held = np.abs(jump) < np.abs(jump - size)
    if adjusted is None:
        held = np.where(np.abs(size) > _PLAIN_SPLIT, held, rows.auto_adjusted)
    held[0] = rows.auto_adjusted
    return held & (split != 1)  # type: ignore[no-any-return]


def apply_adjustment(rows: Rows, adjust: bool) -> bool:
    """Scale the prices if asked and able. Returns whether they now hold every listed event."""
    if not rows.adjusted_only and _ADJUSTING.isdisjoint(rows.values):
        return False
    with np.errstate(all="ignore"):
        return _adjust(rows, adjust)


def _adjust(rows: Rows, adjust: bool) -> bool:
    values = rows.values
    adjusted = _adjusted_close(rows)
    if adjust and adjusted is not None:
        _scale(rows, adjusted)
        return True
    if rows.adjusted_only:
        return "dividend" in values or "split" in values
    if "split" not in values:
        return False
    held = _splits_in_prices(rows, adjusted)
    if adjusted is None and rows.auto_adjusted and (held == (values["split"] != 1)).all():
        rows.notes.append(
            "With 'Stock Splits' and no adjusted close, the prices count as already adjusted: "
            "dividends and splits are not applied again."
        )
        return True
    if held.any():
        values["split"] = np.where(held, 1.0, values["split"])
        rows.notes.append(f"The prices already hold {held.sum():,} split(s): not applied again.")
    return False
