"""Joining one source of outside data to the bars of every symbol."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, ticks
from forestep.trading.data.arrays import Floats, sealed
from forestep.trading.data.bars import FIELDS, Bars
from forestep.trading.data.joins.data import Data, Histories
from forestep.trading.data.joins.history import History
from forestep.trading.data.joins.symbols import listed, require_match


def with_column(
    bars: Bars, name: str, values: Floats, labels: tuple[str, ...] | None, notes: list[str]
) -> Bars:
    """The bars with a column that they do not have yet."""
    if name in bars.columns or name in FIELDS:
        raise ForestepError(
            f"The bars of {bars.symbol} have a column {name} already. Use another name."
        )
    return bars.replaced(
        {
            "columns": {**bars.columns, name: values},
            "categories": {**bars.categories, name: labels} if labels else bars.categories,
            "notes": (*bars.notes, *notes),
        }
    )


def _is_by_period(history: History) -> bool:
    """Whether the stamps are all first or last days of months, as those of accounts are."""
    dates = history.local
    if history.closes or not history.daily or len(dates) < 3:
        return False
    next_day = dates + np.timedelta64(DAY, "us")
    return any((ticks(day) == ticks(day.astype("M8[M]"))).all() for day in (dates, next_day))


def _notes(name: str, data: Data, found: Histories, missing: list[str]) -> list[str]:
    notes = [f"There is no {name} for {listed(missing)}."] if missing else []
    if data.lag is None and data.known_at is None and _is_by_period(next(iter(found.values()))):
        notes.append(
            f"Each value of {name} counts as known on its own date. If that is the period which it "
            "describes, give the delay of its publication as a lag."
        )
    return notes


def joined(universe: Mapping[str, Bars], name: str, source: Any) -> dict[str, Bars]:
    """The bars with the last value that was known at each close, in a column of this name."""
    data = source if isinstance(source, Data) else Data(source)
    found = data.histories(name, universe)
    if None in found:
        histories = dict.fromkeys(universe, found[None])
    else:
        written = require_match(
            f"The data {name}", universe, {str(symbol): None for symbol in found}
        )
        histories = {symbol: found[own] for symbol, own in written.items()}
    columns: dict[str, Floats] = {}
    # Symbols with the same bar ends share one array of a series that is the same for all.
    shared: dict[tuple[int, int], Floats] = {}
    for symbol, history in histories.items():
        key = id(history), id(universe[symbol].end)
        if key not in shared:
            shared[key] = history.at_closes(universe[symbol], name)
        columns[symbol] = shared[key]
    notes = _notes(name, data, found, [symbol for symbol in universe if symbol not in columns])
    if all(np.isnan(values).all() for values in shared.values()):
        notes.append(f"No value of {name} was known at any bar's close.")
    labels = tuple(
        {
            label: None
            for one in {id(h.labels): h for h in histories.values()}.values()
            for label in one.labels or ()
        }
    )
    return {
        symbol: with_column(
            bars,
            name,
            columns[symbol] if symbol in columns else sealed(np.full(len(bars), np.nan)),
            labels,
            notes,
        )
        for symbol, bars in universe.items()
    }
