"""Arrays and bars that grow at their end, at a cost that does not depend on their length."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.time import Times, stamp_text
from forestep.trading.data.bars import FIELDS, Bars
from forestep.trading.data.joins import attach

# What an absent array stands for.
_NO_EVENT = {"dividend": 0.0, "split": 1.0}
_TIMES = ("local_time", "start")


class GrowingArray:
    """`values` is read-only, and a value that it has shown never changes."""

    __slots__ = ("_reader", "_writer", "values")

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values
        self._make_room(len(values))

    def _make_room(self, rows: int) -> None:
        # Spare rows take no memory until they are written.
        self._reader = np.empty((2 * rows, *self.values.shape[1:]), self.values.dtype)
        self._writer = self._reader.view()
        self._writer[: len(self.values)] = self.values
        # Others share an array, and do not copy it, only if its owner is read-only too.
        self._reader.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, more: NDArray[Any]) -> NDArray[Any]:
        """Add rows, and return all."""
        start = len(self.values)
        stop = start + len(more)
        if stop > len(self._writer):
            self._make_room(stop)
        self._writer[start:stop] = more
        self.values = self._reader[:stop]
        return self.values


def _rebuilt(new: Bars, like: Bars) -> Bars:
    """Bars too few to show their own length, with the length and the session of the others."""
    own = {name: getattr(new, name) for name in FIELDS}
    local = new.local_time if new.zoned else None
    rebuilt = Bars(time=new.time, local_time=local, interval=like.interval, **own)
    if like.session is not None:
        rebuilt = rebuilt.with_session(like.session)
    times = ("start", "end", "session_close")
    return new.replaced({name: getattr(rebuilt, name) for name in times})


def conformed(new: Bars, known: Bars) -> Bars:
    """New bars as they continue the known ones, or a refusal that says why they cannot."""

    def refusal(cause: str) -> ForestepError:
        return ForestepError(f"The new bars of {known.symbol} {cause}.")

    if new.zoned != known.zoned:
        raise refusal(f"have {'a' if new.zoned else 'no'} time zone, unlike the earlier ones")
    if new.adjusted != known.adjusted:
        raise refusal(f"are {'' if new.adjusted else 'not '}adjusted, unlike the earlier ones")
    length, usual = new.interval, known.interval
    if usual and length != usual:
        if length and (length < 0.9 * usual or len(new) > 20):
            raise refusal(f"last {length.item()}, and the earlier ones {usual.item()}")
        new = _rebuilt(new, known)
    elif known.session is not None and new.session is None:
        new = _rebuilt(new, known)
    if len(known) and new.start[0] < known.end[-1]:
        if new.time[0] <= known.time[-1] or new.end[0] <= known.end[-1]:
            first, last = map(stamp_text, (new.local_time[0], known.local_time[-1]))
            raise refusal(f"begin at {first}, which is not after the last one, of {last}")
        # The last bar was shorter than it seemed, as on the day that the clocks go forward.
        new = new.replaced({"start": np.maximum(new.start, known.end[-1])})
    return new


class GrowingBars:
    """One symbol's bars so far. Those that `bars` has given out stay as they were."""

    def __init__(self, bars: Bars) -> None:
        self.bars = bars
        self._arrays = {
            name: GrowingArray(array)
            for name, array in bars.arrays().items()
            if name not in _TIMES or array is not bars.time
        }
        self._columns = {name: GrowingArray(array) for name, array in bars.columns.items()}

    def check(self, new: Bars) -> None:
        """Refuse bars that lack a column which cannot be made up."""
        if self.bars.spread is not None and new.spread is None:
            raise ForestepError(f"The new bars of {self.bars.symbol} have no spread column.")

    def _adopt(self, name: str, given: NDArray[Any], new: Bars) -> None:
        """Begin an array that the bars so far did without."""
        known = self.bars
        if name in _NO_EVENT:
            self._arrays[name] = GrowingArray(np.full(len(known), _NO_EVENT[name]))
        elif name == "raw_close":
            self._arrays[name] = GrowingArray(known.close)
        elif name in _TIMES and not np.array_equal(given, new.time):
            self._arrays[name] = GrowingArray(known.time)

    def extend(self, new: Bars) -> Bars:
        """Add bars that have been `conformed`, and return all."""
        given, known, count = new.arrays(), self.bars, len(new)
        for name in given.keys() - self._arrays.keys():
            if given[name] is not new.time:
                self._adopt(name, given[name], new)
        changes: dict[str, Any] = {}
        for name, stored in self._arrays.items():
            if (more := given.get(name)) is None:
                more = new.close if name == "raw_close" else np.full(count, _NO_EVENT[name])
            changes[name] = stored.extend(more)
        for name in _TIMES:
            changes.setdefault(name, changes["time"])
        if self._columns:
            blank = np.full(count, np.nan)
            changes["columns"] = {
                name: stored.extend(new.columns.get(name, blank))
                for name, stored in self._columns.items()
            }
            changes["categories"] = {
                name: tuple(
                    dict.fromkeys(known.categories.get(name, ()) + new.categories.get(name, ()))
                )
                for name in (known.categories.keys() | new.categories.keys()) & self._columns.keys()
            }
        self.bars = known.continued(changes, new)
        return self.bars


def joined(parts: Sequence[Bars]) -> Bars:
    """Stretches of one symbol's bars that follow one another, as one."""
    if len(parts) == 1:
        return parts[0]
    whole = GrowingBars(parts[0])
    for part in parts[1:]:
        whole.check(part)
        whole.extend(conformed(part, whole.bars) if len(part) else part)
    return whole.bars


def with_outside_data(
    new: Mapping[str, Bars], known: Mapping[str, Bars], data: Any, members: Any
) -> dict[str, Bars]:
    """New bars with `data` and `members` joined. A table must name some of all the `known` symbols."""
    if not new or not (data or members is not None):
        return dict(new)
    plain: dict[str, Any] = {"columns": {}, "categories": {}}
    every = {
        s: new[s].renamed(s) if s in new else one[-1:].replaced(plain) for s, one in known.items()
    }
    found = attach(every, data, members)
    return {symbol: found[symbol] for symbol in new}


def step_ends(bars: Mapping[str, Bars]) -> Times:
    """Each time at which one of the bars ends."""
    return np.unique(np.concatenate([np.empty(0, "M8[us]"), *(one.end for one in bars.values())]))


def between(
    bars: Mapping[str, Bars], after: np.datetime64 | None, until: np.datetime64 | None
) -> dict[str, Bars]:
    """The bars that end after one time and by another, of the symbols that have any."""
    found = {}
    for symbol, own in bars.items():
        first = 0 if after is None else own.end.searchsorted(after, "right")
        stop = len(own) if until is None else own.end.searchsorted(until, "right")
        if first < stop:
            found[symbol] = own if stop - first == len(own) else own[first:stop]
    return found
