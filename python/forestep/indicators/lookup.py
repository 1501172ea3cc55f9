"""Finds the indicators that the namespace does not list: plugins first, then TA-Lib's."""

import functools
from collections.abc import Callable
from typing import Any

from forestep import registry
from forestep.errors import ForestepError, blame, unknown
from forestep.indicators.cache import cached
from forestep.indicators.talib_functions import talib_function, talib_names
from forestep.indicators.talib_kernels import STAND_INS


class UnknownIndicatorError(ForestepError, AttributeError):
    """No kernel, plugin or TA-Lib function has this name."""


def _plugin_names() -> dict[str, str]:
    """Each indicator plugin's registered name, by its name as an attribute."""
    return {name.replace("-", "_"): name for name in registry.installed().names("indicator")}


def found_names() -> set[str]:
    """The names that `find` knows."""
    return {*_plugin_names(), *talib_names()}


@functools.cache
def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        with blame(f"The indicator {name}"):
            return cached(function, *args, **named)

    return call


def find(name: str, namespace: dict[str, Any]) -> Callable[..., Any]:
    """The plugin or TA-Lib function with this name. The latter joins `namespace` for next time."""
    plugins = _plugin_names()
    if name in plugins:
        return _guarded(name, registry.load("indicator", plugins[name]))
    if name in STAND_INS or name in talib_names():
        namespace[name] = function = STAND_INS.get(name) or talib_function(name)
        return function
    broken = registry.installed().broken
    failures = [f"Plugin {source} failed to load: {why}" for source, why in broken.items()]
    problem = unknown("indicator", name, {*namespace["__all__"], *found_names()})
    raise UnknownIndicatorError("\n".join([problem, *failures]))
