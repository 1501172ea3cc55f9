"""Bars as the journal keeps them: packed little-endian rows, and their layout as JSON."""

import json
from collections.abc import Iterator

import numpy as np

from forestep.trading.data.bars import Bars
from forestep.trading.data.timing.sessions import TradingHours

_COLUMN = "column "
_MOST_BARS = 1_000_000  # SQLite takes no value of more than a gigabyte.


def encode(bars: Bars) -> Iterator[tuple[str, bytes]]:
    """For each stretch of the bars, the layout, which those of one source share, and the rows."""
    return (_encoded(bars[at : at + _MOST_BARS]) for at in range(0, len(bars), _MOST_BARS))


def _encoded(bars: Bars) -> tuple[str, bytes]:
    arrays = {
        name: array
        for name, array in bars.arrays().items()
        if name == "time" or array is not bars.time
    }
    arrays |= {f"{_COLUMN}{name}": values for name, values in bars.columns.items()}
    fields = [(name, array.dtype.newbyteorder("<").str) for name, array in arrays.items()]
    rows = np.empty(len(bars), fields)
    for name, array in arrays.items():
        rows[name] = array
    layout = {
        "fields": fields,
        "interval": int(bars.interval.astype(np.int64)),
        "zoned": bars.zoned,
        "timezone": bars.timezone,
        "session": bars.session and str(bars.session),
        "currency": bars.currency,
        "adjusted": bars.adjusted,
        "categories": bars.categories,
    }
    return json.dumps(layout), rows.tobytes()


def decode(symbol: str, layout_text: str, content: bytes) -> Bars:
    """The bars that `encode` was given."""
    layout = json.loads(layout_text)
    rows = np.frombuffer(content, [tuple(field) for field in layout["fields"]])
    arrays = {name: rows[name] for name, _ in layout["fields"]}
    columns = {
        name.removeprefix(_COLUMN): arrays.pop(name)
        for name in list(arrays)
        if name.startswith(_COLUMN)
    }
    if layout["zoned"]:
        arrays.setdefault("local_time", arrays["time"])
    bars = Bars(
        **arrays,
        symbol=symbol,
        columns=columns,
        interval=np.timedelta64(layout["interval"], "us") if layout["interval"] else None,
        **{name: layout[name] for name in ("timezone", "currency", "adjusted")},
    )
    categories = {name: tuple(labels) for name, labels in layout["categories"].items()}
    session = layout["session"] and TradingHours.parse(layout["session"])
    return bars.replaced({"categories": categories, "session": session})
