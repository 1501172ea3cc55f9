"""The feed of files and folders that another program adds to."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.data.readers import read_bars, source_files
from forestep.trading.feeds.feed import Feed, FeedUnavailable
from forestep.trading.feeds.timetable import closed_count, utc_now


def _ends_mid_line(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 2, 0))
        return bool(end := file.read()) and b"\n" not in end


class FileFeed(Feed):
    """Follows files or folders of bars as they grow.

    `FileFeed(sources=["SPY.csv"], reading={"timezone": "America/New_York"})`
    """

    reading: Mapping[str, Any] | None = None
    """Keywords of `read_bars`."""

    rereads: ClassVar[int | None] = None

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._seen: list[tuple[Path, int, int]] = []
        self._written = utc_now()
        self._bars: dict[str, Bars] = {}
        self._whole: dict[str, int] = {}
        self._closed: dict[str, int] = {}
        self._unfinished: list[Path] = []

    def identity(self) -> dict[str, str]:
        given = self.reading or {}
        names = ("timezone", "session", "resample", "stamp", "columns")
        return {name: str(given[name]) for name in names if given.get(name)}

    def _load(self, **changes: Any) -> dict[str, Bars]:
        keywords = {**(self.reading or {}), "whole_lines": True, **changes}
        found = read_bars(list(self.sources), **keywords)
        return {found.symbol: found} if isinstance(found, Bars) else dict(found)

    def _count_whole(self) -> dict[str, int]:
        """A merged bar is whole once the rows reach its end. With ticks, a later one must come."""
        if not (self.reading or {}).get("resample"):
            return {symbol: len(bars) for symbol, bars in self._bars.items()}
        whole = {symbol: len(bars) - 1 for symbol, bars in self._bars.items()}
        with contextlib.suppress(ForestepError):
            for symbol, rows in self._load(resample=None).items():
                if symbol in whole and closed_count(rows, self._written) == len(rows):
                    whole[symbol] += bool(rows.end[-1] == self._bars[symbol].end[-1])
        return whole

    def _refresh(self) -> None:
        files = list(source_files(list(self.sources), (self.reading or {}).get("reader")))
        states = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        if states and states == self._seen:
            return
        self._unfinished = list(filter(_ends_mid_line, files))
        self._bars = self._load()
        self._written = np.datetime64(max(changed for *_, changed in states) // 1_000, "us")
        self._whole, self._seen = self._count_whole(), states

    def symbols(self) -> Sequence[str]:
        if not self.sources:
            raise ForestepError("Name the files or folders of bars to follow.")
        try:
            self._refresh()
        except (ForestepError, OSError) as error:
            raise FeedUnavailable(str(error)) from error  # The writer may be halfway through.
        now = utc_now()
        for symbol, bars in self._bars.items():
            # A last row that was written before its bar ended is unfinished, however old it is now.
            settled = closed_count(bars, min(now, self._written))
            closed = max(settled, min(closed_count(bars, now), len(bars) - 1))
            self._closed[symbol] = min(closed, self._whole[symbol])
        return list(self._bars)

    def read(
        self, symbol: str, start: np.datetime64 | None, end: np.datetime64 | None
    ) -> Iterator[Bars]:
        yield self._bars[symbol][: self._closed[symbol]]

    def remarks(self) -> Sequence[str]:
        lines = [
            f"The last line of {name} has no line break, so it may be half written and waits. "
            "If it is whole, add the line break."
            for name in self._unfinished[:3]
        ]
        held = [
            bars
            for name, bars in self._bars.items()
            if self._closed.get(name, len(bars)) < len(bars)
        ]
        if held:
            bars, hint = held[0], " With --timezone or --session its end is known."
            stamp = stamp_text(bars.local_time[self._closed[bars.symbol]])
            others = f" and of {len(held) - 1:,} more" * (len(held) > 1)
            lines.append(
                f"The bar of {stamp} of {bars.symbol}{others} may still be forming, so it waits."
                + hint * (not bars.zoned)
            )
        return lines
