"""The built-in notifier."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [Plugin("notifier", "json-lines", f"{__name__}.json_lines:JsonLines")]
