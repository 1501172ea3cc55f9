"""Sources whose columns already have types: polars and pandas frames, Parquet and Arrow files."""

import ast
import base64
import datetime
import io
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.tables import limits
from forestep.tables.containers.compression import Content, MappedFile
from forestep.tables.grid import Grid
from forestep.tables.layout.vocabulary import Lexicon
from forestep.tables.values.time_formats import offset_minutes

FRAME = "the frame"
PARQUET, ARROW = b"PAR1", b"ARROW1"
FRAME_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)
_WORTH_BORROWING = 20_000
# In an Arrow schema, a text is its length and its letters.
_ODD_OFFSET = re.compile(rb"(?<=\x06\0\0\0)[-+]\d\d:(?!00)[0-5]\d(?=\0)")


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


class _Borrowed:
    """Lends numpy the memory of a pandas column. While this holds the column, pandas copies it
    before any write."""

    def __init__(self, column: Any) -> None:
        self._column, self._array = column, column.to_numpy()
        self.__array_interface__ = self._array.__array_interface__


def unchanging(column: Any) -> NDArray[np.float64]:
    """A pandas column of numbers as floats that later writes to its frame do not reach."""
    copies_on_write = int(sys.modules["pandas"].__version__.partition(".")[0]) >= 3
    if copies_on_write and len(column) > _WORTH_BORROWING and column.dtype == np.float64:
        array = np.asarray(_Borrowed(column))
        if array.flags.c_contiguous and not array.flags.writeable:
            return array
    numbers: NDArray[np.float64] = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    return numbers


def _series(column: Any) -> pl.Series:
    """A pandas column or index, converted with no need of pyarrow."""
    values = column.array
    kind = values.dtype.kind
    if kind in "Mm" and hasattr(values, "as_unit"):
        zone = getattr(values, "tz", None)
        if zone is None:
            return pl.Series(values.as_unit("us").to_numpy(copy=True))
        if key := _zone_name(zone):
            instants = pl.Series(values.tz_convert(None).as_unit("us").to_numpy(copy=True))
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(key)
        offset = zone.utcoffset(None)
        if offset is not None:
            minutes = offset // datetime.timedelta(minutes=1)
            suffix = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
            return _with_offset(pl.Series(values.tz_convert(None).as_unit("us").to_numpy()), suffix)
    if kind in "iub" and not column.isna().any():
        return pl.Series(values.to_numpy(dtype=bool if kind == "b" else "int64", copy=True))
    if kind in "iuf":
        return pl.Series(unchanging(column), nan_to_null=True)
    if (
        len(values) > 1000
        and kind == "O"
        and len(set(map(str, values[:: len(values) // 1000].tolist()))) < 990
    ):
        # Symbols repeat, and converting each text once is much faster.
        codes, distinct = values.factorize()
        labels = pl.Series(list(map(str, distinct)), dtype=pl.String)
        labels = labels.cast(pl.Enum(labels.unique(maintain_order=True)))
        return labels.gather(pl.Series(codes).replace(-1, None) if codes.min() < 0 else codes)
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


def _opened(content: Content) -> Path | io.BytesIO:
    return Path(content.path).absolute() if isinstance(content, MappedFile) else io.BytesIO(content)


def _in_utc(content: Content, parquet: bool) -> tuple[Content, str | None]:
    """polars cannot open a file whose times have an offset such as +05:30, so it is shown UTC."""
    footer = len(content) - (8 if parquet else 10)
    start = max(0, footer - int.from_bytes(content[footer : footer + 4], "little"))
    stored = schema = content[start:footer]
    if parquet:
        stored = pl.read_parquet_metadata(_opened(content)).get("ARROW:schema", "").encode()
        schema = base64.b64decode(stored)
    if not (found := _ODD_OFFSET.search(schema)):
        return content, None
    schema = _ODD_OFFSET.sub(b"+00:00", schema)
    schema = base64.b64encode(schema) if parquet else schema
    return content[:start] + content[start:].replace(stored, schema), found[0].decode()


def _with_offset(cells: pl.Series, offset: str) -> pl.Series:
    """UTC times as text on a clock with this offset, for which polars has no type."""
    shift = datetime.timedelta(minutes=offset_minutes(offset) or 0)
    local = cells.dt.replace_time_zone(None).dt.cast_time_unit("us") + shift
    return (local.cast(pl.String) + offset).alias(cells.name)


def _check_years(source: str, cells: pl.Series) -> None:
    """Such times are of another unit than their type says, or damaged, and Python has none like them."""
    unit = "D" if cells.dtype == pl.Date else getattr(cells.dtype, "time_unit", "ns")
    if unit == "ns" or cells.dtype == pl.Duration:
        return
    low, high = np.array(["0001-01-02", "10000-01-01"], f"M8[{unit}]").view(np.int64).tolist()
    if len(wrong := (~cells.to_physical().is_between(low, high - 1)).arg_true()):
        raise ForestepError(
            f"{source}, row {wrong[0] + 1}: {cells.name!r} lies outside the years 1 to 9999."
        )


def from_columnar(source: str, content: Content, lexicon: Lexicon) -> Grid:
    """The grid in a Parquet or Arrow file."""
    parquet = content[:4] == PARQUET
    scan = pl.scan_parquet if parquet else pl.scan_ipc
    try:
        content, offset = _in_utc(content, parquet)
        query = scan(_opened(content), glob=False, hive_partitioning=False)
        height = query.select(pl.len()).collect().item()
        limits.check_shape(source, height, len(query.collect_schema()))
        frame = query.collect()
        for cells in frame:
            _check_years(source, cells)
        if offset:
            zoned = (cells for cells in frame if getattr(cells.dtype, "time_zone", None))
            frame = frame.with_columns(_with_offset(cells, offset) for cells in zoned)
        return from_polars(source, frame, lexicon)
    except FRAME_DAMAGE as error:
        why = str(error).partition("\n")[0]
        raise ForestepError(f"{source}: the file is damaged or cut short ({why}).") from None
