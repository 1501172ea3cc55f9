"""Finds the data that a strategy's code can reach without going through its bars."""

import collections
import datetime
import dis
import functools
import itertools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from forestep.pickling import is_own
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.strategy.base import Strategy

_PLAIN = frozenset((int, float, bool, str, bytes, type(None)))
_CONTAINERS = (list, tuple, set, frozenset, collections.deque)
# A table of dates says something from two years of months on. Bare numbers may be a filter's
# weights, unless there are nearly as many as bars.
_LEAST_DATED, _LEAST_NUMBERS = 24, 300
_MOST_ITEMS, _MOST_DEPTH = 30, 6
_ADDING = frozenset(("append", "extend", "add"))
_FILE_READERS = frozenset(
    f"{verb}_{kind}"
    for verb in ("read", "scan")
    for kind in (
        "csv",
        "parquet",
        "pickle",
        "json",
        "excel",
        "feather",
        "ipc",
        "hdf",
        "sql",
        "bars",
    )
) | {"load", "loadtxt", "genfromtxt", "fromfile", "read_table", "read_text"}
_WRITERS = frozenset(("print", "write", "write_text", "debug", "info", "warning"))
_NOT_DECIDING = frozenset(("metrics", "fit", "seen_until"))


class _Names(NamedTuple):
    variables: tuple[str, ...]
    """Those that the code reads. A log that it only adds to is not among them."""
    attributes: frozenset[str]
    reader: str | None
    logs: tuple[str, ...]


@functools.lru_cache(maxsize=1_024)
def _names(code: types.CodeType) -> _Names:
    variables: list[str] = []
    logs: list[str] = []
    attributes = set(code.co_names)
    for one, following in itertools.pairwise(dis.get_instructions(code)):
        adds = following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in _ADDING
        if one.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            (logs if adds else variables).append(one.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            variables += _names(inner).variables
            attributes |= _names(inner).attributes
            logs += _names(inner).logs
    reader = min(attributes & _FILE_READERS, default=None)
    return _Names(tuple(dict.fromkeys(variables)), frozenset(attributes), reader, tuple(logs))


@functools.lru_cache(maxsize=256)
def _is_users(module: str | None) -> bool:
    return module not in sys.modules or is_own(sys.modules[module])


@functools.lru_cache(maxsize=256)
def _members(kind: type) -> tuple[tuple[type, str], ...]:
    """What the user wrote in the bodies of a class and its bases."""
    return tuple(
        (owner, name)
        for owner in kind.__mro__
        if _is_users(owner.__module__)
        for name, value in vars(owner).items()
        if not name.startswith("__") or name in ("__call__", "__init__")
        if name not in _NOT_DECIDING and type(value) not in _PLAIN
    )


def _is_date(value: object) -> bool:
    dated = isinstance(value, datetime.date | np.datetime64)
    return dated or (isinstance(value, str) and value[:4].isdigit() and len(value) > 6)


class _Search:
    def __init__(self, steps: int, stops: bool = True) -> None:
        self.attributes: set[str] = set()
        self.keeps_log = False
        self._stops = stops
        self._least_numbers = min(_LEAST_NUMBERS, max(steps // 2, _LEAST_DATED))
        self._seen: set[int] = set()

    def find(self, name: str, value: Any, depth: int = 0) -> str | None:
        """The name of the first series that `value` is or leads to."""
        if type(value) in _PLAIN or id(value) in self._seen or depth > _MOST_DEPTH:
            return None
        self._seen.add(id(value))
        if type(value) is types.FunctionType:
            return self._in_function(value, depth) if _is_users(value.__module__) else None
        if isinstance(value, type):
            return self.in_class(value, depth)
        if self._stops and self._is_series(value):
            return f"`{name}`"
        for inner_name, inner in self._contents(name, value):
            if found := self.find(inner_name, inner, depth + 1):
                return found
        return None

    def in_class(self, kind: type, depth: int) -> str | None:
        for owner, name in _members(kind):
            if found := self.find(name, vars(owner).get(name), depth + 1):
                return found
        return None

    def _in_function(self, function: types.FunctionType, depth: int) -> str | None:
        code = function.__code__
        names = _names(code)
        if self._stops and names.reader:
            return f"a file, through `{names.reader}`"
        if not self._stops:
            self.attributes |= names.attributes
        closure, scope = function.__closure__, function.__globals__
        cells = dict(zip(code.co_freevars, closure, strict=True)) if closure else {}
        for name in names.logs:
            self.keeps_log |= name in cells or isinstance(scope.get(name), _CONTAINERS)
        defaults = function.__defaults__
        reached = [("a default argument", one) for one in defaults] if defaults else []
        for name in names.variables:
            cell = cells.get(name)
            if cell is None:
                value = scope.get(name)
            else:
                value = None if cell == types.CellType() else cell.cell_contents
            if type(value) is not types.ModuleType:
                reached.append((name, value))
            elif _is_users(value.__name__):
                reached += [(one, vars(value).get(one)) for one in names.attributes]
        for name, value in reached:
            if found := self.find(name, value, depth):
                return found
        return None

    def _is_series(self, value: Any) -> bool:
        if isinstance(value, Bars | Universe):
            return True
        if isinstance(value, np.ndarray):
            least = _LEAST_DATED if value.dtype.kind == "M" else self._least_numbers
            return value.ndim > 0 and value.dtype.kind != "U" and len(value) >= least
        if hasattr(type(value), "to_numpy"):  # A frame, series or index of pandas or polars.
            return hasattr(value, "__len__") and len(value) >= _LEAST_DATED
        if not isinstance(value, (*_CONTAINERS, dict)) or len(value) < _LEAST_DATED:
            return False
        first = next(iter(value))
        if any(map(_is_date, first if isinstance(first, tuple) else (first,))):
            return True
        return not isinstance(first, str) and len(value) >= self._least_numbers

    def _contents(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, (*_CONTAINERS, Mapping)):
            items = value.values() if isinstance(value, Mapping) else value
            yield from ((name, item) for item in itertools.islice(items, _MOST_ITEMS))
        elif isinstance(value, functools.partial):
            yield from ((name, one) for one in (value.func, value.args, value.keywords))
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            yield from ((name, getattr(value, one, None)) for one in ("__func__", "__self__"))
        elif isinstance(value, property | functools.cached_property):
            yield name, value.fget if isinstance(value, property) else value.func
        elif isinstance(value, Strategy | types.SimpleNamespace) or _is_users(
            type(value).__module__
        ):
            held = getattr(value, "__dict__", {})
            trained = getattr(value, "_shared", ())
            yield from (pair for pair in held.items() if pair[0] not in trained)
            yield name, type(value)
        elif callable(value):  # A static method, or a function behind a cache.
            yield name, getattr(value, "__wrapped__", None)


def attributes_used(kind: type) -> set[str]:
    """The names of the attributes that a class's code uses, with the user's code that it reaches."""
    search = _Search(0, stops=False)
    search.find(kind.__name__, kind)
    return search.attributes


def has_side_effects(kind: type) -> bool:
    """Whether a class's code prints, writes or logs, so that a run which is no trial would show."""
    search = _Search(0, stops=False)
    search.find(kind.__name__, kind)
    return search.keeps_log or not _WRITERS.isdisjoint(search.attributes)


def outside_data(blueprint: Strategy, steps: int) -> str | None:
    """Names a series that the strategy can read apart from its bars, if there is one."""
    search = _Search(steps)
    if _PLAIN.issuperset(map(type, vars(blueprint).values())):
        return search.in_class(type(blueprint), 1)
    return search.find("self", blueprint)
