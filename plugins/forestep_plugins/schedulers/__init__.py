"""The built-in schedulers that need no extra."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return []
