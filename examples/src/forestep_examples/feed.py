import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

import forestep as fs


class Database(fs.Feed):
    """Follows the table `bars` of an SQLite file, to which another program adds closed bars."""

    path: Path = Path("bars.sqlite")

    def read(
        self, symbol: str, start: np.datetime64 | None, end: np.datetime64 | None
    ) -> Iterator[pl.DataFrame]:
        # Bars outside the range do no harm, so whole days will do.
        day = "" if start is None else str(start.astype("datetime64[D]") - 1)
        query = "SELECT time, open, high, low, close FROM bars WHERE symbol = ? AND time >= ?"
        try:
            address = f"{self.path.resolve().as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, uri=True)) as database:
                rows = database.execute(query, (symbol, day)).fetchall()
        except sqlite3.OperationalError as error:
            raise fs.FeedUnavailable(f"{self.path}: {error}.") from error
        columns = {"time": pl.String} | dict.fromkeys(("open", "high", "low", "close"), pl.Float64)
        yield pl.DataFrame(rows, schema=columns, orient="row")
