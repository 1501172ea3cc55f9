"""The flags that every command which reads a table shares."""

import re
from dataclasses import dataclass
from typing import Literal

from cyclopts import Parameter

from forestep.cli.common.flags import READING, Repeated
from forestep.errors import ForestepError
from forestep.tables import ReadOptions


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class TableFlags:
    columns: Repeated = ()
    """Which column is which, as ROLE=NAME or ROLE=NUMBER, separated by commas."""
    date_format: str | None = None
    """dmy, mdy, ymd, or a pattern such as %d/%m/%Y."""
    timezone: str | None = None
    """The zone of the file's clock, such as America/New_York or +02:00."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The text encoding, such as cp1250."""

    def options(self) -> ReadOptions:
        """The flags as the library takes them."""
        columns = {}
        for text in self.columns:
            # A name may hold commas: only one before ROLE= begins a new pair.
            for pair in re.split(r",(?=\s*[\w-]+\s*=)", text):
                role, _, name = pair.partition("=")
                if not name.strip():
                    raise ForestepError(f"Write --columns as ROLE=NAME, not {pair!r}.")
                columns[role.strip().lower().replace("-", "_")] = name.strip()
        return ReadOptions(
            columns=columns,
            date_format=self.date_format,
            timezone=self.timezone,
            decimal=self.decimal,
            sheet=self.sheet,
            encoding=self.encoding,
        )
