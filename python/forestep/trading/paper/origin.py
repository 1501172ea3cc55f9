"""What a journal was started with. It goes on only with the same code and settings."""

import dataclasses
import hashlib
import numbers
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import forestep
from forestep.errors import ForestepError
from forestep.params import REQUIRED, parameters
from forestep.tables import is_frame
from forestep.time import moment, stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.execution.settings import Settings
from forestep.trading.feeds.feed import Feed
from forestep.trading.strategy.base import Strategy
from forestep.trading.sweeps.fingerprint import fingerprint

_CODE, _VERSIONS = "code", "versions"
START = "the setting start"
_DATED = ("deposits", "splits")


def _text(value: Any) -> str:
    """A setting in words. A series counts by its name alone, since it grows as the bars do."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, Bars):
        return f"the bars of {value.symbol}"
    if is_frame(value):
        return "a table"
    if isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113 (it never raises)
        return Path(value).name
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{key}: {_text(one)}" for key, one in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_text, value)) + "]"
    if dataclasses.is_dataclass(value):
        return _text(_changed_fields(value))
    return str(value)


def _changed_fields(settings: Any) -> dict[str, Any]:
    """The fields that are not at their defaults, so that a later release may add others."""
    changed = {}
    for field in dataclasses.fields(settings):
        value, default = getattr(settings, field.name), field.default
        if field.default_factory is not dataclasses.MISSING:
            default = field.default_factory()
        if value is not default and _text(value) != _text(default):
            changed[field.name] = value
    return changed


def _parameter(value: Any) -> str:
    """A file, such as a model, counts by its content."""
    if isinstance(value, Path) and value.is_file():
        return f"a file with the digest {hashlib.sha256(value.read_bytes()).hexdigest()[:12]}"
    plain = isinstance(value, str | numbers.Real | np.bool_ | None)
    if plain or (isinstance(value, tuple | list) and all(np.isscalar(one) for one in value)):
        return _text(value)
    return f"a value with the digest {fingerprint(value)[:12]}"


def origin_of(blueprint: Strategy, settings: Settings, feed: Feed) -> dict[str, str]:
    """All that the fills depend on apart from the bars, in words where it can be."""
    kind, params = type(blueprint), blueprint.params
    origin = {"the strategy": kind.__name__}
    for name, declared in parameters(kind).items():
        value = params.get(name, declared.default)
        if (
            declared.default is REQUIRED
            or isinstance(value, Path)
            or _parameter(value) != _parameter(declared.default)
        ):
            origin[f"the parameter {name}"] = _parameter(value)
    changed = _changed_fields(settings)
    for name in _DATED:
        changed.pop(name, None)
    if "start" in changed:
        changed["start"] = stamp_text(moment(changed["start"], "start"))
    origin |= {f"the setting {name}": _text(value) for name, value in changed.items()}
    origin |= {f"the feed's {name}": value for name, value in feed.identity().items()}
    if not kind.__module__.startswith("forestep_plugins."):
        extras = {name: value for name, value in vars(blueprint).items() if name not in params}
        origin[_CODE] = fingerprint((kind, extras), inside=kind)
    python = ".".join(map(str, sys.version_info[:2]))
    return origin | {_VERSIONS: f"forestep {forestep.__version__} on Python {python}"}


def dated_settings(settings: Settings) -> list[list[str]]:
    """The date and the words of each deposit and split. Those still to come may be changed."""
    dated = [(when, f"a deposit of {_text(amount)}") for when, amount in settings.deposits.items()]
    for key, value in (settings.splits or {}).items():
        whose, own = (f" of {key}", value) if isinstance(value, Mapping) else ("", {key: value})
        dated += [(when, f"a split{whose} by {_text(ratio)}") for when, ratio in own.items()]
    return sorted([stamp_text(moment(when, "A date")), text] for when, text in dated)


def require_same_past(
    path: Path, saved: list[list[str]], dated: list[list[str]], now: np.datetime64
) -> None:
    """Refuse a deposit or a split that has been added or taken out before `now`."""
    for date, text in (*saved, *dated):
        if ([date, text] in saved) != ([date, text] in dated) and moment(date, "A date") <= now:
            change = "was" if [date, text] in saved else "was not"
            raise ForestepError(
                f"Cannot go on with {path}: it has traded past {date}, when there {change} {text}."
            )


def require_same(path: Path, saved: Mapping[str, str], origin: Mapping[str, str]) -> None:
    """Refuse to go on with a journal that was started with something else."""
    advice = "Go back to that, or start a new journal."
    for name in {**saved, **origin}:
        before, now = (one.get(name, "its default") for one in (saved, origin))
        if before != now and name not in (_CODE, _VERSIONS):
            raise ForestepError(
                f"Cannot go on with {path}: {name} was {before}, and is now {now}. {advice}"
            )
    # Digests of code hold for one Python and one forestep. After an upgrade the replay decides.
    if saved[_VERSIONS] == origin[_VERSIONS] and saved.get(_CODE) != origin.get(_CODE):
        raise ForestepError(
            f"Cannot go on with {path}: the strategy's code, or data that it holds, has changed "
            f"since the journal was started. {advice}"
        )
