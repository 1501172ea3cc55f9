"""Agents that hold a portfolio, with continuous target weights."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(
            "strategy",
            f"{name.lower()}-portfolio",
            f"{__name__}.strategy:{name}Portfolio",
            f"Target weights for any number of symbols, learned by {name}; train it first.",
        )
        for name in ("TD3", "SAC")
    ]
