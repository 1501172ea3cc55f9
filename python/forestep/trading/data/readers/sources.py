"""`read_bars`: from paths, folders, patterns and frames to the bars of each symbol."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from forestep.errors import ForestepError, unknown
from forestep.notes import Kind, Note
from forestep.tables import ReadOptions, Source, is_frame, read_tables
from forestep.trading.data.bars import Bars
from forestep.trading.data.readers.cleaning import Duplicates, clean
from forestep.trading.data.readers.columns import NoBarsError, symbol_rows
from forestep.trading.data.readers.corporate_actions import apply_adjustment
from forestep.trading.data.readers.file_symbols import UNNAMED, name_symbols
from forestep.trading.data.readers.paths import Item, items
from forestep.trading.data.readers.plugins import Reader, Readers
from forestep.trading.data.readers.rows import Rows, join
from forestep.trading.data.readers.vocabulary import BAR_WORDS, PRICES

_FIELDS = (*PRICES, "volume", "spread", "dividend", "split")


class _Collection:
    """What has been read so far."""

    def __init__(self, readers: Readers, options: ReadOptions) -> None:
        self.readers = readers
        self.options = options
        self.rows: list[Rows] = []
        self.finished: dict[str, Bars] = {}
        self.claimed: set[str] = set()
        self.notes = readers.notes

    def add(self, item: Item) -> None:
        if left := self._offer(item):
            self.rows += self._read(left)

    def _offer(self, item: Item) -> Item | None:
        """Let a plugin take a file. Returns what is left to read as a table."""
        if item.path is None or not (reader := self.readers.claim(item.path)):
            return item
        answer = self.readers.read(reader, item.path)
        if is_frame(answer):
            self.claimed.add(str(item.path))
            return replace(item, frame=answer)
        self._add_finished(item.path, item.symbol, answer)
        return None

    def _read(self, item: Item) -> list[Rows]:
        found: list[Rows] = []
        source = item.path if item.frame is None else item.frame
        try:
            for table in read_tables(source, BAR_WORDS, self.options):
                if item.path and item.frame is not None:
                    table.source = str(item.path)
                found += symbol_rows(table)
        except NoBarsError:
            if not item.in_folder:
                raise
            self.leave_out(str(item.path), "it has no columns of prices")
        if item.symbol and len({rows.symbol for rows in found} - {None}) > 1:
            raise ForestepError(f"{found[0].sources[0]}: it holds more symbols than {item.symbol}.")
        for rows in found:
            rows.symbol = item.symbol or rows.symbol or (None if item.path else UNNAMED)
        return found

    def _add_finished(self, path: Path, chosen: str | None, found: Mapping[str, Bars]) -> None:
        for symbol, bars in found.items():
            if len(found) == 1 and (chosen or symbol == UNNAMED):
                symbol = chosen or path.stem
            if symbol in self.finished:
                raise ForestepError(
                    f"{path}: {symbol} is in another file too. A reader's files are joined "
                    "only if it returns frames."
                )
            self.finished[symbol] = bars.renamed(symbol)

    def leave_out(self, subject: str, cause: str) -> None:
        self.notes.append(Note(f"Left out {subject}: {cause}.", Kind.LEFT_OUT, subject))

    def by_symbol(self) -> dict[str, list[Rows]]:
        unnamed = [rows for rows in self.rows if rows.symbol is None]
        for rows, symbol in zip(unnamed, name_symbols(unnamed, self.claimed), strict=True):
            rows.symbol = symbol
        groups: dict[str, list[Rows]] = {}
        for rows in self.rows:
            groups.setdefault(str(rows.symbol), []).append(rows)
        return groups


def _to_bars(symbol: str, rows: Rows, repairs: list[str], adjust: bool) -> Bars:
    adjusted = apply_adjustment(rows, adjust)
    arrays: dict[str, Any] = {role: rows.values[role] for role in _FIELDS if role in rows.values}
    arrays["time"] = rows.time
    if rows.zoned:
        arrays["local_time"] = rows.local
    for array in arrays.values():
        array.flags.writeable = False  # Bars then shares it.
    bars = Bars(symbol=symbol, adjusted=adjusted, **arrays)
    origin = rows.sources[0] if len(rows.sources) == 1 else f"{len(rows.sources):,} files"
    dirty = [f"Dirty bars: {'; '.join(repairs)}."] if repairs else []
    bars.notes = (
        Note(f"Read {len(bars):,} bars of {symbol} from {origin}.", Kind.SOURCE, symbol),
        *rows.notes,
        *filter(None, [" ".join([*dirty, *bars.notes])]),
    )
    return bars


def read_bars(
    source: Source | Iterable[Source] | Mapping[str, Source],
    adjust: bool = True,
    *,
    duplicates: Duplicates = "refuse",
    reader: str | Reader | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Any:
    """Read `Bars`, or a dict from symbol to `Bars` where the source holds several symbols.

    `source` is a path, a folder, a glob pattern, a pandas or polars frame, a list of those, or a
    mapping from symbol to those. `adjust` scales prices by an adjusted close where there is one.
    `duplicates` keeps the "first" or "last" of different bars with one stamp. `reader` names a
    plugin. `options` are those of `ReadOptions`: columns, date_format, timezone, decimal, sheet
    and encoding. `Bars.notes` says how the source was understood, and what was repaired.
    """
    for name in options.keys() - ReadOptions.__dataclass_fields__:
        raise ForestepError(unknown("reading option", name, ReadOptions.__dataclass_fields__))
    if duplicates not in get_args(Duplicates):
        raise ForestepError(unknown("rule for duplicates", duplicates, get_args(Duplicates)))
    collection = _Collection(Readers(reader), ReadOptions(**options))
    todo = list(items(source, collection.readers))
    for done, item in enumerate(todo, 1):
        collection.add(item)
        if progress:
            progress(done, len(todo))
    found = collection.finished
    for symbol, parts in collection.by_symbol().items():
        if symbol in found:
            raise ForestepError(f"{parts[0].sources[0]}: a reader plugin has read {symbol} too.")
        rows, repairs = clean(join(parts), duplicates)
        if len(rows):
            found[symbol] = _to_bars(symbol, rows, repairs, adjust)
        else:
            collection.leave_out(symbol, f"no row of {rows.sources[0]} has a close")
    if not found:
        raise ForestepError(" ".join(["There are no bars.", *collection.notes[:3]]))
    first = next(iter(found.values()))
    first.notes += tuple(collection.notes)
    return found if len(found) > 1 or isinstance(source, Mapping) else first
