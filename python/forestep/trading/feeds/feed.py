"""The base class of feeds, which supply bars as they close."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from forestep.errors import ForestepError, PluginError, blame
from forestep.params import Configurable
from forestep.tables import is_frame
from forestep.trading.data.bars import Bars
from forestep.trading.data.readers import read_bars


class FeedUnavailable(ForestepError):
    """A feed cannot answer now, but may later. Paper trading reports it and asks again."""


class Feed(Configurable):
    """Base of plugins that supply closed bars, for `forestep paper` and `forestep fetch`."""

    sources: tuple[str, ...] = ()
    """What to follow, as named on the command line: usually symbols."""

    poll_seconds: ClassVar[float] = 1.0
    """How long paper trading pauses between two questions."""
    rereads: ClassVar[int | None] = 3
    """How many known bars paper trading asks for again, to notice revisions. None is all."""

    def symbols(self) -> Sequence[str]:
        """The symbols that there are now. It is called before each round of `read`."""
        return self.sources

    def read(
        self, symbol: str, start: np.datetime64 | None, end: np.datetime64 | None
    ) -> Iterable[Any]:
        """Yield the closed bars stamped from `start` to `end`, oldest first, in one or more pages.

        A page is `Bars`, or a frame that `read_bars` takes. The two times are on the clock of
        `Bars.time`, which is UTC for bars with a zone. With no `start`, give the history that a
        strategy can warm up on; with no `end`, go up to the latest closed bar. Bars outside the
        range do no harm. Raise `FeedUnavailable` for a failure that may pass.
        """
        raise NotImplementedError

    def identity(self) -> dict[str, str]:
        """The settings that decide which bars it gives, such as their length.

        Fetched files and journals keep them in the open, so leave out passwords. They refuse to go
        on with other ones.
        """
        return {}

    def remarks(self) -> Sequence[str]:
        """What the user should know about the latest round, such as a bar that was held back."""
        return ()


def _blame(feed: Feed) -> blame:
    return blame(f"The feed {type(feed).__name__}")


def symbols_of(feed: Feed) -> list[str]:
    """The feed's symbols, each once."""
    with _blame(feed):
        symbols = list(dict.fromkeys(feed.symbols()))
    if not symbols:
        raise ForestepError("The feed has no symbol to follow: name one or more.")
    return symbols


def pages_of(
    feed: Feed, symbol: str, start: np.datetime64 | None, end: np.datetime64 | None
) -> Iterator[Bars]:
    """The feed's pages as `Bars` that lie in the range and follow one another without overlap."""
    with _blame(feed):
        answer: Any = feed.read(symbol, start, end)
        for page in [answer] if isinstance(answer, Bars) or is_frame(answer) else answer:
            if not isinstance(page, Bars) and not is_frame(page):
                raise PluginError(
                    f"The feed {type(feed).__name__} gave {type(page).__name__}, not Bars or a frame."
                )
            if not len(page):
                continue
            bars: Bars = page if isinstance(page, Bars) else read_bars({symbol: page})[symbol]
            first = 0 if start is None else bars.time.searchsorted(start)
            stop = len(bars) if end is None else bars.time.searchsorted(end, "right")
            if first < stop:
                start = bars.time[stop - 1] + np.timedelta64(1, "us")
                yield bars[first:stop].renamed(symbol)
