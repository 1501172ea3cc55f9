"""Forecasters from the last value to `auto`, and the rewards of a forecast."""

from forestep import Plugin, hookimpl

_PLUGINS = (
    ("forecaster", "auto", "auto:Auto", None),
    ("forecaster", "decomposition", "decomposition:Decomposition", None),
    ("forecaster", "autoregression", "local_regression:Autoregression", None),
    ("forecaster", "seasonal-regression", "local_regression:SeasonalRegression", None),
    ("forecaster", "pooled-ridge", "pooled:PooledRidge", None),
    ("forecaster", "kernel-ridge", "pooled:KernelRidge", None),
    ("forecaster", "lightgbm", "boosting:LightGbm", "forecast"),
    ("forecaster", "ets", "statistical:Ets", "forecast"),
    ("forecaster", "theta", "statistical:Theta", "forecast"),
    ("forecaster", "ces", "statistical:Ces", "forecast"),
    ("forecaster", "mstl", "statistical:Mstl", "forecast"),
    ("forecaster", "croston", "statistical:Croston", "forecast"),
    ("forecaster", "tsb", "statistical:Tsb", "forecast"),
    ("forecaster", "imapa", "statistical:Imapa", "forecast"),
    ("forecaster", "chronos", "pretrained:Chronos", "pretrained"),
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
