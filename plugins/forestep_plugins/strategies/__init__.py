"""The built-in strategies."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin("strategy", name, f"{__name__}.{target}")
        for name, target in {
            "buy-and-hold": "signals:BuyAndHold",
            "sma-cross": "signals:SmaCross",
            "rsi-reversion": "signals:RsiReversion",
            "breakout": "signals:Breakout",
            "momentum-rotation": "rotation:MomentumRotation",
        }.items()
    ]
