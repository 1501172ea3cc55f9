"""The two hooks through which every plugin, built-in or not, reaches forestep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("forestep")
hookimpl = pluggy.HookimplMarker("forestep")

# Each kind of plugin and the class that it derives from; None means any function.
KINDS: dict[str, str | None] = {
    "strategy": "forestep.trading:Strategy",
    "indicator": None,
    "reader": "forestep.trading:Reader",
    "metric": None,
    "engine": "forestep.trading:Engine",
    "feed": "forestep.trading:Feed",
    "notifier": "forestep.trading:Notifier",
    "reward": "forestep.trading.rewards:Reward",
    "scheduler": "forestep.jobshop:Scheduler",
    "forecaster": "forestep.forecast:Forecaster",
    "forecast-reward": "forestep.forecast:ForecastReward",
    "cost": "forestep.forecast:Cost",
    "problem": "forestep.forecast.decisions.problem:Problem",
    "agent": "forestep.forecast.decisions.agent:DecisionAgent",
}


@dataclass(frozen=True)
class Plugin:
    """A light record of one plugin. A `target` given as "module:attr" is imported when chosen."""

    kind: str
    name: str
    target: str | Callable[..., Any]
    summary: str = ""
    extra: str | None = None
    """The extra of forestep that the plugin needs: "rl", "backtrader" or "dask"."""


@hookspec
def forestep_plugins() -> Iterable[Plugin]:
    """List what this package offers."""
    raise NotImplementedError


@hookspec(firstresult=True)
def forestep_adapt(kind: str, target: object) -> type | None:
    """Wrap a class written for another framework as a plugin of `kind`, or return None."""
