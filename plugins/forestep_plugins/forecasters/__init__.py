"""Forecasters that learn by reinforcement, their baselines, rewards and an example cost."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("forecaster", "td3-forecaster", "agents:TD3Forecaster", "rl"),
    ("forecaster", "ddpg-forecaster", "agents:DDPGForecaster", "rl"),
    ("forecaster", "sac-forecaster", "agents:SACForecaster", "rl"),
    ("forecaster", "last-value", "simple:LastValue", None),
    ("forecaster", "seasonal-naive", "simple:SeasonalNaive", None),
    ("forecaster", "ridge", "simple:Ridge", None),
    ("forecaster", "lstm", "neural:Lstm", "rl"),
    ("forecaster", "lstm-recursive", "neural:RecursiveLstm", "rl"),
    ("forecaster", "transformer", "neural:Transformer", "rl"),
    ("forecast-reward", "rmse", "rewards:Rmse", None),
    ("forecast-reward", "mse", "rewards:Mse", None),
    ("forecast-reward", "log-error", "rewards:LogError", None),
    ("cost", "servers", "servers:Servers", None),
    ("indicator", "forecast", "indicator:forecast", None),
)


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(kind, name, f"{__name__}.{target}", extra=extra)
        for kind, name, target, extra in _PLUGINS
    ]
