"""`forestep plugins`."""

import inspect
from typing import Any

from forestep import registry
from forestep.cli.console import Json, note, print_table
from forestep.errors import ForestepError, missing_extra, unknown
from forestep.hooks import KINDS
from forestep.params import REQUIRED, parameters


def _parameters(target: Any) -> dict[str, Any]:
    """Each parameter's default. A function's parameters are its arguments that have one."""
    if isinstance(target, type):
        return {
            name: "(required)" if parameter.default is REQUIRED else parameter.default
            for name, parameter in parameters(target).items()
        }
    arguments = inspect.signature(target).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not REQUIRED}


def _describe(entry: registry.Entry) -> dict[str, Any]:
    plugin = entry.plugin
    row: dict[str, Any] = {
        "kind": plugin.kind,
        "name": plugin.name,
        "summary": plugin.summary,
        "source": entry.source,
        "parameters": {},
        "problem": None,
    }
    if plugin.extra and (install := missing_extra(plugin.extra)):
        return row | {"problem": f"Needs: {install}"}
    try:
        target = registry.load(plugin.kind, plugin.name)
        row["summary"] = plugin.summary or (target.__doc__ or "").strip().partition("\n")[0]
        return row | {"parameters": _parameters(target)}
    except (ForestepError, ValueError, TypeError) as error:
        return row | {"problem": f"Broken: {error}"}


def command(kind: str | None = None, /, *, json: Json = False) -> dict[str, Any]:
    """List the installed plugins and their parameters.

    Parameters
    ----------
    kind
        List only this kind: strategy, scheduler, forecaster and so on.
    """
    if kind is not None and kind not in KINDS:
        raise ForestepError(unknown("plugin kind", kind, KINDS))
    installed = registry.installed()
    rows = [
        _describe(entry)
        for listed in KINDS
        for entry in installed.entries
        if entry.plugin.kind == listed and kind in (None, listed)
    ]
    if not json:
        cells = []
        for row in rows:
            values = " ".join(f"{name}={value}" for name, value in row["parameters"].items())
            about = "\n".join(
                filter(None, (row["summary"], row["problem"], values and f"  {values}"))
            )
            cells.append((row["kind"], row["name"], about))
        print_table(("Kind", "Name", "Summary and parameters"), cells, left=3)
    note(*(f"Plugin {name} failed to load: {why}" for name, why in installed.broken.items()))
    return {"plugins": rows, "broken": installed.broken}
