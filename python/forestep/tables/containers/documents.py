"""JSON to a grid: rows as lists or objects, or columns as lists, at any depth of a document."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.grid import Grid, no_rows
from forestep.tables.layout.cells import kind_of

Cells = dict[str, list[Any]]
"""Columns by name. Those of rows that are lists have numbers for names."""

_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])')


def is_json(content: bytes) -> bool:
    """Whether UTF-8 text begins as a table in JSON would."""
    return bool(_START.match(content))


def _is_value(item: object) -> bool:
    return not isinstance(item, list | dict)


def _is_stamp(key: str) -> bool:
    return kind_of(key) == "time" or (key.isdigit() and len(key) >= 8)


def _from_objects(rows: list[dict[str, Any]]) -> Cells:
    """An object inside a row gives columns with both names, such as "bid o"."""
    columns: Cells = {}
    for name in {name: None for row in rows for name in row}:
        cells = [row.get(name) for row in rows]
        if isinstance(cells[0], dict):
            inner = _from_objects([cell if isinstance(cell, dict) else {} for cell in cells])
            columns |= {f"{name} {own}": values for own, values in inner.items()}
        elif not isinstance(cells[0], list):
            columns[name] = cells
    return columns


def _from_rows(source: str, rows: list[Any], names: object = None) -> Cells:
    if all(isinstance(row, dict) for row in rows):
        return _from_objects(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or not isinstance(rows[0], list) or len(row) != len(rows[0]):
            raise ForestepError(f"{source}, row {number}: it is not shaped like the first row.")
    if len(rows) > 1 and all(isinstance(cell, str) and kind_of(cell) == "text" for cell in rows[0]):
        names, rows = rows[0], rows[1:]
    named = names if isinstance(names, list) and len(names) == len(rows[0]) else range(len(rows[0]))
    return dict(zip(map(str, named), map(list, zip(*rows, strict=True)), strict=True))


def _lists(node: Any, name: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Every list of plain values below a node, with its key."""
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _lists(child, key)
    elif isinstance(node, list) and node and _is_value(node[0]):
        yield name, node
    elif isinstance(node, list) and len(node) == 1:
        yield from _lists(node[0], name)


def _height(columns: Cells) -> int:
    return len(next(iter(columns.values()), ()))


def _tables(source: str, node: Any, names: object = None) -> Iterator[Cells]:
    """Each way to see a table in a node or below it."""
    if isinstance(node, list) and node and not _is_value(node[0]):
        yield _from_rows(source, node, names)
        if isinstance(node[0], dict) and len(node) == 1:
            yield from _tables(source, node[0])
    if not isinstance(node, dict) or not node:
        return
    children = list(node.values())
    if all(map(_is_stamp, node)):
        rows = [{"value": child} if _is_value(child) else child for child in children]
        yield {"time": list(node)} | _from_rows(source, rows)
        return
    if all(isinstance(c, dict) and c and all(map(_is_value, c.values())) for c in children):
        # pandas writes each column as an object, whose keys are the index.
        index = list(children[0])
        if all(list(child) == index for child in children) and all(
            key[:1].isdigit() for key in index
        ):
            time = {"time": index} if _is_stamp(index[0]) else {}
            yield time | {name: list(child.values()) for name, child in node.items()}
            return
    lists = list(_lists(node))
    longest = max((len(cells) for _, cells in lists), default=0)
    if (
        len(columns := {name: cells for name, cells in lists if len(cells) == longest}) > 1
        and "columns" not in node
    ):
        yield columns
    names = node.get("columns", node.get("fields", node.get("column_names")))
    parts = {
        key: max(_tables(source, child, names), key=_size, default={})
        for key, child in node.items()
    }
    parts = {key: part for key, part in parts.items() if part}
    if len(parts) > 1 and len({tuple(part) for part in parts.values()}) == 1:
        # Like tables side by side are those of several symbols.
        first = next(iter(parts.values()))
        joined = {name: [cell for part in parts.values() for cell in part[name]] for name in first}
        symbols = [key for key, part in parts.items() for _ in range(_height(part))]
        yield {("symbol" if "0" not in first else "-1"): symbols} | joined
    for part in parts.values():
        labels = node.get("index")
        yield (
            {"index": labels} | part
            if isinstance(labels, list) and len(labels) == _height(part)
            else part
        )


def _size(columns: Cells) -> tuple[bool, int, int]:
    """Whether a table begins with values, as a list of fields does not; its rows; its columns."""
    if len(columns) < 2:
        return False, 0, 0
    valued = any(kind_of(str(cells[0])) in ("number", "time") for cells in columns.values())
    return valued, _height(columns), len(columns)


def _series(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if kinds <= {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False).fill_nan(None)
    texts = cells if kinds == {str} else [None if cell is None else str(cell) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def _parsed(source: str, content: bytes) -> Any:
    """A document, or a list of them where each line is one."""
    try:
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return json.loads(
                b"[" + re.sub(rb"(?<=[]}])(?=[ \t\r]*\n\s*[\[{])", b",", content) + b"]"
            )
    except json.JSONDecodeError as error:
        raise ForestepError(
            f"{source}, line {error.lineno}: the JSON is damaged or cut short ({error.msg})."
        ) from None


def read_json(source: str, content: bytes) -> Grid:
    """The largest table in a JSON document, or in JSON lines."""
    try:
        columns = max(_tables(source, _parsed(source, content)), key=_size, default={})
        if len(columns) < 2:
            raise no_rows(source)
        limits.check_shape(source, _height(columns), len(columns))
        cells = list(map(_series, columns.values()))
    except (RecursionError, ValueError, OverflowError) as error:
        raise ForestepError(f"{source}: the JSON cannot be read as a table ({error}).") from None
    names = None if "0" in columns else list(columns)
    return Grid(source, names, cells, range(1, _height(columns) + 1), mark=".")
