"""The account and cost flags that the trading commands share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from forestep.cli.common.flags import ACCOUNT, Repeated, named_values
from forestep.cli.trading.bar_flags import BarFlags
from forestep.errors import ForestepError
from forestep.trading.data.readers import source_files
from forestep.trading.execution.settings import Account, Settings

_WORDS = {"true": True, "false": False}


def _value(text: str) -> float | bool | str:
    """Text that is no number is a file or a word, which `Settings` takes or refuses by name."""
    try:
        return float(text)
    except ValueError:
        return _WORDS.get(text.lower(), text)


def _by_symbol(entries: Repeated, flag: str, example: str) -> dict[str, dict[str, Any]]:
    """Entries such as ES:multiplier=50,tick=0.25."""
    pairs: dict[str, list[str]] = {}
    for entry in entries:
        name, _, rest = entry.partition("=")
        symbol, colon, first = name.rpartition(":")
        if not colon:
            raise ForestepError(f"Write --{flag} as {example}, not {entry!r}.")
        pairs.setdefault(symbol, []).extend(f"{first}={rest}".split(","))
    return {
        symbol: {key: _value(text) for key, text in named_values(flag, own, example).items()}
        for symbol, own in pairs.items()
    }


@Parameter(name="*", group=ACCOUNT)
@dataclass(frozen=True, kw_only=True)
class BrokerFlags(Account):
    borrow_rate: str = "0"
    """Yearly fee on the value of a short: a number, or a file of dates and rates."""
    funding: str | None = None
    """A file of a perpetual future's funding times and rates. At each, a long pays rate x value."""
    cash_rate: str | None = None
    """Yearly interest on positive cash: a number, or a file of dates and rates. Default: risk-free."""
    margin_rate: str | None = None
    """Yearly interest on borrowed cash, likewise."""
    start: str | None = None
    """First date traded. Earlier bars feed the indicators and nothing else."""
    end: str | None = None
    """Last date traded, inclusive."""
    instrument: Repeated = ()
    """One symbol's own terms, as ES:multiplier=50,fee-per-unit=2 or USDJPY:currency=JPY."""
    instruments: str | None = None
    """A table of those terms, with a row for each symbol."""
    deposit: Repeated = ()
    """Money paid in, or out when negative, as 2021-01-04=1000."""
    fx: Repeated = ()
    """An exchange rate that no traded pair gives, as GBPUSD=FILE or USDTUSD=1."""
    finer: Repeated = ()
    """Files or folders of shorter bars, which settle the path inside each bar."""
    splits: Repeated = ()
    """A split that the bars do not list, as AAPL:2014-06-09=7. A ratio of 1 is a real move."""

    def keywords(self, reading: BarFlags) -> dict[str, Any]:
        """The same settings as `backtest` takes them. Finer bars are read as `reading` says."""
        keywords = {field.name: getattr(self, field.name) for field in fields(Account)}
        for name in ("borrow_rate", "cash_rate", "margin_rate"):
            keywords[name] = keywords[name] and _value(keywords[name])
        rates = named_values("fx", self.fx, "GBPUSD=FILE or USDTUSD=1")
        return keywords | {
            "start": self.start,
            "end": self.end,
            "instruments": self._instruments(),
            "deposits": self._deposits(),
            "fx": {pair: _value(text) for pair, text in rates.items()} or None,
            "finer": self._finer(reading),
            "splits": _by_symbol(self.splits, "splits", "AAPL:2014-06-09=7") or None,
        }

    def _instruments(self) -> Mapping[str, Mapping[str, Any]]:
        found: Any = Settings(instruments=self.instruments or {}).instruments  # type: ignore[arg-type]
        for symbol, own in _by_symbol(self.instrument, "instrument", "ES:multiplier=50").items():
            terms = {name.replace("-", "_"): value for name, value in own.items()}
            found[symbol] = found.get(symbol, {}) | terms
        return found  # type: ignore[no-any-return]

    def _deposits(self) -> dict[str, float]:
        deposits: dict[str, float] = {}
        for entry in self.deposit:
            date, _, text = entry.partition("=")
            if not isinstance(amount := _value(text), float):
                raise ForestepError(f"Write --deposit as 2021-01-04=1000, not {entry!r}.")
            deposits[date] = deposits.get(date, 0) + amount
        return deposits

    def _finer(self, reading: BarFlags) -> Any:
        plain = replace(reading, resample=None, data=(), members=None)
        return plain.read(list(map(Path, self.finer))) if self.finer else None

    def inputs(self) -> list[str | Path | None]:
        """The files that these flags may name, and so no output may replace."""
        rates = [entry.partition("=")[2] for entry in self.fx]
        series = [self.borrow_rate, self.funding, self.cash_rate, self.margin_rate]
        finer = source_files(list(map(Path, self.finer))) if self.finer else ()
        return [*series, *rates, self.instruments, *finer]
