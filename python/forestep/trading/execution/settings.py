"""What a backtest assumes: the account, the costs and the instruments."""

import functools
import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeAlias, get_args

from forestep.errors import ForestepError, unknown
from forestep.time import When

Series: TypeAlias = Any
"""Values by date: a path, a frame, a pandas series, a mapping of date to value, or `Data`."""
Gaps = Literal["refuse", "split", "real"]


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What one unit of a symbol is, and what trading it costs."""

    commission: float = 0.0
    """Fee as a fraction of traded value: 0.001 is 0.1%."""
    fee_per_unit: float = 0.0
    """Fee per share or contract."""
    fee_flat: float = 0.0
    """Fee per fill."""
    fee_minimum: float = 0.0
    """Least fee of a fill."""
    slippage: float = 0.0
    """Fraction of the price by which a fill is worse."""
    slippage_points: float = 0.0
    """Slippage in price units."""
    spread: float | Literal["file"] | None = None
    """Ask less bid in price units; a fill pays half. Default: the bars' own column, "file", if any."""
    volume_cap: float = 0.0
    """Fraction of a bar's volume that may trade; 0 is no cap."""
    borrow_rate: float | Series = 0.0
    """Yearly fee on the value of a short: a number, or a series of them."""
    funding: Series | None = None
    """A perpetual future's funding times and rates. At each, a long pays rate x value."""
    swap_long: float = 0.0
    """Cost of a long per unit and night, in price units; negative earns."""
    swap_short: float = 0.0
    """Cost of a short per unit and night, in price units; negative earns."""
    lot: float = 0.0
    """Quantities are multiples of this; 0 allows any fraction."""
    tick: float = 0.0
    """Order levels are multiples of this, rounded against the trader; 0 allows any price."""
    multiplier: float = 1.0
    """Money per unit and point of price."""
    leverage: float = 1.0
    """Value that may be held per unit of equity."""
    maintenance_margin: float | None = None
    """Equity per value held below which all is liquidated. Default: 0.5 / leverage, if leveraged."""
    contract_margin: float = 0.0
    """Money that one futures contract ties up, in place of its value over the leverage."""
    contract_maintenance: float | None = None
    """Equity per contract below which all is liquidated. Default: half the contract margin."""
    derivative: bool | None = None
    """Whether only profit and loss change hands. Default: true for futures and foreign currency pairs."""
    delisting_haircut: float = 0.0
    """Fraction taken off the last close when a held symbol's bars end for good."""
    gaps: Gaps = "refuse"
    """What to make of an open at a half, a third or so of the last close, where no split is listed."""


@dataclass(frozen=True, kw_only=True)
class Account(Terms):
    """The settings that are one value each."""

    cash: float = 100_000.0
    """Starting cash."""
    path: Literal["worse", "better"] = "worse"
    """Which outcome to take where the path inside a bar decides."""
    risk_free: float = 0.0
    """Yearly rate that the Sharpe and Sortino ratios subtract, and the default rate of interest."""
    cash_rate: float | Series | None = None
    """Yearly interest on positive cash: a number, or a series of them. Default: the risk-free rate."""
    margin_rate: float | Series | None = None
    """Yearly interest on borrowed cash, likewise."""
    currency: str | None = None
    """The account's currency, as in USD. Needed where the symbols' currencies differ."""
    signal_prices: Literal["continuous", "raw"] = "continuous"
    """Whether the strategy sees unadjusted prices with their splits taken out, or as they traded."""


TERMS = {term.name: term.default for term in fields(Terms)}
"""The name and the default of each term."""
_DEFAULTS = {setting.name: setting.default for setting in fields(Account)}
_CHOICES = {
    "path": ("worse", "better"),
    "gaps": get_args(Gaps),
    "signal_prices": ("continuous", "raw"),
}
_SERIES = ("borrow_rate", "funding", "cash_rate", "margin_rate")
_SIGNED = ("swap_long", "swap_short", "risk_free", "cash_rate", "margin_rate")
_ABOVE_ZERO = ("cash", "multiplier", "leverage")
_FRACTIONS = {
    "commission": "of traded value (0.001 is 0.1%); for an amount of money use fee_flat",
    "slippage": "of the price (0.001 is 0.1%); for price units use slippage_points",
    "maintenance_margin": "of the value held (0.25 is 25%)",
}


def is_number(value: object) -> bool:
    # Python's own numbers come first, because asking the abstract class is slow.
    return isinstance(value, (float, int, numbers.Real))


def _check(name: str, value: Any) -> None:
    if value is None and _DEFAULTS[name] is None:
        return
    if name in _CHOICES:
        if not isinstance(value, str) or value not in _CHOICES[name]:
            raise ForestepError(unknown(name, value, _CHOICES[name]))
    elif name == "currency":
        if not isinstance(value, str) or not value.isalnum():
            raise ForestepError(f"currency must be a code such as USD, not {value!r}.")
    elif name == "derivative":
        if not isinstance(value, bool):
            raise ForestepError(f"derivative must be true or false, not {value!r}.")
    elif name == "funding" and is_number(value):
        raise ForestepError(
            "funding takes times and rates, such as a file of them, not one number."
        )
    elif name in _SERIES and value is not None and not is_number(value):
        return  # It is checked when it is read.
    elif not (name == "spread" and isinstance(value, str) and value == "file"):
        _check_number(name, value)


_check_once = functools.lru_cache(maxsize=256)(_check)


def _check_number(name: str, value: Any) -> None:
    if not is_number(value) or not abs(float(value)) <= 1e100:
        raise ForestepError(f"{name} must be a finite number, not {value!r}.")
    value = float(value)
    if name in _ABOVE_ZERO and value <= 0:
        raise ForestepError(f"{name} must be above 0, not {value:g}.")
    if name not in _SIGNED and value < 0:
        raise ForestepError(f"{name} must be 0 or more, not {value:g}.")
    if name in _FRACTIONS and value >= 1:
        raise ForestepError(f"{name} is {value:g}, but it is a fraction {_FRACTIONS[name]}.")
    if name == "volume_cap" and value > 1:
        raise ForestepError(f"volume_cap is {value:g}, but it is a fraction of a bar's volume.")
    if name == "delisting_haircut" and value > 1:
        raise ForestepError(f"{name} is {value:g}, but it is a fraction of the price (0.3 is 30%).")
    if name in ("risk_free", "cash_rate", "margin_rate") and abs(value) > 1:
        raise ForestepError(f"{name} is {value:g}, but it is a fraction a year (0.03 is 3%).")


@dataclass(frozen=True, kw_only=True)
class Settings(Account):
    """Every keyword that `backtest` takes about the account and the market."""

    start: When | None = None
    """First date traded. Earlier bars feed the indicators and nothing else."""
    end: When | None = None
    """Last date traded, inclusive."""
    instruments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Terms and currencies by symbol, `{"ES": {"multiplier": 50}}`, or a table with a row for each."""
    deposits: Mapping[Any, float] = field(default_factory=dict)
    """Money paid in, or out when negative, by date: `{"2021-01-04": 1000}`."""
    data: Mapping[str, Any] | None = None
    """Outside data and symbols that are read but not traded, by the name that `bars[name]` takes."""
    members: Series | None = None
    """A table of index membership by date. A symbol is held only while it is a member."""
    fx: Mapping[str, Any] | None = None
    """Exchange rates that no traded pair gives: `{"GBPUSD": bars}`. A series or a number serves too."""
    finer: Any = None
    """Shorter bars, or a mapping of symbol to them, that settle the path inside each bar."""
    splits: Mapping[Any, Any] | None = None
    """Splits that the bars do not list: `{"AAPL": {"2014-06-09": 7}}`. A ratio of 1 is a real move."""

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Like the constructor, with a suggestion for a mistyped keyword."""
        if not keywords.keys() <= (known := cls.__dataclass_fields__.keys()):
            raise ForestepError(unknown("setting", min(keywords.keys() - known), known))
        # The constructor would set forty frozen fields one by one, and then look at each.
        settings = object.__new__(cls)
        state = {**_UNSET, "instruments": {}, "deposits": {}, **keywords}
        object.__setattr__(settings, "__dict__", state)
        settings._check_all(keywords)
        return settings

    def __post_init__(self) -> None:
        self._check_all(vars(self))

    def _check_all(self, given: Mapping[str, Any]) -> None:
        for name, value in given.items():
            if value is not _DEFAULTS.get(name, value):
                (_check_once if type(value) in (float, int) else _check)(name, value)
        if (
            type(self.instruments) is dict
            and type(self.deposits) is dict
            and not (self.instruments or self.deposits)
        ):
            return
        if isinstance(self.instruments, str | os.PathLike) or hasattr(self.instruments, "columns"):
            # This needs polars, which a plain backtest does not wait for.
            from forestep.trading.instruments.table import read_instruments

            vars(self)["instruments"] = read_instruments(self.instruments, TERMS)
        self._check_mappings()

    def _check_mappings(self) -> None:
        if not isinstance(self.instruments, Mapping) or not all(
            isinstance(terms, Mapping) for terms in self.instruments.values()
        ):
            raise ForestepError('instruments must look like {"ES": {"multiplier": 50}}.')
        for symbol, terms in self.instruments.items():
            for name, value in terms.items():
                if name not in TERMS and name != "currency":
                    raise ForestepError(unknown(f"term of {symbol}", name, [*TERMS, "currency"]))
                _check(name, value)
        if not isinstance(self.deposits, Mapping) or not all(
            isinstance(amount, numbers.Real) and math.isfinite(amount)
            for amount in self.deposits.values()
        ):
            raise ForestepError('deposits must look like {"2021-01-04": 1000}.')

    def terms(self, symbol: str) -> dict[str, Any]:
        """The terms that hold for one symbol."""
        terms = vars(self).copy()
        for name in _NO_TERMS:
            del terms[name]
        if symbol in self.instruments:
            terms.update(self.instruments[symbol])
        leverage = terms["leverage"]
        if terms["maintenance_margin"] is None:
            terms["maintenance_margin"] = 0.5 / leverage if leverage > 1 else 0.0
        if terms["maintenance_margin"] * leverage > 1:
            raise ForestepError(
                f"maintenance_margin must be at most 1 / leverage ({1 / leverage:g})."
            )
        if terms["contract_maintenance"] is None:
            terms["contract_maintenance"] = terms["contract_margin"] / 2
        if terms["contract_maintenance"] > terms["contract_margin"]:
            raise ForestepError("contract_maintenance must be at most contract_margin.")
        if terms["spread"] is None:
            terms["spread"] = 0.0
        return terms

    def changed_terms(self) -> dict[str, Any]:
        """The account-wide terms that differ from free, unlimited trading."""
        given = vars(self)
        return {
            name: value
            for name, default in TERMS.items()
            if (value := given[name]) is not default
            if not (is_number(value) or isinstance(value, str)) or value != default
            if not (name == "spread" and value == 0)
        }


_UNSET = dict(vars(Settings()))
_NO_TERMS = tuple(_UNSET.keys() - TERMS.keys())
