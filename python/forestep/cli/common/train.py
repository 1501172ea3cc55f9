"""`forestep train`: hands over to the trainer of the plugin's kind."""

import pkgutil
from collections.abc import Sequence

from forestep import registry
from forestep.cli.common.parsing import run
from forestep.errors import ForestepError, PluginError, unknown

# The kinds of plugin that learn, and the folder of each one's command.
_KINDS = {"strategy": "trading", "scheduler": "jobshop", "forecaster": "forecast"}
_HELP = """\
Usage: forestep train NAME [DATA...] --out MODEL.safetensors [OPTIONS]

NAME comes first: dqn-trader, dqn-scheduler, td3-forecaster, ridge, another plugin that learns,
or file.py:Class. `forestep train NAME --help` lists the options of its kind."""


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
        failures = registry.installed().failures()
        raise PluginError("\n".join([unknown("plugin", name, known), *failures]))
    return known[name]


def command(tokens: Sequence[str]) -> object:
    """Run the trainer that the first token calls for. Its options depend on that."""
    if not tokens or tokens[0].startswith("-"):
        if not {"--help", "-h"}.intersection(tokens):
            raise ForestepError(f"Name what to train.\n{_HELP}")
        print(_HELP)
        return None
    kind, name = _identify(tokens[0])
    registry.load(kind, name)  # A missing extra is reported before anything imports it.
    trainer = pkgutil.resolve_name(f"forestep.cli.{_KINDS[kind]}.train:command")
    return run("train", trainer, [name, *tokens[1:]])
