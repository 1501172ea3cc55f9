import sqlite3
from contextlib import closing
from pathlib import Path

import forestep as fs


class Sqlite(fs.Reader):
    """Reads the table `bars` of a .sqlite file."""

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".sqlite"

    def read(self, path: Path) -> object:
        import polars as pl  # Here, since an installed reader is loaded for every file.

        # forestep finds the frame's columns by their names, and cleans it like any table.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return pl.read_database("SELECT * FROM bars", database, infer_schema_length=None)
