"""The flags that every command which reads a table shares."""

from dataclasses import dataclass
from typing import Literal

from cyclopts import Parameter

from forestep.cli.common.flags import READING, Repeated, named_values, split_settings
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
        pairs = (pair for text in self.columns for pair in split_settings(text))
        named = named_values("columns", pairs, "ROLE=NAME")
        return ReadOptions(
            columns={role.lower().replace("-", "_"): name for role, name in named.items()},
            date_format=self.date_format,
            timezone=self.timezone,
            decimal=self.decimal,
            sheet=self.sheet,
            encoding=self.encoding,
        )
