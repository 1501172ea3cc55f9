"""`Data`: an outside table, and when each of its values was known."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.tables import (
    TABLE_SUFFIXES,
    ReadOptions,
    Stamps,
    Table,
    name_key,
    read_table,
    role_of,
    words,
)
from forestep.time import Times, moment, stamp_text, ticks
from forestep.trading.data.arrays import Floats, category_codes
from forestep.trading.data.bars import Bars
from forestep.trading.data.joins.history import History, Span, are_dates
from forestep.trading.data.joins.symbols import (
    Rows,
    find_symbol_column,
    rows_by_symbol,
    symbol_columns,
)
from forestep.trading.data.readers import BAR_WORDS, read_bars
from forestep.trading.data.readers.extras import extra_column

Histories = dict[str | None, History]
"""By symbol, or under None where all symbols share one."""

DATA_WORDS = {
    "time": BAR_WORDS["time"],
    "date": (
        *BAR_WORDS["date"],
        *words(
            """period, period end, period ending, end date, fiscal date ending, calendar date,
            data date, report period, quarter, as of, as of date, 报告期"""
        ),
    ),
    "known_at": words(
        """known, available, available at, available date, published, published at, publish date,
        publication date, filed, filing date, filed date, accepted date, announced, ann date,
        announcement date, release date, released, reported date, datekey, rdq, realtime start,
        公告日期"""
    ),
    **{role: BAR_WORDS[role] for role in ("symbol", "close", "adj_close")},
}


@dataclass(frozen=True, eq=False)
class Data:
    """Values from outside the bars, such as earnings, a model's scores or an interest rate.

    `fs.backtest(strategy, bars, data={"eps": fs.Data("eps.csv", lag="45d")})` gives the strategy
    `bars["eps"]`: at each bar, the last value that was known when that bar closed.
    """

    source: Any
    """A path or a frame with a time, perhaps a symbol, and a value; one with a column for each
    symbol; `Bars`; a mapping from date to value; or a mapping from symbol to any of those."""
    _: KW_ONLY
    lag: Span | None = None
    """How long after its stamp a value became known, as in "45d", "18h" or "2mo"."""
    known_at: str | None = None
    """The column that says when each value became known. A usual name for it is found unasked."""
    column: str | None = None
    """The column of the values, where there are several."""
    max_age: Span | None = None
    """How long a value holds once it is known. By default, until the next one."""
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """This and the rest are as for `read_bars`."""
    timezone: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def read(self, symbol: str | None = None) -> tuple[Times, Floats, bool]:
        """The stamps (after `lag`) and the values of one series, and whether the stamps are UTC."""
        found = self.histories("value", [symbol] if symbol else [])
        history = found.get(symbol, found.get(None))
        if history is None and symbol is None and len(found) == 1:
            (history,) = found.values()
        if history is None or history.labels:
            wanted = f"numbers for {symbol}" if symbol else "one series of numbers"
            raise ForestepError(f"{self.origin} does not hold {wanted}.")
        return history.time, history.values, history.zoned

    @property
    def origin(self) -> str:
        """The source, for a message."""
        return str(self.source) if isinstance(self.source, str | os.PathLike) else "The data"

    def options(self) -> dict[str, Any]:
        """The settings of the reader."""
        names = ("columns", "timezone", "date_format", "decimal", "sheet", "encoding")
        return {name: getattr(self, name) for name in names}

    def histories(self, name: str, symbols: Collection[str]) -> Histories:
        """The values, under the `name` that they are to have beside bars of these symbols."""
        source = self.source
        if isinstance(source, Mapping) and not all(map(_is_date, source)):
            return {str(key): self._of_symbol(name, str(key), part) for key, part in source.items()}
        found = self._unlagged(name, symbols)
        return {
            symbol: history.delayed(self.lag, self.max_age) for symbol, history in found.items()
        }

    def _of_symbol(self, name: str, symbol: str, part: Any) -> History:
        if isinstance(part, str) and Path(part).suffix.lower() not in TABLE_SUFFIXES:
            return History.constant(category_codes([part])[0], part)
        own = part if isinstance(part, Data) else replace(self, source=part)
        found = own.histories(name, [symbol])
        if symbol not in found and len(found) > 1:
            raise ForestepError(f"{own.origin} holds several symbols, and {symbol} is not one.")
        history = found.get(symbol) or next(iter(found.values()))
        return history.delayed(self.lag, self.max_age) if own is part else history

    def _unlagged(self, name: str, symbols: Collection[str]) -> Histories:
        source = self.source
        if isinstance(source, Mapping):
            dates = np.array([moment(date, "A date of the data") for date in source], "M8[us]")
            source = pl.DataFrame({"date": dates, "value": list(source.values())}, strict=False)
        if isinstance(source, Bars) or (isinstance(source, str | os.PathLike) and _is_many(source)):
            return self._from_bars(source, name)
        options = self.options()
        options["columns"] = {
            **self.columns,
            **({"known_at": self.known_at} if self.known_at else {}),
        }
        table = read_table(source, DATA_WORDS, ReadOptions(**options))
        find_symbol_column(table, symbols)
        if self.column is None and (wide := symbol_columns(table, symbols)):
            axis = _Axis.of(table.without(_value_places(table, wide.values())))
            if axis is not None:
                return {own: axis.history(table, place) for own, place in wide.items()}
        axis = _Axis.of(table, self.column or name)
        place = _value_column(table, self.column, name, axis.used if axis else [])
        if place is None:
            return self._from_bars(source, name)
        if axis is None:
            return _constants(table, place)
        if "symbol" not in table or table.position("symbol") == place:
            return {None: axis.history(table, place)}
        groups, column = rows_by_symbol(table), extra_column(table, place)
        return {own: axis.history(table, place, rows, column) for own, rows in groups.items()}

    def _from_bars(self, source: Any, name: str) -> Histories:
        if self.known_at or (isinstance(source, Bars) and any(self.options().values())):
            raise ForestepError(
                f"{name} comes from bars, whose values are known at their ends. It takes a lag, "
                "but no known_at, and no setting for reading once it is read."
            )
        found = source if isinstance(source, Bars) else read_bars(source, **self.options())
        histories = {}
        for symbol, bars in ({None: found} if isinstance(found, Bars) else found).items():
            column = self.column or (name if name in bars.columns else "close")
            if column not in bars:
                column = (role_of(column, BAR_WORDS) or column).removeprefix("adj_")
            histories[symbol] = History.of_bars(bars, column)
        return histories


def _is_date(key: object) -> bool:
    return bool(re.match(r"\d{4}-\d\d(?:$|-\d\d)", str(key)))


def _is_many(path: "str | os.PathLike[str]") -> bool:
    """Whether a path stands for several files."""
    return os.path.isdir(path) or (not os.path.exists(path) and "*" in str(path))  # noqa: PTH110, PTH112


def _value_places(table: Table, wide: Collection[int]) -> set[int]:
    """In a wide table, the symbols' columns. T is a ticker there, and no time."""
    return {*wide, *(place for place in table.fits("time") if table.names[place] == "T")}


def _value_column(table: Table, chosen: str | None, name: str, used: list[str]) -> int | None:
    """The column of the values. None if they are closes, which are known only at their bars' ends."""
    keys = [name_key(own) for own in table.names]
    closes = [*table.fits("close"), *table.fits("adj_close")]
    free = [
        p
        for p, own in enumerate(table.names)
        if own not in used and p not in table.fits("symbol")[:1]
    ]
    if chosen is not None:
        place = table.position(chosen)
    elif name_key(name) in keys:
        place = keys.index(name_key(name))
    else:
        free = [p for p in free if table.kind(p) in ("number", "text")]
        if len(free) > 1:
            # Some files pad a single series with columns of zeros, or number their rows.
            free = [p for p in free if table.names[p] != f"column {p + 1}"] or free
            free = [
                p
                for p in free
                if table.kind(p) == "number" and (np.abs(table.numbers(p)) > 0).any()
            ]
        place = next((p for p in closes if p in free), free[0] if len(free) == 1 else -1)
    if place < 0 and (table.has_header or len(free) < 4):
        raise ForestepError(
            f"{table.source}: which column holds the values of {name}? Name one of "
            f"{', '.join(table.names[:20])} with column=."
        )
    priced = bool(closes) and {"high", "low"} <= set(keys) and table.numbers(closes[0]).any()
    return None if (place < 0 or place in closes or priced) and "known_at" not in table else place


def _constants(table: Table, place: int) -> Histories:
    """Labels that have no time, such as each symbol's sector."""
    if "symbol" not in table or table.kind(place) == "number":
        raise ForestepError(
            f"{table.source}: found no column for the time, so it is unknown when the values were "
            'known. If one is meant, pass columns={"time": NAME}.'
        )
    labels: dict[str, str] = {}
    rows = zip(table.text("symbol", required=True), table.text(place), strict=True)
    for row, (symbol, label) in enumerate(rows):
        if label is not None and labels.setdefault(symbol, label) != label:
            raise table.error(row, f"{symbol} is {label} here, and {labels[symbol]} before")
    return {
        own: History.constant(category_codes([label])[0], label) for own, label in labels.items()
    }


def _period_ends(table: Table, stamps: Stamps) -> Stamps:
    """A label such as 2024Q1 or 2024-03 stands for the last day of its period, when it is over."""
    names = [name_key(name) for name in table.time_columns]
    label = (
        "" if len(names) > 1 else str(table.first(table.names.index(table.time_columns[0]))).strip()
    )
    if names in (["year", "month"], ["year"]):
        months = 1 if len(names) > 1 else 12
    elif re.fullmatch(r"\d{4}(\.0)?", label):
        months = 12
    elif re.fullmatch(r"\d{4}[- ]?Q\d|Q\d[- ]\d{4}", label):
        months = 3
    elif re.fullmatch(r"\d{4}[-/年]?\d\d?(月|\.0)?|(\d\d?|[^\W\d]+)[-/ ]\d{4}", label):
        months = 1
    else:
        return stamps
    last = (stamps.local.astype("M8[M]") + months).astype(stamps.local.dtype) - np.timedelta64(
        1, "D"
    )
    return stamps._replace(time=stamps.time + (last - stamps.local), local=last)


@dataclass(frozen=True)
class _Axis:
    """When each row of a table was known, and the period that it is about."""

    known: Stamps
    period: Times | None
    used: list[str]
    daily: bool

    @classmethod
    def of(cls, table: Table, value: str = "") -> "_Axis | None":
        others = table.fits("known_at")[:1]
        known = table.times("known_at") if others else None
        rest = table.without([*others, *(p for p, own in enumerate(table.names) if own == value)])
        stamps = rest.timeline() if rest.names else None
        if stamps is not None:
            stamps = _period_ends(rest, stamps)
        used = [*rest.time_columns, *(table.names[place] for place in others)]
        if (first := known or stamps) is None:
            return None
        period = stamps.time if known and stamps else None
        return cls(first, period, used, are_dates(first.local[~np.isnat(first.local)]))

    def history(
        self,
        table: Table,
        place: int,
        rows: Rows | None = None,
        column: tuple[Floats, tuple[str, ...] | None] | None = None,
    ) -> History:
        """Of some rows, or all. A blank changes nothing, and nor does news of an older period."""
        values, labels = column or extra_column(table, place)
        time, period = self.known.time, self.period
        kept = np.flatnonzero(~np.isnan(values)) if rows is None else rows[~np.isnan(values[rows])]
        if (blank := np.isnat(time[kept])).any():
            raise table.error(int(kept[blank.argmax()]), "there is a value, but no time for it")
        if period is not None or (time[kept[1:]] <= time[kept[:-1]]).any():
            order = ticks(time[kept] if period is None else period[kept])
            kept = kept[np.lexsort((order, ticks(time[kept])))]
            order = ticks(time[kept] if period is None else period[kept])
            twice = (np.diff(ticks(time[kept])) == 0) & (np.diff(order) == 0)
            if (twice := twice & (np.diff(values[kept]) != 0)).any():
                one, other = kept[twice.argmax() :][:2].tolist()
                raise table.error(
                    other,
                    f"the value of {stamp_text(self.known.local[other])} differs from the one at "
                    f"{table.where(one)}. If the table holds several symbols, name their column "
                    'with columns={"symbol": NAME}',
                )
            kept = kept[order == np.maximum.accumulate(order)]
        known = self.known
        return History(
            time[kept], known.local[kept], known.zoned, values[kept], labels, daily=self.daily
        )
