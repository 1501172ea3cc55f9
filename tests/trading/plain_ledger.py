"""An account in plain Python, which values a run from its fills alone."""

from collections import defaultdict


def plain_equity(steps, fills, cash, multipliers, outright=(), fee=lambda fill: fill["fee"]):
    """The equity after each step.

    A step is a dict with the `time`, and by symbol the `open` and `close` of what is held, the
    account's currency per unit of the symbol's (`open_rate`, `close_rate`) and the `funding` due
    at its open. All fills are at opens. Symbols in `outright` are paid for in full.
    """
    by_time = defaultdict(list)
    for fill in fills:
        by_time[fill["time"]].append(fill)
    held, cost, curve = defaultdict(float), defaultdict(float), []
    for step in steps:

        def rate(name, symbol, step=step):
            return multipliers.get(symbol, 1) * step.get(name, {}).get(symbol, 1)

        for symbol, due in step.get("funding", {}).items():
            cash -= due * held[symbol] * step["open"][symbol] * rate("open_rate", symbol)
        for fill in by_time[step["time"]]:
            symbol, qty, price = fill["symbol"], fill["qty"], fill["price"]
            before, point = held[symbol], rate("open_rate", symbol)
            cash -= fee(fill)
            held[symbol] += qty
            if symbol in outright:
                cash -= qty * price * point
                continue
            closed = min(abs(qty), abs(before)) if before * qty < 0 else 0
            cash += closed * (price - cost[symbol]) * point * (1 if before > 0 else -1)
            if opened := abs(qty) - closed:
                kept = abs(before) - closed
                cost[symbol] = (kept * cost[symbol] + opened * price) / (kept + opened)
        worth = (
            qty * (step["close"][symbol] - cost[symbol]) * rate("close_rate", symbol)
            for symbol, qty in held.items()
        )
        curve.append(cash + sum(worth))
    return curve
