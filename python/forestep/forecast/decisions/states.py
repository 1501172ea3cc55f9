"""Today's state of each series, as a user gives it: numbers by name, or a table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.tables import is_frame, name_key, read_table

Given = dict[str, float]
ID_SEPARATOR = "/"


def _numbers(state: Mapping[Any, Any]) -> Given:
    numbers = {}
    for name, value in state.items():
        try:
            numbers[str(name)] = float(value)
        except (TypeError, ValueError, OverflowError):
            raise ForestepError(f"The state's {name} must be a number, not {value!r}.") from None
    return numbers


def _of_table(
    source: Any, names: Sequence[str], ids: Sequence[str | None]
) -> dict[str | None, Given]:
    """Each row's numbers under its series' id, which is in whichever column names the series."""
    table = read_table(source, {name: (name,) for name in names})
    columns = {name: table.numbers(name) for name in names if name in table}
    if not columns:
        table.require(names[0])
    others = [
        place for place in range(len(table.names)) if table.names[place] not in table.roles.values()
    ]
    stems = {name_key(name.rstrip("0123456789")) for name in names}
    for place in others:
        if name_key(table.names[place].rstrip("0123456789")) in stems:
            raise ForestepError(
                f"{table.source}: {table.names[place]} is no part of this model's state, which "
                f"has {', '.join(names)}."
            )
    rows = [
        {name: float(values[row]) for name, values in columns.items() if not np.isnan(values[row])}
        for row in range(len(table))
    ]
    texts = [table.text(place).fill_null("").to_list() for place in others]
    parts = {part for id in ids for part in (id, *(id or "").split(ID_SEPARATOR))}
    unread = [
        table.names[place]
        for place, own in zip(others, texts, strict=True)
        if place and table.kind(place) == "number" and not {*own} & parts
    ]
    # Such a column may well be the missing part under another name, as "on order" is.
    if unread and (absent := [name for name in names if name not in columns]):
        raise ForestepError(
            f"{table.source} has no column for {', '.join(absent)}, and {unread[0]} is no part of "
            "this model's state. Rename that column, remove it, or add the missing ones."
        )
    if len(ids) == len(rows) == 1 and (ids[0] is None or not others):
        return {ids[0]: rows[0]}
    joined = [
        [ID_SEPARATOR.join(cells) for cells in zip(*texts[:count], strict=True)]
        for count in range(2, len(texts) + 1)
    ]
    labels = max([*texts, *joined], key=lambda own: len({*own} & {*ids}), default=[])
    if not {*labels} & {*ids}:
        raise ForestepError(f"{table.source} needs a column that names each row's series.")
    found: dict[str | None, Given] = {}
    for row, label in enumerate(labels):
        if found.setdefault(label, rows[row]) is not rows[row] and label in ids:
            raise table.error(row, f"{label} has a state already")
    return found


def states_of(state: Any, names: Sequence[str], ids: Sequence[str | None]) -> list[Given]:
    """A state for each of `ids`, with any of `names`.

    `state` is None, numbers by name, such numbers by id, or a table with a row for each series.
    """
    if state is None:
        return [{} for _ in ids]
    found: Mapping[str | None, Given]
    if isinstance(state, str | os.PathLike) or is_frame(state):
        found = _of_table(state, names, ids)
    elif not isinstance(state, Mapping):
        raise ForestepError(f"A state is a mapping or a table, not {type(state).__name__}.")
    elif state and all(isinstance(own, Mapping) for own in state.values()):
        found = {str(id): _numbers(own) for id, own in state.items()}
    elif len(ids) > 1:
        raise ForestepError(f"There are {len(ids):,} series: give a table with the state of each.")
    else:
        return [_numbers(state)]
    if missing := [id for id in ids if not found.get(id)]:
        more = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
        raise ForestepError(f"There is no state for {missing[0] or 'the series'}{more}.")
    return [found[id] for id in ids]
