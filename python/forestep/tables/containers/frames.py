"""Sources whose columns already have types: polars and pandas frames, Parquet and Arrow files."""

import ast
import datetime
import io
from typing import Any

import polars as pl

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.grid import Grid
from forestep.tables.layout.vocabulary import Lexicon

PARQUET, ARROW = b"PAR1", b"ARROW1"


def _grid(source: str, names: list[Any], columns: list[pl.Series], lexicon: Lexicon) -> Grid:
    """Names that are tuples make a header of several rows, led by the one that names roles."""
    depth = max((len(name) for name in names if isinstance(name, tuple)), default=1)
    rows = [
        [str(name[level] if isinstance(name, tuple) else name).strip() for name in names]
        for level in range(depth)
    ]
    rows.sort(key=lexicon.hits, reverse=True)
    for place, name in enumerate(names):
        if isinstance(name, tuple) and not rows[0][place]:
            rows[0][place] = str(name[0])
    unnamed = all(isinstance(name, int) or name == f"column_{n}" for n, name in enumerate(names, 1))
    height = len(columns[0]) if columns else 0
    header = None if unnamed else rows[0]
    return Grid(source, header, columns, range(1, height + 1), rows[1:])


def _name(stored: str) -> Any:
    """pandas stores a name of several levels as the text of its tuple."""
    if stored.startswith("('") and stored.endswith("')") and len(stored) < 500:
        try:
            return ast.literal_eval(stored)
        except (SyntaxError, ValueError):
            return stored
    return "" if stored.startswith("__index_level_") else stored


def from_polars(source: str, frame: pl.DataFrame, lexicon: Lexicon) -> Grid:
    """The grid in a polars frame."""
    return _grid(source, list(map(_name, frame.columns)), frame.get_columns(), lexicon)


def _zone_name(zone: datetime.tzinfo) -> str | None:
    """The name of a zone from zoneinfo, from pytz or of UTC."""
    own = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return own or ("UTC" if zone == datetime.UTC else None)


def _series(column: Any) -> pl.Series:
    """A copy of a pandas column or index, made with no need of pyarrow."""
    values = column.array
    kind = values.dtype.kind
    if kind in "Mm" and hasattr(values, "as_unit"):
        zone = getattr(values, "tz", None)
        if zone is None:
            return pl.Series(values.as_unit("us").to_numpy(copy=True))
        if key := _zone_name(zone):
            instants = pl.Series(values.tz_convert(None).as_unit("us").to_numpy(copy=True))
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(key)
        # polars has no type for a fixed offset.
        offset = zone.utcoffset(None)
        if offset is not None:
            minutes = offset // datetime.timedelta(minutes=1)
            suffix = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
            local = pl.Series(values.tz_localize(None).as_unit("us").to_numpy())
            return local.cast(pl.String) + suffix
    if kind in "iub" and not column.isna().any():
        return pl.Series(values.to_numpy(dtype=bool if kind == "b" else "int64", copy=True))
    if kind in "iuf":
        numbers = values.to_numpy(dtype=float, na_value=float("nan"), copy=True)
        return pl.Series(numbers, nan_to_null=True)
    if values.dtype.name in ("str", "string"):
        return pl.Series(values.to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.String)
    cells = zip(values.to_numpy(dtype=object), column.isna().tolist(), strict=True)
    return pl.Series([None if blank else str(cell) for cell, blank in cells], dtype=pl.String)


def from_pandas(source: str, frame: Any, lexicon: Lexicon) -> Grid:
    """The grid in a pandas frame or series. An index counts unless it just numbers the rows."""
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    levels = [
        level
        for level in levels
        if (level.name is not None or level.dtype.kind not in "iu")
        and not (
            level.name in frame.columns.tolist() and level.equals(type(level)(frame[level.name]))
        )
    ]
    names = [level.name or "" for level in levels] + frame.columns.tolist()
    columns = [*levels, *(column for _, column in frame.items())]
    return _grid(source, names, list(map(_series, columns)), lexicon)


def from_columnar(source: str, content: bytes, lexicon: Lexicon) -> Grid:
    """The grid in a Parquet or Arrow file."""
    scan = pl.scan_parquet if content.startswith(PARQUET) else pl.scan_ipc
    try:
        query = scan(io.BytesIO(content))
        height = query.select(pl.len()).collect().item()
        limits.check_shape(source, height, len(query.collect_schema()))
        return from_polars(source, query.collect(), lexicon)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        why = str(error).partition("\n")[0]
        raise ForestepError(f"{source}: the file is damaged or cut short ({why}).") from None
