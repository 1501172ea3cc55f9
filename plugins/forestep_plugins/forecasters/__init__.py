"""Forecasters that need no network, and the rewards of a forecast."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("forecaster", "last-value", "simple:LastValue", None),
    ("forecaster", "seasonal-naive", "simple:SeasonalNaive", None),
    ("forecaster", "ridge", "simple:Ridge", None),
    ("forecast-reward", "rmse", "rewards:Rmse", None),
    ("forecast-reward", "mse", "rewards:Mse", None),
    ("forecast-reward", "log-error", "rewards:LogError", None),
    ("indicator", "forecast", "indicator:forecast", None),
)


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(kind, name, f"{__name__}.{target}", extra=extra)
        for kind, name, target, extra in _PLUGINS
    ]
