"""`forestep train`: hands over to the trainer of the plugin's kind."""

import pkgutil
from typing import Annotated, Any

from cyclopts import App, Parameter

from forestep import registry
from forestep.cli.console import new_app
from forestep.errors import PluginError, unknown

_KINDS = ("strategy", "scheduler", "forecaster")


def _identify(name: str) -> tuple[str, str]:
    """The kind and name of a plugin given as NAME, NAME-KIND or `file.py:Class`."""
    if registry.is_file_reference(name):
        target = registry.load_reference(name)
        for kind in _KINDS:
            if registry.is_kind(kind, target):
                return kind, name
        raise PluginError(f"{name} is no strategy, scheduler or forecaster.")
    known = {
        spelling: (kind, plugin)
        for kind in _KINDS
        for plugin in registry.installed().names(kind)
        for spelling in (plugin, f"{plugin.removesuffix(f'-{kind}')}-{kind}")
    }
    if name not in known:
        raise PluginError(unknown("agent", name, known))
    return known[name]


command: App = new_app("train", help_flags=(), version_flags=())


@command.default
def _train(*tokens: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> Any:
    if not tokens or tokens[0].startswith("-"):
        print(
            "Usage: forestep train NAME [DATA] --out MODEL.safetensors [OPTIONS]\n\n"
            "NAME is dqn-trader, dqn-scheduler, td3-forecaster, another plugin that learns, or\n"
            "file.py:Class. `forestep train NAME --help` lists the options of its kind."
        )
        return None
    kind, name = _identify(tokens[0])
    registry.load(kind, name)  # A missing extra is reported before anything imports it.
    trainer = new_app("forestep train", version_flags=())
    trainer.default(pkgutil.resolve_name(f"forestep.cli.train_{kind}:command"))
    return trainer([name, *tokens[1:]])
