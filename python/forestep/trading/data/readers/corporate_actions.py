"""Dividends and splits: each is either in the prices or left to the broker, never both."""

import numpy as np
from numpy.typing import NDArray

from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.cleaning import carried
from forestep.trading.data.readers.rows import Rows

# A smaller split than about 5 for 4 cannot be told from an ordinary move.
_PLAIN_SPLIT = 0.2


def _adjusted_close(rows: Rows) -> Floats | None:
    """The adjusted close of each bar, if the table has one. A blank keeps the factor before it."""
    values, close = rows.values, rows.values["close"]
    if "adj_close" in values:
        given = np.where(values["adj_close"] == 0, np.nan, values["adj_close"])
    elif "adj_factor" in values:
        given = close * values["adj_factor"] / carried(values["adj_factor"])[-1]
    else:
        return None
    blank = np.isnan(given)
    if blank.all():
        return None
    return np.where(blank, close * carried(given / close), given) if blank.any() else given


def _scale(rows: Rows, adjusted: Floats) -> None:
    values, close = rows.values, rows.values["close"]
    changed = adjusted != close
    rows.refuse(
        changed & ~(adjusted * close > 0),
        "the close {close} and the adjusted close give no positive factor to scale prices by. "
        "Pass --no-adjust (adjust=False) to use the prices as written",
    )
    if "adj_volume" in values:
        values["volume"] = values["adj_volume"]
    elif "split" in values and "volume" in values:
        splits = np.where(_splits_in_prices(rows, adjusted), 1.0, values["split"])
        values["volume"] = values["volume"] * np.cumprod(splits[::-1])[::-1] / splits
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


@np.errstate(all="ignore")
def apply_adjustment(rows: Rows, adjust: bool) -> bool:
    """Scale the prices if asked and able. Returns whether they now hold every listed event."""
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
