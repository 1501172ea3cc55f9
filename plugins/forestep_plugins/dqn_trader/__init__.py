"""A deep Q-learning trader and its rewards."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    rewards = "forestep.trading.rewards"
    return [
        Plugin(
            "strategy",
            "dqn-trader",
            f"{__name__}.strategy:DqnTrader",
            "Long, short or flat by deep Q-learning; train it first.",
        ),
        Plugin(
            "reward",
            "candle-body",
            f"{rewards}:CandleBody",
            "The next candle's body, doubled on the wrong side; no costs.",
        ),
        Plugin("reward", "net", f"{rewards}:Net", "The change in equity after costs."),
    ]
