"""One plugin of each kind. Every command imports this module, so it holds only their records."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("strategy", "zscore-reversion", "strategy:ZscoreReversion"),
    ("indicator", "zscore", "indicator:zscore"),
    ("reader", "sqlite", "reader:Sqlite"),
    ("metric", "ulcer-index", "metric:ulcer_index"),
    ("engine", "typical-price", "engine:TypicalPrice"),
    ("feed", "database", "feed:Database"),
    ("notifier", "webhook", "notifier:Webhook"),
    ("reward", "patient", "reward:Patient"),
    ("scheduler", "least-slack", "scheduler:LeastSlack"),
    ("forecaster", "smoothing", "forecaster:Smoothing"),
    ("forecast-reward", "pinball", "forecast_reward:Pinball"),
    ("cost", "newsvendor", "cost:Newsvendor"),
    ("problem", "backlog", "problem:Backlog"),
    ("agent", "random-search", "agent:RandomSearch"),
)


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [Plugin(kind, name, f"{__name__}.{target}") for kind, name, target in _PLUGINS]
