"""Converting each symbol's currency into the account's, by traded pairs and given rates."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, stamp_text, ticks
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.joins.history import History
from forestep.trading.execution.settings import is_number
from forestep.trading.instruments.currencies import HUNDREDTHS, code, pair_of
from forestep.trading.instruments.series import on_local_clocks, read_series

_STALE = 10 * DAY


class _Rate(NamedTuple):
    """The price of one currency in another, or its inverse."""

    name: str
    source: Bars | History | float
    inverted: bool

    def at_bars(self, bars: Bars, first: int) -> Floats:
        """Two rows: the last rate that is known at each bar's open, and at its close."""
        source = self.source
        if not isinstance(source, Bars | History):
            rates = np.full((2, len(bars)), source)
        else:
            series = History.of_bars(source, "close") if isinstance(source, Bars) else source
            rates = self._known(series, bars, first)
        if not (rates > 0).all():
            raise ForestepError(f"The exchange rate {self.name} must be above 0.")
        return 1 / rates if self.inverted else rates

    def _known(self, series: History, bars: Bars, first: int) -> Floats:
        by_wall = on_local_clocks(series, bars.zoned, self.name)
        known = ticks(series.local if by_wall else series.time)
        if series.daily and not series.closes:
            known = known + DAY  # A day's rate is its last.
        edges = np.array([ticks(bars.start), ticks(bars.end)])
        edges += ticks(bars.local_time) - ticks(bars.time) if by_wall else 0
        at = known.searchsorted(edges, "right") - 1
        rates: Floats = series.values[np.maximum(at, 0)]
        if isinstance(pair := self.source, Bars):
            # A bar of the rate that opens at the same moment shows the rate of that moment.
            following = np.minimum(at[0] + 1, len(known) - 1)
            opens = known - (ticks(pair.end) - ticks(pair.start))
            together = (opens[following] == edges[0]) & (known[following] <= edges[1])
            rates[0, together] = pair.open[following[together]]
        usual = int(np.median(np.diff(known))) if len(known) > 1 else 0
        lacking = (at[1] < 0) | (edges[1] - known[-1] > _STALE + usual)
        if lacking[first:].any():
            when = bars.local_time[first + lacking[first:].argmax()]
            raise ForestepError(
                f"{bars.symbol} needs the rate {self.name} on {stamp_text(when)}, but that is known "
                f"from {stamp_text(series.local[0])} to {stamp_text(series.local[-1])}. Give more "
                "rates, or set start and end (--start, --end)."
            )
        return rates


def _split_pair(name: str, known: set[str]) -> tuple[str, str]:
    text = name.upper()
    if len(parts := re.split(r"[/_. -]", text)) == 2:
        return parts[0], parts[1]
    cuts = [cut for cut in range(3, len(text) - 2) if {text[:cut], text[cut:]} & known]
    cuts.sort(key=lambda cut: not {text[:cut], text[cut:]} <= known)
    if not cuts and len(text) != 6:
        raise ForestepError(
            f'fx: name each rate by its two currencies, as in "GBPUSD", not {name!r}.'
        )
    cut = cuts[0] if cuts else 3
    return text[:cut], text[cut:]


class ExchangeRates:
    """The ways from each currency to the account's, through as few pairs as there can be."""

    def __init__(
        self, members: Mapping[str, Bars], foreign: Mapping[str, str], account: str, fx: Any
    ) -> None:
        if not isinstance(fx, Mapping):
            raise ForestepError('fx must look like {"GBPUSD": bars}.')
        self._account, self._foreign = code(account), foreign
        known = {self._account, *foreign.values()}
        pairs: list[tuple[str, str, str, Any]] = [
            (cent, whole, cent, 0.01) for cent, whole in HUNDREDTHS.items()
        ]
        for name, source in fx.items():
            if not (is_number(source) or isinstance(source, Bars)):
                source = read_series(source, name)[None]
            pairs.append((*_split_pair(str(name), known), name, source))
        for symbol, bars in members.items():
            if len(bars) and (pair := self._pair(symbol)):
                pairs.append((*pair, symbol, bars))
        self._ways: dict[str, list[_Rate]] = {self._account: []}
        reached = [self._account]
        for currency in reached:
            for base, quote, name, source in pairs:
                for near, far in ((quote, base), (base, quote)):
                    if near == currency and far not in self._ways:
                        self._ways[far] = [*self._ways[near], _Rate(name, source, far == quote)]
                        reached.append(far)

    def _pair(self, symbol: str) -> tuple[str, str] | None:
        """Also a pair such as BTC/EUR, whose stated currency shows where its name parts."""
        quote, letters = (
            self._foreign.get(symbol, self._account),
            re.sub(r"\W|_", "", symbol).upper(),
        )
        if pair := pair_of(symbol):
            return pair
        return (letters.removesuffix(quote), quote) if letters[3:].endswith(quote) else None

    def is_own_rate(self, symbol: str) -> bool:
        """Whether a symbol is the price of the account's currency in its own, like USDJPY."""
        return self._pair(symbol) == (self._account, self._foreign[symbol])

    def columns(self, bars: Bars, first: int) -> dict[str, Floats]:
        """What a unit of the symbol's currency is worth at each bar's open and close."""
        currency = self._foreign[bars.symbol]
        if self.is_own_rate(bars.symbol):
            way = [_Rate(bars.symbol, bars, True)]
        elif currency in self._ways:
            way = self._ways[currency]
        else:
            pair = HUNDREDTHS.get(currency, currency) + self._account
            raise ForestepError(
                f"{bars.symbol} is priced in {currency} and the account is in {self._account}, but "
                f'there is no rate between them. Give one, as in fx={{"{pair}": bars}} '
                f"(--fx {pair}=FILE)."
            )
        opens, closes = np.prod([rate.at_bars(bars, first) for rate in way], axis=0)
        return {"open_rate": opens, "close_rate": closes}
