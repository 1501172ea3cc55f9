"""Our settings in backtrader's words, and the refusal of those that it has no words for."""

from numbers import Real
from typing import Any

import backtrader as bt

import forestep as fs

_UNSUPPORTED = ("volume_cap", "swap_long", "swap_short", "contract_margin", "derivative")


def cannot_honour(what: str, remedy: str = "Leave it out") -> fs.ForestepError:
    """The error for a setting or an order that would otherwise be dropped."""
    return fs.ForestepError(
        f"backtrader cannot honour {what}. {remedy}, or use a forestep strategy on forestep's own engine."
    )


class Costs(bt.CommissionInfo):  # type: ignore[misc]
    """backtrader's scheme for shares, with our other fees and a multiplier that scales value."""

    params: Any = (("fee_per_unit", 0.0), ("fee_flat", 0.0), ("fee_minimum", 0.0), ("spreads", {}))
    feed: Any = None
    """That of the order being tried, whose current bar has the spread."""

    def _getcommission(self, size: float, price: float, pseudoexec: bool) -> Any:
        fee = super()._getcommission(size, abs(price) * self.p.mult, pseudoexec)
        fee = max(fee + abs(size) * self.p.fee_per_unit + self.p.fee_flat, self.p.fee_minimum)
        spread = 0.0 if self.feed is None else self.p.spreads.get(self.feed._name, 0.0)
        if not isinstance(spread, float):
            spread = float(spread[len(self.feed) - 1 - self.feed.buflen()])
        return fee + abs(size) * self.p.mult * spread / 2

    def getsize(self, price: float, cash: float) -> Any:
        return super().getsize(price * self.p.mult, cash)

    def getoperationcost(self, size: float, price: float) -> Any:
        return super().getoperationcost(size, price * self.p.mult)

    def getvaluesize(self, size: float, price: float) -> Any:
        return super().getvaluesize(size, price * self.p.mult)


def _check(bars: fs.Bars, terms: dict[str, Any], *, sizes_itself: bool) -> None:
    if names := [name for name in (*_UNSUPPORTED, *["lot", "tick"] * sizes_itself) if terms[name]]:
        raise cannot_honour(f"the setting {' or '.join(names)}")
    if terms["funding"] is not None or not (
        isinstance(terms["borrow_rate"], Real) and terms["borrow_rate"] == 0
    ):
        raise cannot_honour("the settings borrow_rate and funding")
    if sizes_itself and "member" in bars.columns:
        raise cannot_honour("members")
    if (
        terms["fee_per_unit"]
        and bars.raw_close is not None
        and (bars.raw_close != bars.close).any()
    ):
        raise cannot_honour(
            f"fee_per_unit on the real shares of {bars.symbol}, whose prices are adjusted"
        )
    if terms["maintenance_margin"]:
        raise cannot_honour(
            "maintenance_margin, which leverage implies: it never liquidates", "Set it to 0"
        )
    if terms["slippage"] and len(bars) and bars.low.min() < 0:
        raise cannot_honour(
            f"slippage on the negative prices of {bars.symbol}", "Give slippage_points"
        )
    pays = bars.dividend is not None and bars.dividend.any()
    splits = bars.split is not None and (bars.split != 1).any()
    if (pays or splits) and not bars.adjusted:
        raise cannot_honour(f"the dividends and splits of {bars.symbol}", "Use adjusted prices")


def configure(broker: Any, market: fs.Market, *, sizes_itself: bool) -> None:
    """Give a backtrader broker the market's settings. `sizes_itself`: its strategy sends the orders."""
    settings = market.settings
    if settings.path != "worse":
        raise cannot_honour("the setting path: it has no choice of paths inside a bar")
    broker.set_cash(float(settings.cash))
    slippages, schemes, spreads = set(), {}, dict[str, Any]()
    for symbol, bars in market.universe.items():
        terms = settings.terms(symbol)
        _check(bars, terms, sizes_itself=sizes_itself)
        slippages.add((terms["slippage"], terms["slippage_points"]))
        shared = ("commission", "leverage", "fee_per_unit", "fee_flat", "fee_minimum")
        spreads[symbol] = bars.spread if terms["spread"] == "file" else float(terms["spread"])
        schemes[symbol] = Costs(
            mult=terms["multiplier"], spreads=spreads, **{name: terms[name] for name in shared}
        )
    for symbol, scheme in schemes.items():
        # As the default, a scheme can be replaced by a strategy's own `setcommission`.
        broker.addcommissioninfo(scheme, name=symbol if symbol in settings.instruments else None)
    (fraction, points), *others = slippages
    if others:
        raise cannot_honour("slippage that differs by symbol", "Give one for all")
    if fraction and points:
        raise cannot_honour("slippage and slippage_points together", "Give one of them")
    if fraction:
        broker.set_slippage_perc(fraction)
    if points:
        broker.set_slippage_fixed(points)
