"""A `bt.Strategy` class as one of our strategies."""

import functools
from collections.abc import Iterator
from typing import Any, ClassVar, Union

import backtrader as bt
import numpy as np

import forestep as fs

# backtrader's parameters have no types, and a whole number is often the default of a fraction.
_TYPES = {bool: bool, int: int | float, float: int | float, str: str}
_UNTYPED = Union[None, int, float, bool, Any]  # noqa: UP007


class Wrapped(fs.Strategy):
    """Stands for `original`, whose params are its parameters."""

    engine: ClassVar[str] = "backtrader"
    original: ClassVar[type]
    original_names: ClassVar[dict[str, str]]

    def on_bar(self, ctx: fs.Context) -> None:
        raise fs.ForestepError(
            f"{type(self).__name__} is written for backtrader, and runs on that engine alone."
        )

    def original_params(self) -> dict[str, Any]:
        """The parameters under backtrader's names."""
        return {self.original_names[name]: value for name, value in self.params.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (self.original,), vars(self)


def _blank(original: type) -> Wrapped:
    return wrap(original)()


@functools.lru_cache(maxsize=64)
def wrap(original: Any) -> type[Wrapped]:
    """Our strategy class for one of backtrader's."""
    defaults = {name: value for name, value in original.params._getitems() if name[0] != "_"}
    names = {f"{name}_" if hasattr(Wrapped, name) else name: name for name in defaults}
    members = {
        # A function among the defaults must not turn into a method.
        **{ours: staticmethod(defaults[name]) for ours, name in names.items()},
        "__annotations__": {
            ours: _TYPES.get(type(defaults[name]), _UNTYPED) for ours, name in names.items()
        },
        "__doc__": original.__doc__,
        "__module__": original.__module__,
        "original": original,
        "original_names": names,
    }
    return type(original.__name__, (Wrapped,), members)


def _feed_of(line: Any) -> Any:
    """The feed whose bars drive an indicator or a line."""
    while line is not None and not isinstance(line, bt.AbstractDataBase):
        if isinstance(line, bt.LineSeriesStub):
            line = line.lines[0]
        else:
            clock = getattr(line, "_clock", None)
            line = line._owner if clock is None else clock
    return line


def indicator_tracks(strategy: Any, universe: fs.Universe) -> Iterator[fs.Tracked]:
    """The lines that backtrader would plot for a strategy that has run."""
    for indicator in strategy.getindicators():
        if not isinstance(indicator, bt.Indicator) or not indicator.plotinfo.plot:
            continue
        symbol = getattr(_feed_of(indicator), "_name", "")
        aliases = indicator.lines.getlinealiases()
        for alias in aliases if symbol in universe else ():
            values = np.array(getattr(indicator.lines, alias).array, dtype=float)
            name = indicator.plotlabel() + (f" {alias}" if len(aliases) > 1 else "")
            if len(values) == len(universe[symbol]):
                yield fs.Tracked(values, symbol, name)
