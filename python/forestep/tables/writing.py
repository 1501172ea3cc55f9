"""Frames to files, with text that no spreadsheet will run as a formula."""

import re
from pathlib import Path

import polars as pl

from forestep.errors import ForestepError
from forestep.files import StrPath, atomic_write

# Text that already begins with quotes gets one more, so that taking one off is always right.
_FORMULA = r"('*\s*[-=+@])"
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", "": ","}


def unescape(cell: pl.Expr) -> pl.Expr:
    """Text as it was before `write_table` guarded it."""
    return cell.str.replace(f"^'{_FORMULA}", "${1}")


def unescape_name(name: str) -> str:
    """A column's name as it was before `write_table` guarded it."""
    return name[1:] if name.startswith("'") and re.match(_FORMULA, name[1:]) else name


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for place, (name, kind) in enumerate(frame.schema.items()):
        cell = pl.nth(place)
        if kind in (pl.String, pl.Categorical, pl.Enum):
            cell = cell.cast(pl.String).str.replace(f"^{_FORMULA}", "'${1}")
        elif kind.is_float():
            cell = cell.fill_nan(None)
        elif kind == pl.Duration:
            cell = cell.dt.to_string("iso")
        elif isinstance(kind, pl.Datetime):
            cell = cell.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
        columns.append(cell.alias(re.sub(f"^{_FORMULA}", r"'\1", name)))
    return frame.select(columns)


def check_table_path(path: StrPath) -> None:
    """Refuse, before any work is done, a path whose suffix `write_table` does not know."""
    if Path(path).suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise ForestepError(f"Cannot write {path}: a table is saved as .csv, .tsv or .parquet.")


def write_table(frame: pl.DataFrame, path: StrPath) -> None:
    """Write CSV, TSV or Parquet, by the path's suffix. The file is whole or untouched.

    In text files an apostrophe guards text that begins with =, +, - or @; `read_table` removes it.
    """
    check_table_path(path)
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as draft, draft.open("wb") as file:
        try:
            if suffix == ".parquet":
                frame.write_parquet(file)
            else:
                _for_spreadsheets(frame).write_csv(file, separator=_SEPARATORS[suffix])
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error).partition("\n")[0]) from error
