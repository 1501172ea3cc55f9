"""`forestep plugins`."""

import shutil
import textwrap
from typing import Any

from forestep import registry
from forestep.cli.common import flags
from forestep.cli.common.console import note
from forestep.errors import ForestepError, missing_extra, unknown
from forestep.hooks import KINDS
from forestep.params import REQUIRED, function_parameters, parameters


def _defaults(target: Any) -> dict[str, Any]:
    found = parameters(target) if isinstance(target, type) else function_parameters(target)
    return {
        name: "(required)" if parameter.default is REQUIRED else parameter.default
        for name, parameter in found.items()
    }


def _describe(entry: registry.Entry) -> dict[str, Any]:
    plugin = entry.plugin
    install = plugin.extra and missing_extra(plugin.extra)
    row: dict[str, Any] = {
        "kind": plugin.kind,
        "name": plugin.name,
        "summary": plugin.summary,
        "source": entry.source,
        "parameters": {},
        "problem": f"Needs: {install}" if install else None,
    }
    try:
        registry.installed().find(plugin.kind, plugin.name)  # It refuses a duplicate.
        target = registry.resolve(plugin)
        row["summary"] = plugin.summary or (target.__doc__ or "").strip().partition("\n")[0]
        return row | {"parameters": _defaults(target)}
    except (ForestepError, ValueError, TypeError) as error:
        return row | {"problem": row["problem"] or f"Broken: {error}"}


def _typed(value: object) -> str:
    """A value as it is typed after -p."""
    if isinstance(value, tuple | list):
        return ",".join(map(_typed, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _print(rows: list[dict[str, Any]]) -> None:
    margin = 4 + max((len(row["name"]) for row in rows), default=0)
    width = max(shutil.get_terminal_size((100, 0)).columns - margin, 40)
    for kind in dict.fromkeys(row["kind"] for row in rows):
        print(kind)
        for row in (row for row in rows if row["kind"] == kind):
            values = " ".join(f"{name}={_typed(one)}" for name, one in row["parameters"].items())
            lines = [
                *textwrap.wrap(row["summary"], width),
                *(f"  {line}" for line in textwrap.wrap(values, width - 2, break_on_hyphens=False)),
                *(row["problem"] or "").splitlines(),
            ]
            print(f"  {row['name']}".ljust(margin) + f"\n{' ' * margin}".join(lines))


def command(which: str | None = None, /, *, json: flags.Json = False) -> dict[str, Any]:
    """List the installed plugins and their parameters.

    Parameters
    ----------
    which
        List only this kind, such as strategy or scheduler, or the plugin of this name.
    """
    installed = registry.installed()
    known = {*KINDS, *(entry.plugin.name for entry in installed.entries)}
    if which is not None and which not in known:
        raise ForestepError(
            "\n".join([unknown("kind or plugin", which, known), *installed.failures()])
        )
    rows = [
        _describe(entry)
        for kind in KINDS
        for entry in installed.entries
        if entry.plugin.kind == kind and which in (None, kind, entry.plugin.name)
    ]
    if not json:
        _print(rows)
    note(*installed.failures(), *[f"No {which} is installed."] * bool(which and not rows))
    return {"plugins": rows, "broken": installed.broken}
