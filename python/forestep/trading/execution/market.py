"""Bars and settings, checked once and laid out for any number of runs."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from forestep._core import trading as core
from forestep.errors import ForestepError, unknown
from forestep.time import moment, stamp_text
from forestep.trading.data.bars import Bars, Floats, Times
from forestep.trading.data.universe import Universe
from forestep.trading.execution.settings import Settings
from forestep.trading.results.records import Records
from forestep.trading.results.statistics import curve_statistics

_TICKS_A_YEAR = 31_557_600e6


def _steps_before(universe: Universe, when: np.datetime64, *, inclusive: bool = False) -> int:
    if universe.local_time is universe.time:
        return int(universe.time.searchsorted(when, "right" if inclusive else "left"))
    # A local clock can run backwards for an hour, so this is no binary search.
    later = universe.local_time > when if inclusive else universe.local_time >= when
    return int(later.argmax()) if later.any() else len(later)


class Market:
    """What every run on the same bars and settings shares. Threads may share one too."""

    def __init__(self, bars: Bars | Mapping[str, Bars], settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        whole = bars if isinstance(bars, Universe) else Universe(bars)
        whole.check_comparable()
        for symbol in settings.instruments:
            if symbol not in whole:
                raise ForestepError(unknown("symbol in instruments", symbol, whole))
        self.first_step, steps = 0, len(whole.time)
        if settings.start is not None:
            self.first_step = _steps_before(whole, moment(settings.start, "start"))
        if settings.end is not None:
            steps = _steps_before(whole, moment(settings.end, "end", last=True), inclusive=True)
        if self.first_step >= steps:
            first, last = map(stamp_text, whole.local_time[[0, -1]])
            raise ForestepError(
                f"No bar lies between start and end: they run from {first} to {last}."
            )
        self.universe = whole.head(steps)
        """The bars up to `end`, warm-up included."""
        self.time: Times = self.universe.time[self.first_step :]
        """The time steps that are traded."""
        ticks = self.universe.time.view(np.int64)
        years = (ticks.item(-1) - ticks.item(self.first_step)) / _TICKS_A_YEAR
        self.periods_per_year = (len(self.time) - 1) / years if years else math.nan
        self.deposits = [self._deposit(*deposit) for deposit in settings.deposits.items()]
        self.native = core.Market(
            ticks,
            [self._instrument(bars) for bars in self.universe.values()],
            self.first_step,
            float(settings.cash),
            self.deposits,
            settings.path == "better",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Market, (self.universe, self.settings)

    def _deposit(self, when: Any, amount: float) -> tuple[int, float]:
        stamp = moment(when, "A deposit's date")
        first_day = self.universe.local_time[self.first_step].astype("datetime64[D]")
        step = _steps_before(self.universe, stamp)
        if stamp < first_day or step == len(self.universe.time):
            raise ForestepError(
                f"The deposit of {stamp_text(stamp)} lies outside the dates traded."
            )
        return max(step, self.first_step), float(amount)

    def _instrument(self, bars: Bars) -> dict[str, Any]:
        terms, arrays = self.settings.terms(bars.symbol), bars.arrays()
        if terms["spread"] != "file":
            arrays.pop("spread", None)
        elif bars.spread is None:
            raise ForestepError(f'spread is "file", but {bars.symbol} has no spread column.')
        else:
            terms["spread"] = 0.0
        if terms["volume_cap"] and len(bars) and not bars.volume.any():
            raise ForestepError(f"volume_cap needs volumes, and {bars.symbol} has none.")
        arrays["low"], arrays["high"] = bars.traded_range()
        if bars.adjusted:
            arrays.pop("dividend", None)
            arrays.pop("split", None)
        for name in ("time", "local_time"):
            arrays[name] = arrays[name].view(np.int64)
        return {"name": bars.symbol.encode(errors="replace").decode(), "terms": terms, **arrays}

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
        """What a run held of a symbol at the close of each step."""
        universe = self.universe
        if symbol is None and len(universe) > 1:
            raise ForestepError("There are several symbols: name one.")
        bars = universe[universe.symbols[0] if symbol is None else symbol]
        place = universe.symbols.index(bars.symbol)
        shares = np.ones(len(universe.time))
        if bars.split is not None and not bars.adjusted:
            shares[np.searchsorted(universe.time, bars.time)] = bars.split
            np.cumprod(shares, out=shares)
        fills = records.fills[records.fills["symbol"] == place]
        traded = np.bincount(fills["step"], fills["qty"], minlength=len(shares)) / shares
        held = np.cumsum(traded)
        held[np.abs(held) <= 1e-10 * np.maximum.accumulate(np.abs(traded))] = 0
        return (held * shares)[self.first_step :]

    def buy_and_hold(self) -> Floats:
        """The equity of equal shares of the symbols, bought once and held, at the same costs.

        It is NaN where a price is not above zero, since a return on such a price means nothing.
        """
        return core.buy_and_hold(self.native)

    @cached_property
    def buy_and_hold_statistics(self) -> dict[str, float]:
        """`final_equity` and the `curve_statistics` of `buy_and_hold`."""
        equity = self.buy_and_hold()
        figures = curve_statistics(
            self.growth(equity), self.periods_per_year, self.settings.risk_free
        )
        figures["final_equity"] = float(equity[-1])
        return dict.fromkeys(figures, math.nan) if math.isnan(equity[-1]) else figures
