"""Forecasters with networks, the agents among them."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("forecaster", "td3-forecaster", "agents:TD3Forecaster", "rl"),
    ("forecaster", "ddpg-forecaster", "agents:DDPGForecaster", "rl"),
    ("forecaster", "sac-forecaster", "agents:SACForecaster", "rl"),
    ("forecaster", "lstm", "neural:Lstm", "rl"),
    ("forecaster", "lstm-recursive", "neural:RecursiveLstm", "rl"),
    ("forecaster", "transformer", "neural:Transformer", "rl"),
)


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(kind, name, f"{__name__}.{target}", extra=extra)
        for kind, name, target, extra in _PLUGINS
    ]
