"""`read_bars`: from paths, folders, patterns and frames to the bars of each symbol."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Never, get_args

import numpy as np

from forestep.errors import ForestepError, unknown
from forestep.notes import Kind, Note
from forestep.tables import NoRowsError, ReadOptions, Source, is_frame, read_tables
from forestep.time import DAY, ticks
from forestep.trading.data.arrays import decoded, sealed
from forestep.trading.data.bars import FIELDS, Bars
from forestep.trading.data.readers.cleaning import Cleaned, Duplicates, clean
from forestep.trading.data.readers.columns import NoBarsError, symbol_rows
from forestep.trading.data.readers.conventions import lots_to_shares
from forestep.trading.data.readers.corporate_actions import apply_adjustment
from forestep.trading.data.readers.files.batches import batches, read_together
from forestep.trading.data.readers.files.file_symbols import UNNAMED, name_symbols
from forestep.trading.data.readers.files.paths import Item, items
from forestep.trading.data.readers.files.plugins import Reader, Readers
from forestep.trading.data.readers.plain_frames import plain_rows
from forestep.trading.data.readers.rows import CURRENCY, Rows, join
from forestep.trading.data.readers.vocabulary import BAR_WORDS
from forestep.trading.data.timing.lengths import from_end_stamps
from forestep.trading.data.timing.resampling import period_of
from forestep.trading.data.timing.sessions import TradingHours

Stamp = Literal["start", "end"]

_AS_GIVEN = ReadOptions()
_RULES = get_args(Duplicates)
_INSTANT = np.timedelta64(1, "us")
_SUBUNITS = {"GBp": "GBX", "ZAc": "ZAC", "USd": "USX"}


class _Collection:
    """What has been read so far."""

    def __init__(self, readers: Readers, options: ReadOptions, merging: bool) -> None:
        self.readers = readers
        self.options = options
        self.merging = merging
        self.doubtful: list[Rows] = []
        """Those from a folder's files that name no price: they count only if no file does."""
        self.rows: list[Rows] = []
        self.finished: dict[str, Bars] = {}
        self.claimed: set[str] = set()
        self.notes = readers.notes

    def add_all(self, todo: list[Item], progress: Callable[[int, int], None] | None) -> None:
        done = 0
        for batch in batches(todo, self.readers) if len(todo) > 2 else ([item] for item in todo):
            together = read_together(batch, self.options) if len(batch) > 1 else None
            if together is None:
                for item in batch:
                    self.add(item)
            else:
                self.rows += together
            done += len(batch)
            if progress:
                progress(done, len(todo))

    def add(self, item: Item) -> None:
        if left := self._offer(item):
            for rows in self._read(left):
                (self.doubtful if rows.guessed and item.in_folder else self.rows).append(rows)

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
        if item.path is None and self.options == _AS_GIVEN:
            found = plain_rows(source) or []
        try:
            for table in (
                () if found else read_tables(source, BAR_WORDS, self.options, typed_dates=True)
            ):
                if item.path and item.frame is not None:
                    table.source = str(item.path)
                found += symbol_rows(table, self.merging)
        except (NoBarsError, NoRowsError) as error:
            settings = item.path is not None and item.path.suffix == ".json"
            if not item.in_folder or (isinstance(error, NoRowsError) and not settings):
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
        for source in dict.fromkeys(rows.sources[0] for rows in self.doubtful) if self.rows else ():
            self.leave_out(source, "it has no columns of prices")
        self.rows = self.rows or self.doubtful
        if unnamed := [rows for rows in self.rows if rows.symbol is None]:
            for rows, symbol in zip(unnamed, name_symbols(unnamed, self.claimed), strict=True):
                rows.symbol = symbol
        groups: dict[str, list[Rows]] = {}
        for rows in self.rows:
            groups.setdefault(str(rows.symbol), []).append(rows)
        return groups


def _currency(rows: Rows) -> str | None:
    """The one currency that the table names for a symbol."""
    if CURRENCY not in rows.extras:
        return None
    codes = rows.extras.pop(CURRENCY)
    labels = decoded(np.unique(codes[~np.isnan(codes)]), rows.labels.pop(CURRENCY, ()))
    # GBp, with a small p, is pence.
    found = sorted({_SUBUNITS.get(label, label.upper()) for label in labels})
    if len(found) > 1:
        raise ForestepError(
            f"{rows.sources[0]}: the bars of {rows.symbol} are in {' and '.join(found)}. Give "
            "each currency a symbol of its own, or convert the prices."
        )
    return next(iter(found), None)


def _times(rows: Rows, stamp: Stamp | None) -> dict[str, Any]:
    """The stamps of the bars, and their ends where the stamps alone would not show them."""
    times: dict[str, Any] = {"time": rows.time, "local_time": rows.local}
    if rows.ticks:
        times |= {"end": rows.time + _INSTANT, "length": 1}
    elif stamp == "end" or (stamp is None and rows.stamped_at_end):
        if spans := from_end_stamps(rows.time, rows.local):
            offset = rows.local - rows.time
            time = spans.start
            if spans.length == DAY:
                # A day is known by the date on which it closes.
                time = (spans.end + offset - _INSTANT).astype("M8[D]") - offset
            times = {"time": time, "local_time": time + offset, "end": spans.end}
            times |= {"start": spans.start, "length": spans.length}
            rows.notes.append("The stamps are the ends of the bars, which now carry their starts.")
        else:
            rows.notes.append("The stamps are dates of trading days, so none is shifted.")
    if not rows.zoned:
        del times["local_time"]
    return times


def _shared_times(rows: Rows, other: Bars | None) -> dict[str, Any] | None:
    """The times of another symbol's bars, if these rows have the same: one copy serves both."""
    if other is None or rows.ticks or rows.stamped_at_end or rows.zoned != other.zoned:
        return None
    pairs = [(rows.time, other.time), (rows.local, other.local_time)][: 1 + rows.zoned]
    if not all(own is theirs or np.array_equal(ticks(own), ticks(theirs)) for own, theirs in pairs):
        return None
    names = ("time", "start", "end", "local_time")[: 3 + rows.zoned]
    return {name: getattr(other, name) for name in names} | {
        "length": other.interval.astype(int).item()
    }


def _to_bars(rows: Rows, cleaned: Cleaned, adjust: bool, times: dict[str, Any]) -> Bars:
    if adjust and rows.extras:
        lots_to_shares(rows)
    adjusted, currency = apply_adjustment(rows, adjust), _currency(rows)
    arrays = {role: rows.values[role] for role in FIELDS if role in rows.values}
    length = times.pop("length", None)
    bars = Bars.from_checked(arrays | times, cleaned.flaws, length, rows.zone)
    bars.symbol, bars.currency, bars.adjusted = str(rows.symbol), currency, adjusted
    if rows.extras:
        bars.columns = {name: sealed(values) for name, values in rows.extras.items()}
        bars.categories = rows.labels
    origin = rows.sources[0] if len(rows.sources) == 1 else f"{len(rows.sources):,} files"
    what = "ticks" if rows.ticks else "bars"
    dirty = [f"Dirty bars: {'; '.join(cleaned.repairs)}."] if cleaned.repairs else []
    bars.notes = (
        Note(
            f"Read {len(bars):,} {what} of {bars.symbol} from {origin}.", Kind.SOURCE, bars.symbol
        ),
        *rows.notes,
        *filter(None, [" ".join([*dirty, *bars.notes])]),
    )
    return bars


def reshaped(bars: Bars, session: TradingHours | str | None, resample: str | None) -> Bars:
    """The bars in their session, and merged into longer ones."""
    if session is not None:
        bars = bars.with_session(session)
    if resample is not None:
        bars = bars.resample(resample)
        bars.notes += (f"Merged them into bars of {resample}.",)
    return bars


def read_bars(
    source: Source | Iterable[Source] | Mapping[str, Source],
    adjust: bool = True,
    *,
    session: str | None = None,
    resample: str | None = None,
    stamp: Stamp | None = None,
    duplicates: Duplicates = "refuse",
    columns: Mapping[str, str | int] | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    whole_lines: bool = False,
    reader: str | Reader | None = None,
    progress: Callable[[int, int], None] | None = None,
    **mistyped: Never,
) -> Any:
    """Read `Bars`, or a dict from symbol to `Bars` where the source holds several symbols.

    Their `notes` say how the source was understood, and what was repaired.

    Parameters
    ----------
    source
        A path, a folder, a glob pattern, a pandas or polars frame, a list of those, or a mapping
        from symbol to those. It may hold bars, closes alone, trades or quotes.
    adjust
        Scale the prices by the adjusted close or factor, where there is one.
    session
        The market's hours, such as "09:30-16:00", or an exchange's name, such as "XNYS".
    resample
        Merge the bars or ticks into longer bars, such as "1m" or "1d".
    stamp
        Whether a bar is stamped at its "start" or its "end". By default it is the start, unless
        the column is named for the end.
    duplicates
        Keep the "first" or the "last" of different bars with one stamp.
    columns
        Which column fills a role, as in {"close": "Last"}.
    date_format
        "dmy", "mdy", "ymd" or a pattern such as "%d/%m/%Y".
    timezone
        The zone of the source's clock, such as "America/New_York".
    decimal
        The decimal mark, "." or ",".
    sheet
        The sheet of a workbook.
    encoding
        The text encoding, such as "cp1250".
    whole_lines
        Leave out a last line that has no line end, as in a file that is being written.
    reader
        A reader plugin, by its name or as "file.py:Class".
    progress
        Called with the number of files read and of all files.
    """
    for name in mistyped:
        known = [own for own in inspect.signature(read_bars).parameters if own != "mistyped"]
        raise ForestepError(unknown("reading option", name, known))
    if duplicates not in _RULES:
        raise ForestepError(unknown("rule for duplicates", duplicates, _RULES))
    if stamp not in (None, "start", "end"):
        raise ForestepError(f'stamp must be "start" or "end", not {stamp!r}.')
    hours = None if session is None else TradingHours.parse(session)
    merging = resample is not None and bool(period_of(resample))
    options = ReadOptions(
        columns={} if columns is None else columns,
        date_format=date_format,
        timezone=timezone,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
        whole_lines=whole_lines,
    )
    collection = _Collection(Readers(reader), options, merging)
    collection.add_all(list(items(source, collection.readers)), progress)
    found = collection.finished
    if found and stamp == "end":
        raise ForestepError("A reader plugin has made finished bars, whose stamps cannot be moved.")
    calendars: dict[tuple[int, int], Bars] = {}
    for symbol, parts in collection.by_symbol().items():
        if symbol in found:
            raise ForestepError(f"{parts[0].sources[0]}: a reader plugin has read {symbol} too.")
        rows, cleaned = clean(join(parts), duplicates, merging)
        if len(rows):
            span = len(rows), int(ticks(rows.time)[0])
            shared = None if stamp else _shared_times(rows, calendars.get(span))
            found[symbol] = _to_bars(rows, cleaned, adjust, shared or _times(rows, stamp))
            if not (rows.ticks or rows.stamped_at_end):
                calendars[span] = found[symbol]
        else:
            collection.leave_out(symbol, f"no row of {rows.sources[0]} has a close")
    if not found:
        raise ForestepError(" ".join(["There are no bars.", *collection.notes[:3]]))
    if hours or merging:
        found = {symbol: reshaped(bars, hours, resample) for symbol, bars in found.items()}
    first = next(iter(found.values()))
    first.notes += tuple(collection.notes)
    return found if len(found) > 1 or isinstance(source, Mapping) else first
