"""Splits that the bars do not list, and the prices of their day behind continuous ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep._core import trading as core
from forestep.errors import ForestepError, unknown
from forestep.time import moment, stamp_text
from forestep.trading.data.arrays import sealed
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.settings import is_number

PRICES = ("open", "high", "low", "close")
_EXAMPLE = 'splits must look like {"AAPL": {"2014-06-09": 7}}, with ratios above 0.'


def splits_by_symbol(splits: Any, members: Mapping[str, Bars]) -> dict[str, dict[int, float]]:
    """The ratio of each stated split, by symbol and by the bar that it belongs to."""
    if not isinstance(splits, Mapping):
        raise ForestepError(_EXAMPLE)
    if len(members) == 1 and all(map(is_number, splits.values())):
        splits = {next(iter(members)): splits}
    found: dict[str, dict[int, float]] = {}
    for symbol, dated in splits.items():
        if not isinstance(dated, Mapping) or not all(
            is_number(ratio) and 0 < ratio < np.inf for ratio in dated.values()
        ):
            raise ForestepError(_EXAMPLE)
        if symbol not in members:
            raise ForestepError(unknown("symbol in splits", symbol, members))
        clock = np.maximum.accumulate(members[symbol].local_time)
        bars = {
            int(clock.searchsorted(moment(date, "A split's date"))): r for date, r in dated.items()
        }
        found[symbol] = {bar: float(ratio) for bar, ratio in bars.items() if 0 < bar < len(clock)}
    return found


def with_splits(bars: Bars, stated: Mapping[int, float], detect: bool, notes: list[str]) -> Bars:
    """The bars with these splits listed, and with `detect` every gap that looks like one too."""
    if bars.split_in_prices or (bars.adjusted and not stated):
        return bars
    if bars.adjusted:
        raise ForestepError(
            f"The prices of {bars.symbol} are adjusted already, so it takes no splits."
        )
    listed = np.ones(len(bars)) if bars.split is None else bars.split
    split = listed.copy()
    if detect:
        apparent = core.apparent_splits(bars.open, bars.close, bars.volume)
        np.copyto(split, apparent, where=(apparent > 0) & (listed == 1))
    split[list(stated)] = list(stated.values())
    added = np.flatnonzero(split != listed)
    if detect and len(added):
        found = ", ".join(
            f"{split[bar]:.4g} on {stamp_text(bars.local_time[bar])}" for bar in added[:6]
        )
        notes.append(
            f"{bars.symbol} is taken to have split by {found}{', ...' * (len(added) > 6)}."
        )
    return bars.replaced({"split": sealed(split)}) if len(added) else bars


def split_scale(bars: Bars) -> Floats:
    """For bars from `split_adjusted`: their prices over those that traded."""
    assert bars.split is not None
    assert bars.raw_close is not None
    scale: Floats = np.cumprod(bars.split, dtype=float)
    # A slice of them has lost the splits before it, but its first bar still shows their product.
    if len(bars) and bars.raw_close[0]:
        scale *= float(f"{bars.close[0] / bars.raw_close[0] / scale[0]:.12g}")
    return scale


def as_traded(bars: Bars) -> Bars:
    """Undo `split_adjusted`."""
    scale, arrays = split_scale(bars), bars.arrays()
    prices = {
        name: (arrays[name] / scale).round(10) for name in (*PRICES, "spread") if name in arrays
    }
    changes = {
        name: sealed(array) for name, array in (prices | {"volume": bars.volume * scale}).items()
    }
    return bars.replaced({**changes, "raw_close": None, "split_in_prices": False})
