"""The terms of many symbols, from a table with a row for each."""

from collections.abc import Collection
from typing import Any

from forestep.errors import ForestepError
from forestep.tables import ReadOptions, read_table, words
from forestep.trading.data.readers import BAR_WORDS

_OTHER_NAMES = {
    "currency": "ccy, quote currency",
    "multiplier": "point value, contract size, contract multiplier",
    "tick": "tick size, min tick, price increment, minimum price variation",
    "lot": "lot size, lot step, size increment, step size",
    "contract_margin": "margin, initial margin",
    "contract_maintenance": "maintenance",
}


class InstrumentTable(dict[str, dict[str, Any]]):
    """Terms by symbol. Unlike a mapping that was written by hand, it may list untraded symbols."""

    unused_columns: tuple[str, ...] = ()


def read_instruments(source: Any, terms: Collection[str]) -> InstrumentTable:
    """A blank cell leaves a term at the account's setting."""
    vocabulary = {"symbol": BAR_WORDS["symbol"]} | {
        name: words(f"{name.replace('_', ' ')}, {_OTHER_NAMES.get(name, name)}")
        for name in (*terms, "currency")
    }
    table = read_table(source, vocabulary, ReadOptions())
    table.require("symbol")
    roles = [role for role in vocabulary if role in table]
    if len(roles) == 1:
        raise ForestepError(
            f"{table.source} has no column such as multiplier, tick, lot or currency. Its columns "
            f"are {', '.join(table.names[:20])}."
        )
    found = InstrumentTable()
    found.unused_columns = tuple(sorted({*table.names} - {table.name(role) for role in roles}))
    symbols = table.text("symbol", required=True).to_list()
    for row, symbol in enumerate(symbols):
        if symbol in found:
            raise table.error(row, f"{symbol} has a row already")
        found[symbol] = {}
    for role in roles[1:]:
        if role in ("currency", "gaps", "funding"):
            cells = table.text(role).to_list()
        elif role == "derivative":
            stated = table.text(role).is_not_null().to_list()
            cells = [
                flag if given else None
                for flag, given in zip(table.flags(role).tolist(), stated, strict=True)
            ]
        else:
            cells = table.numbers(role).tolist()
        for symbol, cell in zip(symbols, cells, strict=True):
            if cell is not None and cell == cell:
                found[symbol][role] = cell
    return found
