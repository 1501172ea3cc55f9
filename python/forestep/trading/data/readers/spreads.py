"""The spread of each bar, from whichever quotes its table has."""

import numpy as np

from forestep.trading.data.bars import Floats
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.vocabulary import PRICES, QUOTES

_MOST_DECIMALS = 8


def _point(prices: Floats) -> float:
    """The last decimal place that the prices use."""
    sample = prices[:: max(1, len(prices) // 2000)]
    sample = sample[np.isfinite(sample)]
    for decimals in range(_MOST_DECIMALS):
        scaled = sample * 10**decimals
        if (np.abs(scaled - np.rint(scaled)) <= 1e-7 * np.abs(scaled)).all():
            return 10.0**-decimals
    return 10.0**-_MOST_DECIMALS


def settle_spread(rows: Rows, in_points: bool, decimals: int) -> None:
    """Replace the columns of quotes by one spread, in price units.

    A point is the last of the `decimals` that prices are written with, though no price may use it.
    """
    values = rows.values
    quotes = {role: values.pop(role) for role in QUOTES if role in values}
    if "spread" in quotes:
        spread = quotes["spread"]
        if in_points and not (spread % 1 > 0).any():
            point = min(_point(values[role]) for role in PRICES if role in values)
            point = min(point, 10.0**-decimals)
            rows.notes.append(
                f"The spread is in points of {point:.{_MOST_DECIMALS}f}".rstrip("0").rstrip(".")
                + "."
            )
            spread = spread * point
        elif 2 * (spread > np.abs(values["close"]) / 20).sum() > len(rows):
            rows.notes.append("Left out the spread column: it is too large to be in price units.")
            return
    elif "ask_open" in quotes and "open" in values:
        spread = quotes["ask_open"] - values["open"]
    elif "ask_close" in quotes:
        spread = quotes["ask_close"] - values["close"]
    elif "ask" in quotes and "bid" in quotes:
        spread = quotes["ask"] - quotes["bid"]
        spread[quotes["bid"] <= 0] = np.nan
    else:
        return
    crossed = spread < 0
    values["spread"] = np.where(crossed, np.nan, spread) if crossed.any() else spread
