"""The account and cost flags that the trading commands share."""

from dataclasses import dataclass, fields
from typing import Any

from cyclopts import Parameter

from forestep.cli.common.flags import ACCOUNT, Repeated
from forestep.errors import ForestepError
from forestep.params import parse_assignments
from forestep.trading.execution.settings import Account


def _number(text: str) -> float | str:
    """Text that is no number is left for `Settings` to refuse by name."""
    try:
        return float(text)
    except ValueError:
        return text


@Parameter(name="*", group=ACCOUNT)
@dataclass(frozen=True, kw_only=True)
class BrokerFlags(Account):
    start: str | None = None
    """First date traded. Earlier bars feed the indicators and nothing else."""
    end: str | None = None
    """Last date traded, inclusive."""
    instrument: Repeated = ()
    """One symbol's own terms, as ES:multiplier=50,fee-per-unit=2."""
    deposit: Repeated = ()
    """Money paid in, or out when negative, as 2021-01-04=1000."""

    def keywords(self) -> dict[str, Any]:
        """The same settings as `backtest` takes them."""
        instruments: dict[str, dict[str, Any]] = {}
        for entry in self.instrument:
            symbol, colon, terms = entry.rpartition(":")
            if not colon:
                raise ForestepError(f"Write --instrument as ES:multiplier=50, not {entry!r}.")
            own = instruments.setdefault(symbol, {})
            own |= {
                name: _number(text) for name, text in parse_assignments(terms.split(",")).items()
            }
        deposits: dict[str, float] = {}
        for entry in self.deposit:
            date, _, text = entry.partition("=")
            if not isinstance(amount := _number(text), float):
                raise ForestepError(f"Write --deposit as 2021-01-04=1000, not {entry!r}.")
            deposits[date] = deposits.get(date, 0) + amount
        plain = {field.name: getattr(self, field.name) for field in fields(Account)}
        return plain | {
            "start": self.start,
            "end": self.end,
            "instruments": instruments,
            "deposits": deposits,
        }
