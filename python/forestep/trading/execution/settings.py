"""What a backtest assumes: the account, the costs and the instruments."""

import math
import numbers
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from forestep.errors import ForestepError, unknown
from forestep.time import When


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
    spread: float | Literal["file"] = 0.0
    """Ask less bid in price units, or "file" for the bars' own column. A fill pays half."""
    volume_cap: float = 0.0
    """Fraction of a bar's volume that may trade; 0 is no cap."""
    borrow_rate: float = 0.0
    """Yearly fee on the value of a short."""
    swap_long: float = 0.0
    """Cost of a long per unit and night, in price units; negative earns."""
    swap_short: float = 0.0
    """Cost of a short per unit and night, in price units; negative earns."""
    lot: float = 0.0
    """Quantities are multiples of this; 0 allows any fraction."""
    multiplier: float = 1.0
    """Money per unit and point of price."""
    leverage: float = 1.0
    """Value that may be held per unit of equity."""
    maintenance_margin: float | None = None
    """Equity per value held below which all is liquidated. Default: 0.5 / leverage, if leveraged."""


@dataclass(frozen=True, kw_only=True)
class Account(Terms):
    """The settings that are one value each."""

    cash: float = 100_000.0
    """Starting cash."""
    path: Literal["worse", "better"] = "worse"
    """Which outcome to take where the path inside a bar decides."""
    risk_free: float = 0.0
    """Yearly rate that the Sharpe and Sortino ratios subtract."""


_TERMS = tuple(term.name for term in fields(Terms))
_DEFAULTS = tuple((name, getattr(Account, name)) for name in (*_TERMS, "cash", "risk_free"))
_read_terms = operator.attrgetter(*_TERMS)
_SIGNED = ("swap_long", "swap_short", "risk_free")
_ABOVE_ZERO = ("cash", "multiplier", "leverage")
_FRACTIONS = {
    "commission": "of traded value (0.001 is 0.1%); for an amount of money use fee_flat",
    "slippage": "of the price (0.001 is 0.1%); for price units use slippage_points",
    "maintenance_margin": "of the value held (0.25 is 25%)",
}


def _check(name: str, value: Any) -> None:
    if name == "spread" and isinstance(value, str) and value == "file":
        return
    if name == "maintenance_margin" and value is None:
        return
    # Python's own numbers come first, because asking the abstract class is slow.
    if not isinstance(value, (float, int, numbers.Real)) or not abs(float(value)) <= 1e100:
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


@dataclass(frozen=True, kw_only=True)
class Settings(Account):
    """Every keyword that `backtest` takes about the account and the market."""

    start: When | None = None
    """First date traded. Earlier bars feed the indicators and nothing else."""
    end: When | None = None
    """Last date traded, inclusive."""
    instruments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Terms that differ by symbol: `{"ES": {"multiplier": 50}}`."""
    deposits: Mapping[Any, float] = field(default_factory=dict)
    """Money paid in, or out when negative, by date: `{"2021-01-04": 1000}`."""

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Like the constructor, with a suggestion for a mistyped keyword."""
        known = cls.__dataclass_fields__.keys()
        for name in keywords.keys() - known:
            raise ForestepError(unknown("setting", name, known))
        return cls(**keywords)

    def __post_init__(self) -> None:
        given = vars(self)
        for name, default in _DEFAULTS:
            if given[name] is not default:
                _check(name, given[name])
        if self.path not in ("worse", "better"):
            raise ForestepError(unknown("path", self.path, ("worse", "better")))
        if any(type(one) is not dict or one for one in (self.instruments, self.deposits)):
            self._check_mappings()

    def _check_mappings(self) -> None:
        if not isinstance(self.instruments, Mapping) or not all(
            isinstance(terms, Mapping) for terms in self.instruments.values()
        ):
            raise ForestepError('instruments must look like {"ES": {"multiplier": 50}}.')
        for symbol, terms in self.instruments.items():
            for name, value in terms.items():
                if name not in _TERMS:
                    raise ForestepError(unknown(f"term of {symbol}", name, _TERMS))
                _check(name, value)
        if not isinstance(self.deposits, Mapping) or not all(
            isinstance(amount, numbers.Real) and math.isfinite(amount)
            for amount in self.deposits.values()
        ):
            raise ForestepError('deposits must look like {"2021-01-04": 1000}.')

    def terms(self, symbol: str) -> dict[str, Any]:
        """The terms that hold for one symbol."""
        terms = dict(zip(_TERMS, _read_terms(self), strict=True))
        terms.update(self.instruments.get(symbol, {}))
        leverage = terms["leverage"]
        if terms["maintenance_margin"] is None:
            terms["maintenance_margin"] = 0.5 / leverage if leverage > 1 else 0.0
        if terms["maintenance_margin"] * leverage > 1:
            raise ForestepError(
                f"maintenance_margin must be at most 1 / leverage ({1 / leverage:g})."
            )
        return terms

    def changed_terms(self) -> dict[str, Any]:
        """The account-wide terms that differ from free, unlimited trading."""
        return {
            name: getattr(self, name)
            for name in _TERMS
            if getattr(self, name) != getattr(Terms, name)
        }
