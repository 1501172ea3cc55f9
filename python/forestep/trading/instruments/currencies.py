"""Which currency each symbol is priced in."""

import functools
import re
from collections.abc import Mapping

from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars

# Those that trade as pairs, with gold and silver. Other codes work wherever they are stated.
_CODES = """AED ARS AUD BRL CAD CHF CLP CNH CNY COP CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KRW MXN MYR
    NOK NZD PHP PLN RON RUB SAR SEK SGD THB TRY TWD USD XAG XAU ZAR"""
_CODE = f"({'|'.join(_CODES.split())})"
_PAIR = re.compile(f"(?:C:)?{_CODE}[/_. -]?{_CODE}(?![A-Z])")
HUNDREDTHS = {"GBX": "GBP", "ZAC": "ZAR", "ILA": "ILS", "USX": "USD"}
"""The cents and pence that some exchanges quote in."""


def code(currency: str) -> str:
    """A currency in capitals. Yahoo writes pence as GBp."""
    return "GBX" if currency == "GBp" else currency.upper()


@functools.lru_cache(maxsize=8192)
def pair_of(symbol: str) -> tuple[str, str] | None:
    """The base and the quote currency of a symbol such as EURUSD or eur/usd."""
    found = _PAIR.match(symbol.upper())
    return (found[1], found[2]) if found else None


def foreign_currencies(
    members: Mapping[str, Bars],
    instruments: Mapping[str, Mapping[str, object]],
    account: str | None,
) -> dict[str, str]:
    """The currency of each symbol that is not priced in the account's."""
    stated = {
        symbol: str(own["currency"]) for symbol, own in instruments.items() if own.get("currency")
    }
    found = {}
    for symbol, bars in members.items():
        pair = pair_of(symbol)
        if currency := stated.get(symbol) or bars.currency or (pair and pair[1]):
            found[symbol] = code(currency)
    if account:
        return {symbol: own for symbol, own in found.items() if own != code(account)}
    examples = {own: f"{symbol} is priced in {own}" for symbol, own in found.items()}
    if stated and len(found) < len(members):
        examples[""] = f"{next(s for s in members if s not in found)} in the account's currency"
    if len(examples) > 1:
        raise ForestepError(
            f"{' and '.join(list(examples.values())[:2])}, so their profits cannot be summed. Name "
            'the account\'s currency, as in currency="USD" (--currency USD), and give any exchange '
            "rate that is not traded with fx= (--fx)."
        )
    return {}
