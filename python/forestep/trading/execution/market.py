"""Bars and settings, checked once and laid out for any number of runs."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.errors import ForestepError, unknown
from forestep.time import moment, stamp_text
from forestep.trading.data.bars import Bars, Floats, Times
from forestep.trading.data.joins import attach
from forestep.trading.data.universe import Universe
from forestep.trading.execution.layout import Layout
from forestep.trading.execution.settings import Settings
from forestep.trading.instruments.splits import splits_by_symbol, with_splits
from forestep.trading.results.records import Records
from forestep.trading.results.statistics import curve_figures, curve_statistics, risk_free_step

_TICKS_A_YEAR = 31_557_600e6


def rows_by_place(places: NDArray[Any]) -> dict[int, NDArray[np.intp]]:
    """The rows of each symbol in an array of records, in their order."""
    order = np.argsort(places, kind="stable")
    found, starts = np.unique(places[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def _have(universe: Universe, field: str) -> bool:
    """Whether any symbol has one of the optional arrays."""
    for bars in universe.values():  # noqa: SIM110 (A generator takes three times as long.)
        if getattr(bars, field) is not None:
            return True
    return False


def _with_joins(universe: Universe, settings: Settings) -> Universe:
    wanted = settings.data, settings.members
    (data, members), done = wanted, universe.joined
    if (data is None or data is done[0]) and (members is None or members is done[1]):
        return universe
    joined = universe.with_bars(dict(attach(dict(universe.items()), *wanted)), universe.time)
    joined.joined = wanted
    return joined


def _with_splits(universe: Universe, settings: Settings, notes: list[str]) -> Universe:
    if not (settings.splits or settings.gaps == "split" or settings.instruments):
        return universe
    stated, members = splits_by_symbol(settings.splits or {}, universe), dict(universe.items())
    for symbol, bars in members.items():
        detect = settings.instruments.get(symbol, {}).get("gaps", settings.gaps) == "split"
        if detect or symbol in stated:
            members[symbol] = with_splits(bars, stated.get(symbol, {}), detect, notes)
    return universe.with_bars(members, universe.time)


def _for_symbols(settings: Settings, universe: Universe, notes: list[str]) -> Settings:
    """The settings with the instruments that are traded, and with the spreads that the bars have."""
    instruments, changes = settings.instruments, dict[str, Any]()
    if unused := getattr(instruments, "unused_columns", None):
        notes.append(f"These columns of the instruments are not used: {', '.join(unused)}.")
    if unused is not None:
        for symbol in universe.keys() - instruments.keys():
            raise ForestepError(
                f"The table of instruments has no row for {symbol}. It may be blank."
            )
        instruments = changes["instruments"] = {
            s: instruments[s] for s in universe if instruments[s]
        }
    for symbol in instruments:
        if symbol not in universe:
            raise ForestepError(unknown("symbol in instruments", symbol, universe))
    if settings.spread is None and _have(universe, "spread"):
        quoted = [symbol for symbol, bars in universe.items() if bars.spread is not None]
        if len(quoted) == len(universe):
            changes["spread"] = "file"
        else:
            own = {symbol: {"spread": "file", **instruments.get(symbol, {})} for symbol in quoted}
            changes["instruments"] = {**instruments, **own}
    return dataclasses.replace(settings, **changes) if changes else settings


class Market:
    """What every run on the same bars and settings shares. Threads may share one too.

    For the symbols in `ongoing`, more bars may still come: see `Session.continue_on`. A caller who
    knows the `first_step` saves the search for `start`, and trades to the last bar.
    """

    universe: Universe
    """The bars up to `end`, warm-up included, as the strategy sees them."""
    time: Times
    """The time steps that are traded."""
    notes: list[str]

    def __init__(
        self,
        bars: Bars | Mapping[str, Bars],
        settings: Settings | None = None,
        ongoing: Collection[str] = (),
        *,
        first_step: int | None = None,
    ) -> None:
        known = isinstance(bars, Universe) and bars.ongoing.issuperset(ongoing)
        whole: Any = bars if known else Universe(bars, ongoing)
        self.notes = notes = list[str]()
        self.settings = settings = _for_symbols(settings or Settings(), whole, notes)
        self._raw = whole = _with_splits(_with_joins(whole, settings), settings, notes)
        if settings.signal_prices != "raw" and _have(whole, "split"):
            continuous = {symbol: one.split_adjusted() for symbol, one in whole.items()}
            whole = whole.with_bars(continuous, whole.time)
        if first_step is None and (settings.start is not None or settings.end is not None):
            first_step, steps = self._span(whole)
            whole = whole.head(steps)
        self.first_step = first_step or 0
        self.universe = universe = whole
        self.time = universe.time[first_step:] if first_step else universe.time
        ticks = self.time.view(np.int64)
        years = (ticks.item(-1) - ticks.item(0)) / _TICKS_A_YEAR
        self.periods_per_year = (len(self.time) - 1) / years if years else math.nan
        self.deposits = self._deposits() if settings.deposits else []
        layout = Layout(universe, self._raw, settings, self.first_step, notes)
        self.native = core.Market(
            {
                "end": universe.end if layout.needs_ends else universe.time,
                "instruments": list(map(layout.instrument, universe.values())),
                "first_step": self.first_step,
                "cash": settings.cash,
                "deposits": self.deposits,
                "better_path": settings.path == "better",
                "staggered": universe.staggered,
                "ongoing": bool(universe.ongoing),
                **layout.interest(),
            }
        )
        self._traded, self._close_rates = layout.traded, layout.close_rates
        self.has_exchange_rates = bool(layout.close_rates)
        self._derivatives = layout.derivatives
        self.hides_splits = layout.hides_splits
        """Whether the strategy sees some symbol's prices in other shares than it trades."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Market, (self._raw.head(len(self.universe.time)), self.settings)

    def with_settings(self, **changes: Any) -> "Market":
        """The same bars under other settings."""
        return Market(self._raw, dataclasses.replace(self.settings, **changes))

    def traded(self, symbol: str) -> Bars:
        """A symbol's bars at the prices of its fills: with their splits, or in the real contracts."""
        return self._traded.get(symbol) or self.universe[symbol]

    @staticmethod
    def _rising_clock(universe: Universe) -> Times:
        """A local clock runs backwards for an hour each autumn."""
        local = universe.local_time
        return local if local is universe.time else np.maximum.accumulate(local)

    def _span(self, whole: Universe) -> tuple[int, int]:
        """The first step that is traded, and the one after the last."""
        start, end = self.settings.start, self.settings.end
        clock = self._rising_clock(whole)
        first = 0 if start is None else clock.searchsorted(moment(start, "start"))
        stop = (
            len(clock)
            if end is None
            else clock.searchsorted(moment(end, "end", last=True), "right")
        )
        if first >= stop:
            earliest, latest = map(stamp_text, whole.local_time[[0, -1]])
            raise ForestepError(
                f"No bar lies between start and end: they run from {earliest} to {latest}."
            )
        return int(first), int(stop)

    def _deposits(self) -> list[tuple[int, float]]:
        clock, deposits = self._rising_clock(self.universe), []
        first_day = clock[self.first_step].astype("datetime64[D]")
        for when, amount in self.settings.deposits.items():
            step = int(clock.searchsorted(stamp := moment(when, "A deposit's date")))
            if step == len(clock) and self.universe.ongoing:
                continue
            if stamp < first_day or step == len(clock):
                raise ForestepError(
                    f"The deposit of {stamp_text(stamp)} lies outside the dates traded."
                )
            deposits.append((max(step, self.first_step), float(amount)))
        return deposits

    def growth(self, equity: Floats) -> Floats:
        """The equity that the starting cash alone would have had: deposits are not returns."""
        if not self.deposits:
            return equity
        paid_in = np.zeros(len(equity))
        for step, amount in self.deposits:
            paid_in[step - self.first_step] += amount
        before = np.append(self.settings.cash, equity[:-1])
        share = np.divide(
            before, before + paid_in, out=np.ones(len(equity)), where=(paid_in != 0) & (before > 0)
        )
        return np.asarray(equity * np.cumprod(share))

    def position(self, records: Records, symbol: str | None) -> Floats:
        """What a run held of a symbol at the close of each step, in the shares of that day."""
        universe = self.universe
        if symbol is None and len(universe) > 1:
            raise ForestepError("There are several symbols: name one.")
        bars = universe[universe.symbols[0] if symbol is None else symbol]
        # Whoever asks for one symbol tends to ask for all, so the fills are sorted only once.
        known = vars(self).get("_sorted_fills")
        if known is None or known[0] is not records.fills:
            rows = rows_by_place(records.fills["symbol"])
            known = self._sorted_fills = records.fills, {universe.symbols[p]: rows[p] for p in rows}
        fills = records.fills[known[1].get(bars.symbol, slice(0))]
        steps, held = np.append(0, fills["step"]), np.append(0.0, fills["position"])
        lengths = np.diff(steps, append=len(universe.time))
        if bars.split is None or bars.adjusted:
            return np.repeat(held, lengths)[self.first_step :]
        shares = np.append(np.cumprod(bars.split), 1)[universe.bar_indices(bars.symbol)]
        since_fill = shares / np.repeat(shares[steps], lengths)
        return np.asarray(np.repeat(held, lengths) * since_fill)[self.first_step :]

    def holdings(self, records: Records) -> Floats:
        """The signed value held at each close, in the account's currency, with a column per symbol."""
        universe = self.universe
        values = np.zeros((len(universe), len(self.time)))
        for place in np.unique(records.fills["symbol"]).tolist():
            symbol = universe.symbols[place]
            latest = universe.bar_indices(symbol)[self.first_step :]
            values[place] = self.position(records, symbol) * self._unit_values(symbol)[latest]
        return values.T

    def worth_of_one(self, symbol: str) -> float:
        """What holding one unit adds to the equity at the last close: nothing, for a derivative."""
        return 0.0 if symbol in self._derivatives else float(self._unit_values(symbol)[-1])

    def _unit_values(self, symbol: str) -> Floats:
        multiplier = self.settings.terms(symbol)["multiplier"]
        return np.asarray(
            self.traded(symbol).close * (multiplier * self._close_rates.get(symbol, 1))
        )

    def buy_and_hold(self) -> Floats:
        """The equity of equal shares of the symbols, bought and held at the same costs, deposits too.

        It is NaN where a price is not above zero, since a return on such a price means nothing.
        """
        return core.buy_and_hold(self.native)

    @cached_property
    def buy_and_hold_statistics(self) -> dict[str, float]:
        """`final_equity` and the `curve_statistics` of `buy_and_hold`."""
        periods, risk_free = self.periods_per_year, self.settings.risk_free
        if self.deposits:
            last = (equity := self.buy_and_hold()).item(-1)
            figures = curve_statistics(self.growth(equity), periods, risk_free)
        else:
            floor = risk_free_step(periods, risk_free)
            last, curve = core.measure_buy_and_hold(self.native, floor)
            figures = curve_figures(curve, len(self.time), periods, floor)
        figures["final_equity"] = last
        return dict.fromkeys(figures, math.nan) if math.isnan(last) else figures
