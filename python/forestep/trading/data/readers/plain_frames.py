"""Frames that need no interpreting: typed times and prices under their usual names.

Most backtests start from one, and finding its layout would take longer than running them.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forestep.tables import name_key
from forestep.tables.containers.frames import FRAME, unchanging
from forestep.time import Times, utc_and_local
from forestep.trading.data.arrays import TIME_UNIT, Floats, zone_of
from forestep.trading.data.readers.columns import wide_rows
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.tickers import are_closes
from forestep.trading.data.readers.vocabulary import PRICES

_TIMES = ("time", "date", "datetime", "timestamp")
_ROLES = {name: name for name in (*PRICES, "volume")} | {"adjclose": "adj_close"}
_SMALL = 20_000  # Up to so many rows, copying a whole frame is quicker than asking for its columns.
_BLOCK = 256
_NANOSECONDS, _NO_TIME = np.dtype("datetime64[ns]"), np.iinfo(np.int64).min


class _Plan(NamedTuple):
    time: str | None
    roles: dict[str, str]
    """The role of each other column."""


@functools.lru_cache(maxsize=64)
def _plan(names: tuple[Any, ...]) -> _Plan | None:
    if not all(isinstance(name, str) for name in names):
        return None
    times = [name for name in names if name_key(name) in _TIMES]
    roles = {name: _ROLES.get(name_key(name), "") for name in names if name not in times}
    found = set(roles.values())
    whole = found >= {*PRICES} and "" not in found and len(found) + len(times) == len(names)
    return _Plan(next(iter(times), None), roles) if whole and len(times) < 2 else None


def _where(row: int) -> str:
    return f"{FRAME}, row {row + 1}"


def _stamps(time: Any) -> Times:
    stamps: Times = time.to_numpy() if isinstance(time, pl.Series) else time.values
    if stamps.dtype == _NANOSECONDS and np.minimum.reduce(stamps.view(np.int64)) > _NO_TIME:
        return (stamps.view(np.int64) // 1_000).view(TIME_UNIT)  # Several times faster than a cast.
    return stamps.astype(TIME_UNIT)


def _timed(time: Any) -> Rows | None:
    """Rows that have their times, and no values yet."""
    if not len(time) or not (
        time.dtype in (pl.Datetime, pl.Date)
        if isinstance(time, pl.Series)
        else time.dtype.kind == "M"
    ):
        return None
    utc, local = utc_and_local(time)
    stamps = own = _stamps(utc)
    zone = None
    if local is not None:
        own, zone = _stamps(local), zone_of(time)
    return Rows(None, [FRAME], stamps, own, local is not None, {}, _where, zone=zone)


def _numbers(frame: Any, plan: _Plan) -> list[Floats] | None:
    """None unless every column holds numbers."""
    if isinstance(frame, pl.DataFrame):
        columns = list(map(frame.get_column, plan.roles))
        if not all(cells.dtype.is_numeric() for cells in columns):
            return None
        return [cells.to_numpy().astype(float, copy=False) for cells in columns]
    if plan.time is None and len(frame) <= _SMALL:
        block = frame.to_numpy()
        return list(block.T.astype(float, order="C")) if block.dtype.kind in "fiu" else None
    series = [cells for name, cells in frame.items() if name != plan.time]
    return list(map(unchanging, series)) if all(c.dtype.kind in "fiu" for c in series) else None


def _closes(frame: Any, names: tuple[Any, ...], timed: Rows) -> Iterator[Rows] | None:
    """A pandas frame with a column of closes for each ticker."""
    block = frame.to_numpy()
    if block.dtype.kind not in "fiu" or not are_closes(
        list(map(str, names)), lambda p: block[:, p]
    ):
        return None
    columns = np.empty(block.shape[::-1])
    # Some rows at a time, so that what is read and written stays in the cache.
    for first in range(0, len(block), _BLOCK):
        columns[:, first : first + _BLOCK] = block[first : first + _BLOCK].T
    return wide_rows(timed, zip(map(str, names), columns, strict=True))


def plain_rows(frame: Any) -> list[Rows] | None:
    """The rows of each symbol, or None if the frame needs the general reader."""
    in_polars = isinstance(frame, pl.DataFrame)
    if not in_polars and getattr(frame, "ndim", 0) != 2:
        return None
    names = tuple(frame.columns if in_polars else frame.columns.tolist())
    plan = _plan(names) if len(names) <= len(_ROLES) + 1 else None
    if plan and plan.time:
        numbered = in_polars or (frame.index.dtype.kind == "i" and frame.index.name is None)
        rows = _timed(frame[plan.time]) if numbered else None
    elif in_polars or name_key(str(frame.index.name or "time")) not in _TIMES:
        return None
    else:
        rows = _timed(frame.index)
    if rows is None:
        return None
    if plan is None:
        wide = _closes(frame, names, rows)
        return None if wide is None else list(wide)
    if (columns := _numbers(frame, plan)) is None:
        return None
    rows.values = dict(zip(plan.roles.values(), columns, strict=True))
    return [rows]
