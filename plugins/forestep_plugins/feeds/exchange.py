"""The public candles of a crypto exchange, through ccxt. It needs no key and sends no order."""

import email.utils
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlsplit

import numpy as np

import forestep as fs
from forestep.errors import require_extra, require_within, unknown

_LONGEST_PAUSE = 60.0
# The page size where ccxt does not know an exchange's. An empty page skips this many candles, so
# it must not be more than any exchange sends.
_SAFE_PAGE = 100
# An exchange books the last trades of a candle a moment after its end.
_SETTLING_MS = 2_000


def _redirected(urls: Any, host: str) -> Any:
    """ccxt's addresses, which may be nested, with their paths kept on another host."""
    if isinstance(urls, dict):
        return {name: _redirected(url, host) for name, url in urls.items()}
    return host.rstrip("/") + urlsplit(urls).path if isinstance(urls, str) else urls


class ExchangeFeed(fs.Feed):
    """The public candles of any exchange that ccxt knows. Symbols are ccxt's, as in BTC/USDT."""

    exchange: str = "binance"
    timeframe: str = "1h"
    history: int = 1_000
    """How many candles to take where no start is given."""
    retries: int = 6
    pause: float = 1.0
    """Seconds before the first retry. Each further one waits twice as long."""
    url: str | None = None
    """A mirror or a test server that takes the place of the exchange's own hosts."""

    poll_seconds: ClassVar[float] = 5.0

    def identity(self) -> dict[str, str]:
        return {"exchange": self.exchange, "timeframe": self.timeframe}

    @cached_property
    def _client(self) -> Any:
        require_extra("ccxt", "The feed ccxt")
        import ccxt

        require_within(1, 10**8, history=self.history)
        require_within(0, 100, retries=self.retries, pause=self.pause)
        if self.exchange not in ccxt.exchanges:
            raise fs.ForestepError(unknown("exchange", self.exchange, ccxt.exchanges))
        client = getattr(ccxt, self.exchange)({"enableRateLimit": True})
        if not client.has.get("fetchOHLCV"):
            raise fs.ForestepError(f"ccxt has no candles of {self.exchange}.")
        if self.timeframe not in client.timeframes:
            raise fs.ForestepError(unknown("timeframe", self.timeframe, client.timeframes))
        if self.url:
            client.urls["api"] = _redirected(client.urls["api"], self.url)
        return client

    def _header(self, name: str) -> str:
        return str((self._client.last_response_headers or {}).get(name, ""))

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Ask the exchange, and ask again after a failure that may pass."""
        import ccxt

        attempt = 0
        while True:
            self._client.last_response_headers = None
            try:
                return method(*arguments)
            except ccxt.OperationFailed as error:  # Timeouts, lost connections, 429 and 5xx.
                cause = f"{type(error).__name__}: {str(error)[:200]}"
            except ccxt.BaseError as error:
                raise fs.ForestepError(f"{self.exchange} refused: {str(error)[:300]}") from None
            if attempt == self.retries:
                raise fs.FeedUnavailable(
                    f"{self.exchange} did not answer in {attempt + 1} tries ({cause})."
                )
            asked = self._header("Retry-After")
            pause = min(self.pause * 2**attempt, _LONGEST_PAUSE)
            time.sleep(max(pause, int(asked) if asked.isdecimal() else 0))
            attempt += 1

    def symbols(self) -> Sequence[str]:
        markets = self._call(self._client.load_markets)
        for symbol in self.sources:
            if symbol not in markets:
                raise fs.ForestepError(unknown(f"symbol of {self.exchange}", symbol, markets))
        return self.sources

    def _ends(self, starts: Any) -> Any:
        """When candles end, in milliseconds. ccxt counts every month as 30 days."""
        size, unit = int(self.timeframe[:-1]), self.timeframe[-1]
        if unit not in "My":
            return starts + 1_000 * self._client.parse_timeframe(self.timeframe)
        # Some exchanges start a month at their own midnight, up to a day before or after UTC's.
        month = (starts + 86_400_000).astype("M8[ms]").astype("M8[M]")
        later = month + (size if unit == "M" else 12 * size)
        return starts + (later.astype("M8[ms]") - month.astype("M8[ms]")).astype(np.int64)

    def _closed_by(self, asked_at: int) -> int:
        """The time by which a candle of the last answer must have ended. Our clock may be fast."""
        stated = email.utils.parsedate_tz(self._header("Date"))
        theirs = 1_000 * email.utils.mktime_tz(stated) if stated else asked_at
        return min(asked_at, theirs) - _SETTLING_MS

    def read(
        self, symbol: str, start: np.datetime64 | None, end: np.datetime64 | None
    ) -> Iterator[fs.Bars]:
        client = self._client
        self._call(client.load_markets)
        length = 1_000 * client.parse_timeframe(self.timeframe)
        page = client.feature_value(symbol, "fetchOHLCV", "limit") or _SAFE_PAGE
        last = client.milliseconds()
        if end is not None:
            last = min(last, int(end.astype("M8[ms]").astype(np.int64)))
        since = last - (self.history + 1) * length
        if start is not None:
            since = -(-int(start.astype("M8[us]").astype(np.int64)) // 1_000)
        since = max(since, 1)
        while since <= last:
            asked_at = client.milliseconds()
            candles = self._call(client.fetch_ohlcv, symbol, self.timeframe, since, page)
            rows = np.array([candle[:6] for candle in candles], dtype=float).reshape(-1, 6)
            rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
            rows = rows[rows[:, 0] >= since]
            if not len(rows):
                # Before a listing or during an outage; later pages may have candles again.
                since += max(page - 1, 1) * length
                continue
            starts = rows[:, 0].astype(np.int64)
            ends = np.minimum(self._ends(starts), np.append(starts[1:], np.iinfo(np.int64).max))
            closed = ends <= self._closed_by(asked_at)
            kept = closed & (starts <= last) & np.isfinite(rows[:, 1:5]).all(axis=1)
            if kept.any():
                fixed = None if self.timeframe[-1] in "My" else np.timedelta64(length, "ms")
                yield _bars(symbol, starts[kept], ends[kept], rows[kept], fixed)
            if not closed[-1]:
                return
            since = int(ends[-1])


def _bars(
    symbol: str, starts: Any, ends: Any, rows: Any, interval: np.timedelta64 | None
) -> fs.Bars:
    prices = dict(zip(("open", "high", "low", "close"), rows[:, 1:5].T, strict=True))
    return fs.Bars(
        time=starts.astype("M8[ms]"),
        end=ends.astype("M8[ms]"),
        local_time=starts.astype("M8[ms]"),
        interval=interval,
        timezone="UTC",
        volume=np.nan_to_num(rows[:, 5]),
        symbol=symbol,
        **prices,
    )
