"""`fetch`: a feed's history into Parquet files, asking only for what they lack."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forestep import registry
from forestep.errors import ForestepError
from forestep.files import StrPath, atomic_write
from forestep.tables.containers.frames import FRAME_DAMAGE
from forestep.time import When, moment, ticks, usual_step
from forestep.trading.data.bars import Bars
from forestep.trading.feeds.feed import Feed, pages_of, symbols_of
from forestep.trading.feeds.timetable import utc_now

Span = tuple[int, int]
"""The first and the last microsecond of a stretch of time."""
_KEY, _FORMAT = "forestep.fetched", 1
_SAVE_SECONDS = 10.0


class Fetched(NamedTuple):
    """What `fetch` did for one symbol. `first` and `last` are None where it has no bar."""

    symbol: str
    path: Path
    added: int
    bars: int
    first: np.datetime64 | None
    last: np.datetime64 | None


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged


def _ticks(frame: pl.DataFrame) -> Any:
    return frame["time"].dt.epoch("us").to_numpy()


def _unbroken_runs(frame: pl.DataFrame) -> list[Span]:
    stamps = _ticks(frame)
    step = usual_step(stamps.view("M8[us]")).astype(np.int64)
    breaks = np.flatnonzero(2 * np.diff(stamps) > 3 * step)
    firsts, lasts = stamps[np.append(0, breaks + 1)], stamps[np.append(breaks, -1)]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


class _Archive:
    """One symbol's file. Its metadata lists the spans asked for, so no outage is asked for twice."""

    def __init__(self, path: Path, symbol: str, origin: dict[str, str]) -> None:
        self.path, self.symbol, self._origin = path, symbol, origin
        self.frame: pl.DataFrame | None = None
        self.covered: list[Span] = []
        self._pages: list[pl.DataFrame] = []
        self._length: int | None = None
        if path.exists():
            self._open()
        self.held_before = 0 if self.frame is None else len(self.frame)

    def _open(self) -> None:
        try:
            self._take_over(pl.read_parquet(self.path, glob=False))
        except (*FRAME_DAMAGE, LookupError, TypeError, AttributeError, OverflowError):
            raise self._refusal("it is damaged, or is not a file of fetched bars") from None

    def _take_over(self, frame: pl.DataFrame) -> None:
        saved = json.loads(pl.read_parquet_metadata(self.path).get(_KEY, "{}"))
        symbols = frame["symbol"].unique().to_list()
        if saved.get("format", _FORMAT) > _FORMAT:
            raise self._refusal("a newer forestep wrote it")
        if symbols != [self.symbol]:
            raise self._refusal(f"it holds {', '.join(map(str, symbols[:3]))}, not {self.symbol}")
        for name, value in saved.get("origin", {}).items():
            if self._origin.get(name, value) != value:
                raise self._refusal(f"it was fetched with {name}={value}")
        self.frame = frame.sort("time")
        # Once another program has changed the rows, only the rows tell what is there.
        intact = saved.get("rows") == len(frame)
        spans = saved["covered"] if intact else _unbroken_runs(self.frame)
        self.covered = [(first, last) for first, last in np.array(spans, np.int64).tolist()]
        if not saved and len(frame) > 1:
            self._length = int(np.diff(_ticks(self.frame)).min())

    def _refusal(self, cause: str) -> ForestepError:
        return ForestepError(f"Cannot add to {self.path}: {cause}. Choose another path.")

    def missing(
        self, start: int | None, end: int | None
    ) -> Iterator[tuple[int | None, int | None]]:
        """The spans from `start` to `end` that were never asked for. None leaves an end open."""
        for first, last in list(self.covered):
            if start is not None and start < first and (end is None or start <= end):
                yield start, first - 1 if end is None else min(first - 1, end)
            start = last + 1 if start is None else max(start, last + 1)
        if start is None or end is None or start <= end:
            yield start, end

    def add(self, bars: Bars, asked_from: int | None) -> None:
        page = bars.to_polars().with_columns(symbol=pl.lit(self.symbol))
        known = self.frame if self.frame is not None else next(iter(self._pages), page)
        if known.schema != page.schema:
            raise self._refusal("its columns or its time zone are not the feed's")
        stamps = ticks(bars.time)
        if self._length and len(bars) > 1 and np.diff(stamps).min() != self._length:
            raise self._refusal("its bars are of another length")
        self._pages.append(page)
        self.cover(int(stamps[0]) if asked_from is None else asked_from, int(stamps[-1]))

    def cover(self, first: int, last: int) -> None:
        self.covered = _merged([*self.covered, (first, last)])

    def save(self) -> None:
        parts = [self.frame] * (self.frame is not None) + self._pages
        if not parts:
            return
        frame: pl.DataFrame = pl.concat(parts)  # type: ignore[type-var, assignment]
        frame = frame.unique("time", keep="first").sort("time")
        saved = {"format": _FORMAT, "origin": self._origin, "rows": len(frame)}
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            try:
                frame.write_parquet(
                    file, metadata={_KEY: json.dumps(saved | {"covered": self.covered})}
                )
            except pl.exceptions.PolarsError as error:
                raise OSError(str(error).partition("\n")[0]) from error
        self.frame, self._pages = frame, []

    def outcome(self) -> Fetched:
        if self.frame is None:
            return Fetched(self.symbol, self.path, 0, 0, None, None)
        first, last = self.frame["time"].dt.replace_time_zone(None).to_numpy()[[0, -1]]
        count = len(self.frame)
        return Fetched(self.symbol, self.path, count - self.held_before, count, first, last)


def _paths(symbols: Sequence[str], out: Path) -> list[Path]:
    if out.suffix.lower() == ".parquet":
        if len(symbols) > 1:
            raise ForestepError(f"{out} can hold one symbol. For {len(symbols)}, name a folder.")
        return [out]
    if out.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".json") or out.is_file():
        raise ForestepError(f"Cannot write {out}: name a folder or a .parquet file.")
    names = [re.sub(r"[^\w.^=+]+", "-", symbol).strip(".-") or "-" for symbol in symbols]
    if len({name.lower() for name in names}) < len(names):
        raise ForestepError("Two symbols would share a file's name: fetch them one at a time.")
    out.mkdir(parents=True, exist_ok=True)
    return [out / f"{name}.parquet" for name in names]


def _stamp(tick: int | None) -> np.datetime64 | None:
    return None if tick is None else np.datetime64(tick, "us")


def _fill(
    archive: _Archive,
    feed: Feed,
    span: tuple[int | None, int | None],
    show: Callable[[float], None],
) -> None:
    todo = list(archive.missing(*span))
    now = int(utc_now().astype(np.int64))
    covered, save_at = archive.covered, time.monotonic() + _SAVE_SECONDS
    try:
        for done, (first, last) in enumerate(todo):
            for page in pages_of(feed, archive.symbol, _stamp(first), _stamp(last)):
                archive.add(page, first)
                first = int(ticks(page.time)[0]) if first is None else first
                reached, goal = int(ticks(page.time)[-1]), min(now, last or now)
                show((done + min((reached - first) / max(goal - first, 1), 1)) / len(todo))
                if time.monotonic() > save_at:
                    archive.save()
                    save_at = time.monotonic() + _SAVE_SECONDS
            # Time after the newest bar is never covered, since its bars may be yet to come.
            later = archive.covered and last is not None and last < archive.covered[-1][1]
            if later and first is not None and last is not None:
                archive.cover(first, last)
    finally:
        if archive.covered != covered:
            archive.save()


def fetch(
    feed: Feed | str,
    out: StrPath,
    *,
    start: When | None = None,
    end: When | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> list[Fetched]:
    """Save a feed's closed bars as Parquet, adding only what the files do not have yet.

    `out` is a folder, which gets a file for each symbol, or one `.parquet` file. `start` and `end`
    are inclusive, in UTC for bars with a zone. With no `start`, a file is brought up to date and a
    new one gets the feed's recent history. A bar that is saved is never changed, and what arrived
    before a failure or Ctrl-C is kept.
    """
    source: Feed = registry.instance("feed", feed)
    first = None if start is None else int(moment(start, "start").astype(np.int64))
    last = None if end is None else int(moment(end, "end", last=True).astype(np.int64))
    if first is not None and last is not None and first > last:
        raise ForestepError("start is after end.")
    origin = {"feed": type(source).__name__} | source.identity()
    symbols = symbols_of(source)
    paths = _paths(symbols, Path(out))
    archives = [_Archive(path, name, origin) for path, name in zip(paths, symbols, strict=True)]
    for done, archive in enumerate(archives):

        def show(share: float, done: int = done) -> None:
            if progress:
                progress(done + share, len(archives))

        _fill(archive, source, (first, last), show)
    return [archive.outcome() for archive in archives]
