"""Each symbol's bars and terms, laid out as the columns that the broker reads."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, Times, ticks
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe
from forestep.trading.execution.settings import Settings, is_number
from forestep.trading.instruments import currencies, finer, futures, splits

if TYPE_CHECKING:
    from forestep.trading.data.joins.history import History
    from forestep.trading.instruments.exchange_rates import ExchangeRates


def _years_since_last(time: Times) -> Floats:
    return np.diff(ticks(time), prepend=ticks(time[:1])) / (365.0 * DAY)


class Layout:
    """Series and exchange rates need polars, so they are imported only where they are given."""

    def __init__(
        self,
        universe: Universe,
        raw: Universe,
        settings: Settings,
        first_step: int,
        notes: list[str],
    ) -> None:
        """The strategy sees `universe`. `raw` has the same bars before their splits were taken out."""
        self._universe, self._raw, self._settings = universe, raw, settings
        self._first_step, self._notes = first_step, notes
        self._read: dict[int, Mapping[str | None, History]] = {}
        self._shared_terms = settings.terms("")
        self._foreign: dict[str, str] = {}
        several = len(universe.symbols) > 1
        if several or settings.currency:
            self._foreign = currencies.foreign_currencies(
                universe, settings.instruments, settings.currency
            )
        if settings.fx and not settings.currency:
            raise ForestepError(
                'fx needs the account\'s currency, as in currency="USD" (--currency USD).'
            )
        self._finer = (
            {} if settings.finer is None else finer.finer_by_symbol(settings.finer, universe)
        )
        self._stated_splits = (
            splits.splits_by_symbol(settings.splits, universe) if settings.splits else {}
        )
        self.traded: dict[str, Bars] = {}
        """The bars at the prices that fills use, where the strategy sees others."""
        self.close_rates: dict[str, Floats] = {}
        self.derivatives: set[str] = set()
        self.hides_splits = False
        self.needs_ends = several or bool(universe.ongoing)
        """The bars of one symbol simply follow each other, wherever each of them ends."""

    def interest(self) -> dict[str, Floats]:
        """The fractions of positive and of negative cash that fall due at each step."""
        settings, universe = self._settings, self._universe
        if settings.cash_rate is None and settings.margin_rate is None and not settings.risk_free:
            return {}
        found = {}
        for name, column in (("cash_rate", "cash_interest"), ("margin_rate", "loan_interest")):
            rate = (
                settings.risk_free if getattr(settings, name) is None else getattr(settings, name)
            )
            if is_number(rate):
                found[column] = rate * _years_since_last(universe.time)
                continue
            from forestep.trading.instruments.series import accrued, as_fractions, read_series

            series = read_series(rate, name)[None]
            rates = as_fractions(series, name, self._notes)
            found[column] = accrued(
                series, rates, universe.time, universe.local_time, self._first_step, name
            )
        return found if any(column.any() for column in found.values()) else {}

    def instrument(self, seen: Bars) -> dict[str, Any]:
        """The fields of the core's `Instrument`."""
        symbol, settings = seen.symbol, self._settings
        own = symbol in settings.instruments
        terms = settings.terms(symbol) if own else self._shared_terms.copy()
        bars, fields = self._traded(seen)
        low, high = bars.traded_range()
        fields |= {
            "name": symbol.encode(errors="replace").decode(),
            "terms": terms,
            "time": bars.time,
            "local_time": bars.local_time,
            "session_close": bars.session_close,
            "open": bars.open,
            "high": high,
            "low": low,
            "close": bars.close,
            "volume": bars.volume,
            "member": None if "member" in bars.categories else bars.columns.get("member"),
            "delisted_step": self._universe.delistings.get(symbol),
        }
        if self.needs_ends:
            fields.update(start=bars.start, end=bars.end)
        if terms["spread"] == "file":
            if bars.spread is None:
                raise ForestepError(f'spread is "file", but {symbol} has no spread column.')
            fields["spread"] = bars.spread
        if terms["volume_cap"] and len(bars) and not bars.volume.any():
            raise ForestepError(f"volume_cap needs volumes, and {symbol} has none.")
        if not bars.adjusted:
            fields["dividend"], fields["split"] = bars.dividend, bars.split
        if bars.raw_close is not None and (terms["lot"] or terms["tick"] or terms["fee_per_unit"]):
            shares = np.ones(len(bars))
            fields["real_shares"] = np.divide(
                bars.close, bars.raw_close, out=shares, where=bars.close * bars.raw_close > 0
            )
        if len(bars):
            self._add_series(bars, terms, fields)
        if terms["derivative"] is None:
            pair = symbol in self._foreign and currencies.pair_of(symbol)
            terms["derivative"] = bool(
                terms["contract_margin"] or pair or "funding_before" in fields
            )
        terms["derivative"] |= "roll_gap" in fields
        if terms["derivative"]:
            self.derivatives.add(symbol)
        lists_splits = bars.split is not None and symbol not in self._stated_splits
        if bars.adjusted or lists_splits or terms["derivative"]:
            terms["gaps"] = "real"
        fields["real_moves"] = self._stated_splits.get(symbol)
        return fields

    def _traded(self, seen: Bars) -> tuple[Bars, dict[str, Any]]:
        """The bars at the prices of their day, and the columns that lead from those to `seen`."""
        fields: dict[str, Any]
        if seen.split_in_prices:
            raw = self._raw[seen.symbol]
            bars = splits.as_traded(seen) if raw.split_in_prices else raw[: len(seen)]
            fields = {"scale": splits.split_scale(seen)}
            if not self.hides_splits:
                self.hides_splits = True
                self._notes.append(
                    "The strategy sees unadjusted prices with their splits taken out. Quantities "
                    "and fills are in the shares of their day, so size by value, weight or risk."
                )
        elif futures.is_chain(seen):
            bars = futures.real_contracts(seen)
            fields = {"offset": seen.columns["roll_offset"], "roll_gap": futures.roll_gaps(seen)}
        else:
            return seen, {}
        self.traded[seen.symbol] = bars
        prices = {name: getattr(seen, name) for name in splits.PRICES}
        return bars, fields | {"seen": prices, "seen_volume": seen.volume}

    def _add_series(self, bars: Bars, terms: dict[str, Any], fields: dict[str, Any]) -> None:
        symbol, borrow, funding = bars.symbol, terms.pop("borrow_rate"), terms.pop("funding")
        if is_number(borrow):
            fields["borrow"] = borrow * _years_since_last(bars.time) if borrow else None
        else:
            from forestep.trading.instruments.series import accrued

            if (series := self._series(borrow, "borrow_rate", symbol)) is None:
                raise ForestepError(f"borrow_rate has no rates for {symbol}.")
            fields["borrow"] = accrued(
                series,
                series.values,
                bars.time,
                bars.local_time,
                self._first_bar(symbol),
                "borrow_rate",
            )
        if funding is not None and (series := self._series(funding, "funding", symbol)):
            from forestep.trading.instruments.series import funding_columns

            fields |= funding_columns(series, bars, self._first_bar(symbol), self._notes)
        if symbol in self._foreign:
            fields |= self._exchange_rates.columns(bars, self._first_bar(symbol))
            terms["is_own_rate"] = self._exchange_rates.is_own_rate(symbol)
            self.close_rates[symbol] = fields["close_rate"]
        if (shorter := self._finer.get(symbol)) is not None:
            shorter = futures.real_contracts(shorter) if futures.is_chain(shorter) else shorter
            fields |= finer.finer_columns(bars, shorter, self._first_bar(symbol), self._notes)

    def _first_bar(self, symbol: str) -> int:
        return self._universe.rows_before(symbol, self._first_step)

    def _series(self, source: Any, name: str, symbol: str) -> "History | None":
        from forestep.trading.instruments.series import read_series

        if id(source) not in self._read:
            self._read[id(source)] = read_series(source, name, self._universe.symbols)
        found = self._read[id(source)]
        return found.get(symbol, found.get(None))

    @cached_property
    def _exchange_rates(self) -> "ExchangeRates":
        from forestep.trading.instruments.exchange_rates import ExchangeRates

        account, given = str(self._settings.currency), self._settings.fx or {}
        return ExchangeRates(self._universe, self._foreign, account, given)
