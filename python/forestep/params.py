"""Plugin parameters: annotated class attributes, checked and converted on construction."""

import functools
import inspect
import numbers
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Union

from forestep.errors import ForestepError, unknown

REQUIRED: Any = inspect.Parameter.empty
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PLAIN = (int, float, bool, str, Path)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a plugin. `default` is `REQUIRED` where there is none."""

    name: str
    type: Any
    default: Any

    def convert(self, value: object) -> Any:
        """`value`, or the text typed for it, as this parameter's type."""
        if type(value) is self.type:
            return value
        try:
            return _convert(value, self.type)
        except (TypeError, ValueError, KeyError, OverflowError):
            raise ForestepError(
                f"Parameter {self.name} must be {_describe(self.type)}, not {value!r}."
            ) from None


def _is_record(origin: Any, members: tuple[Any, ...]) -> bool:
    """Whether it is a tuple with a type for each place."""
    return origin is tuple and len(members) > 1 and ... not in members


def _describe(annotation: Any) -> str:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return "one of " + ", ".join(map(str, members))
    if origin in (Union, types.UnionType):
        return " or ".join(map(_describe, members))
    if _is_record(origin, members):
        return f"{len(members)} comma-separated values: " + ", ".join(map(_describe, members))
    if origin in (tuple, list):
        return "a comma-separated list" + (f", each {_describe(members[0])}" if members else "")
    words = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    return {**words, Path: "a path", type(None): "none"}.get(annotation, str(annotation))


def _convert(value: Any, annotation: Any) -> Any:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Union, types.UnionType):
        if type(None) in members and str(value).lower() == "none":
            return None
        for member in members:
            try:
                return _convert(value, member)
            except (TypeError, ValueError, KeyError):
                continue
        raise ValueError(value)
    if origin is Literal:
        return {str(member): member for member in members}[str(value)]
    if origin in (tuple, list) and members:
        items = filter(None, value.split(",")) if isinstance(value, str) else value
        if _is_record(origin, members):
            return tuple(_convert(item, kind) for item, kind in zip(items, members, strict=True))
        return origin(_convert(item, members[0]) for item in items)
    if annotation is bool:
        return _BOOLEANS[str(value).lower()]
    if annotation is int:
        if not isinstance(value, numbers.Integral) and not float(value).is_integer():
            raise ValueError(value)
        return int(value) if str(value).lstrip("-").isdigit() else int(float(value))
    if (annotation is str and not isinstance(value, str | Path)) or annotation is type(None):
        raise TypeError(value)
    return annotation(value) if annotation in _PLAIN else value


def _annotations(owner: type) -> dict[str, Any]:
    try:
        return inspect.get_annotations(owner, eval_str=True)
    except NameError:
        # A name imported for type checkers alone must not hide the other annotations.
        scope = {**vars(typing), **vars(sys.modules[owner.__module__])}
        found: dict[str, Any] = {}
        for name, text in inspect.get_annotations(owner).items():
            try:
                found[name] = eval(text, scope) if isinstance(text, str) else text
            except NameError:
                found[name] = Any
        return found


def parameters(plugin: type) -> Mapping[str, Parameter]:
    """A class's parameters: its public annotated attributes, inherited ones included."""
    return _parameters(plugin)


@functools.lru_cache(maxsize=256)
def _parameters(plugin: type) -> Mapping[str, Parameter]:
    found = {}
    for owner in reversed(plugin.__mro__):
        for name, annotation in _annotations(owner).items():
            default = getattr(plugin, name, REQUIRED)
            origin = typing.get_origin(annotation)
            if name.startswith("_") or ClassVar in (annotation, origin):
                continue
            # `fast: Track` with no default declares working state, not something to type in.
            if default is not REQUIRED or annotation in _PLAIN or origin is Literal:
                found[name] = Parameter(name, annotation, default)
    return found


def function_parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """A function's parameters: its arguments that have a default."""
    return {
        name: Parameter(name, argument.annotation, argument.default)
        for name, argument in inspect.signature(function).parameters.items()
        if argument.default is not REQUIRED
    }


def unknown_parameter(plugin: type, name: str) -> str:
    """Word a name that is no parameter of this class."""
    default = getattr(plugin, name, None)
    if type(default) in _PLAIN and not any(name in _annotations(one) for one in plugin.__mro__):
        return (
            f"{plugin.__name__}.{name} is no parameter, since it has no annotation. "
            f"Write it as {name}: {type(default).__name__} = {default!r}"
        )
    return unknown(f"{plugin.__name__} parameter", name, parameters(plugin))


class _Signature:
    """Makes `help` show a plugin's parameters, unless it has a constructor of its own."""

    def __get__(self, instance: object, owner: type[Any]) -> inspect.Signature | None:
        if instance is not None or owner.__init__ is not Configurable.__init__:
            return None
        keyword = inspect.Parameter.KEYWORD_ONLY
        return inspect.Signature(
            [
                inspect.Parameter(name, keyword, default=one.default, annotation=one.type)
                for name, one in parameters(owner).items()
            ]
        )


class Configurable:
    """Base of plugin classes: `Cross(fast=12)` sets the annotated attribute `fast`."""

    __signature__ = _Signature()

    def __init__(self, **params: Any) -> None:
        declared = parameters(type(self))
        for name, value in params.items():
            if name not in declared:
                raise ForestepError(unknown_parameter(type(self), name))
            setattr(self, name, declared[name].convert(value))
        for name in declared:
            if not hasattr(self, name):
                raise ForestepError(
                    f"{type(self).__name__} needs a value for its parameter {name}."
                )

    @property
    def params(self) -> dict[str, Any]:
        """The value of every parameter."""
        return {name: getattr(self, name, None) for name in parameters(type(self))}

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{type(self).__name__}({values})"


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Split each `name=value` of a command line; dashes in a name stand for underscores."""
    values: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or not name:
            raise ForestepError(f"Write a parameter as name=value, not {assignment!r}.")
        if name in values:
            raise ForestepError(f"Parameter {name} is given twice.")
        values[name] = value.strip()
    return values
