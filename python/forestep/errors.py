"""The errors that a user can cause, and helpers that word them."""

import difflib
import importlib.util
import os
import traceback
from collections.abc import Iterable
from pathlib import Path

# Each extra of forestep, and the modules that it brings.
EXTRAS = {
    "rl": ("torch", "gymnasium"),
    "backtrader": ("backtrader",),
    "forecast": ("statsforecast", "lightgbm", "holidays"),
    "pretrained": ("chronos",),
    "holidays": ("holidays",),
    "ccxt": ("ccxt",),
    "dask": ("distributed",),
    "exchanges": ("exchange_calendars",),
}


class ForestepError(Exception):
    """Base of every error that a user can cause."""


class PluginError(ForestepError):
    """A plugin could not be found or loaded, or its own code raised."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Word a mistyped name, with the nearest known one or else the whole list."""
    choices = sorted(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"Unknown {what} {name!r}. Did you mean {by_lower_case[near[0]]!r}?"
    listed = ", ".join(choices[:20]) + (f" and {len(choices) - 20} more" * (len(choices) > 20))
    return f"Unknown {what} {name!r}. " + (
        f"Choose from: {listed}." if listed else "There is none."
    )


def require_within(low: float, high: float, **settings: float | None) -> None:
    """Refuse any setting that is given and not from `low` to `high`."""
    for name, value in settings.items():
        if value is not None and not low <= value <= high:
            raise ForestepError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def missing_extra(extra: str) -> str | None:
    """The install line of one of forestep's extras, or None when it is installed."""
    if all(importlib.util.find_spec(module) for module in EXTRAS[extra]):
        return None
    return f'pip install "forestep[{extra}]"'


def require_extra(extra: str, purpose: str) -> None:
    """Stop with the install line when `purpose` needs an extra that is missing."""
    if install := missing_extra(extra):
        raise ForestepError(f"{purpose} needs the {extra!r} extra. Install it with: {install}")


def _own_line(error: BaseException, file: str | None) -> str:
    """The deepest line in the plugin's own file: `file`, or the first one that forestep called."""
    package = f"{Path(__file__).parent}{os.sep}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, "<frozen"))
        and not frame.filename.endswith(("contextlib.py", str(Path("importlib", "__init__.py"))))
    ]
    own = [frame for frame in frames if frame.filename == file] or [
        frame for frame in frames if frame.filename == frames[0].filename
    ]
    return f"  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""


class blame:
    """Turns what a plugin's code raises into a `PluginError` that shows the author's own line.

    A class, because a sweep enters four a trial and a generator costs several times as much.
    """

    def __init__(self, plugin: str, file: str | None = None) -> None:
        self._plugin, self._file = plugin, file

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or isinstance(error, PluginError | MemoryError):
            return
        if not isinstance(error, Exception | SystemExit):
            return
        line = _own_line(error, self._file)
        if not isinstance(error, ForestepError):
            message = f"{self._plugin} raised {type(error).__name__}: {error}\n{line}"
            raise PluginError(message.rstrip()) from error
        if line and "forestep_plugins" not in line and not hasattr(error, "__notes__"):
            error.add_note(line)
