"""One symbol's rows as they were read: unsorted, uncleaned, and traceable to their lines."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.time import usual_step
from forestep.trading.data.bars import Floats, Times

CURRENCY = "\0currency"
"""The key of the currency among the extra columns, which no header can have."""


@dataclass
class Rows:
    """Columns by role, NaN where blank."""

    symbol: str | None
    """The symbol, if the table itself names it."""
    sources: list[str]
    time: Times
    local: Times
    zoned: bool
    values: dict[str, Floats]
    where: Callable[[int], str]
    """The file and line of a row."""
    notes: list[str] = field(default_factory=list)
    adjusted_only: bool = False
    """Whether the only close is an adjusted one."""
    auto_adjusted: bool = False
    """Whether the header is one under which prices come adjusted for the events that it lists."""
    zone: str | None = None
    extras: dict[str, Floats] = field(default_factory=dict)
    """The columns that fill no role, by name."""
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The labels of those that are categories."""
    ticks: bool = False
    stamped_at_end: bool = False
    guessed: bool = False
    """Whether no name in the header says that these are prices."""

    def __len__(self) -> int:
        return len(self.time)

    def like(self, **changes: Any) -> "Rows":
        """A copy with some changes. It is made thousands of times, where `replace` is too slow."""
        twin = object.__new__(Rows)
        twin.__dict__ = (
            vars(self) | {"notes": list(self.notes), "labels": dict(self.labels)} | changes
        )
        return twin

    def take(self, rows: NDArray[np.intp] | slice) -> "Rows":
        """These rows, in this order."""
        time, where = self.time[rows], self.where
        origins = range(len(self))[rows] if isinstance(rows, slice) else rows
        part = self.like()
        part.time, part.local = time, time if self.local is self.time else self.local[rows]
        part.values = {role: column[rows] for role, column in self.values.items()}
        part.extras = {name: column[rows] for name, column in self.extras.items()}
        part.where = lambda row: where(int(origins[row]))
        return part

    def split(self, codes: NDArray[np.integer]) -> list["Rows"]:
        """The rows that have each code from 0 up. The parts are views of one copy."""
        zoned = self.local is not self.time
        columns: list[NDArray[Any]] = [self.time, *[self.local] * zoned]
        columns += [*self.values.values(), *self.extras.values()]
        moved = [] if (codes[1:] >= codes[:-1]).all() else [one.view(np.int64) for one in columns]
        starts, moved = _core.bars.group_rows(
            codes.astype(np.int32, copy=False), int(codes.max()) + 1, moved
        )
        grouped = self
        if moved:
            found = (new.view(old.dtype) for new, old in zip(moved, columns, strict=True))
            time, where = next(found), self.where
            grouped = self.like(
                time=time,
                local=next(found) if zoned else time,
                values=dict(zip(self.values, found, strict=False)),
                extras=dict(zip(self.extras, found, strict=True)),
                where=lambda row: where(int(np.argsort(codes, kind="stable")[row])),
            )
        return [grouped.take(slice(*span)) for span in itertools.pairwise(starts)]

    def refuse(self, wrong: NDArray[np.bool_], cause: str) -> None:
        """Stop at the first row that is `wrong`. `cause` may show its values, as {close}."""
        if wrong.any():
            row = int(wrong.argmax())
            shown = {role: f"{column[row]:.12g}" for role, column in self.values.items()}
            raise ForestepError(f"{self.where(row)}: {cause.format(**shown)}.")


def join(parts: Sequence[Rows]) -> Rows:
    """The rows of several files of one symbol."""
    first = parts[0]
    if len(parts) == 1:
        return first
    steps = [(usual_step(part.time), part) for part in parts if len(part) >= 10 and not part.ticks]
    for step, part in steps[1:]:
        if max(step, steps[0][0]) > 3 * min(step, steps[0][0]) and _overlap(part, steps[0][1]):
            raise _mismatch(steps[0][1], part, "their bars differ in length")
    for part in parts:
        if part.zoned != first.zoned:
            raise _mismatch(first, part, "only one gives a time zone (pass --timezone)")
        if part.stamped_at_end != first.stamped_at_end:
            raise _mismatch(first, part, "only one is stamped at the ends of its bars")
        if part.adjusted_only != first.adjusted_only:
            raise _mismatch(first, part, "only one has adjusted prices")
        for role in ("open", "adj_close", "adj_factor", "adj_divisor"):
            if (role in part.values) != (role in first.values):
                raise _mismatch(first, part, f"only one has a column for {role}")
    starts = np.cumsum([0, *map(len, parts)])
    places = [part.where for part in parts]

    def where(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return places[part](row - int(starts[part]))

    def merged(columns: list[dict[str, Floats]]) -> dict[str, Floats]:
        return {
            name: np.concatenate(
                [
                    own[name] if name in own else np.full(len(p), np.nan)
                    for own, p in zip(columns, parts, strict=True)
                ]
            )
            for name in {name: None for own in columns for name in own}
        }

    labels: dict[str, dict[str, None]] = {}
    for part in parts:
        for name, own in part.labels.items():
            labels.setdefault(name, {}).update(dict.fromkeys(own))
    time = np.concatenate([part.time for part in parts])
    return replace(
        first,
        sources=[source for part in parts for source in part.sources],
        time=time,
        local=np.concatenate([part.local for part in parts]) if first.zoned else time,
        values=merged([part.values for part in parts]),
        extras=merged([part.extras for part in parts]),
        labels={name: tuple(own) for name, own in labels.items()},
        zone=first.zone if len({part.zone for part in parts}) == 1 else None,
        ticks=any(part.ticks for part in parts),
        where=where,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _overlap(one: Rows, other: Rows) -> bool:
    return bool(one.time.min() < other.time.max() and other.time.min() < one.time.max())


def _mismatch(one: Rows, other: Rows, why: str) -> ForestepError:
    return ForestepError(
        f"{one.sources[0]} and {other.sources[0]} hold the same symbol, but cannot be joined: {why}."
    )
