"""Runs strategies in backtrader, which is GPL-3 and is imported only when asked for."""

import sys

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    summary = "Has backtrader's Cerebro fill the orders and value the account."
    return [Plugin("engine", "backtrader", f"{__name__}.engine:Backtrader", summary, "backtrader")]


@hookimpl
def forestep_adapt(kind: str, target: object) -> type | None:
    # Whoever derived a class from backtrader's has imported it already.
    backtrader = sys.modules.get("backtrader")
    if kind != "strategy" or backtrader is None or not isinstance(target, type):
        return None
    if not issubclass(target, backtrader.Strategy):
        return None
    from forestep_plugins.backtrader_adapter.wrapping import wrap

    return wrap(target)
