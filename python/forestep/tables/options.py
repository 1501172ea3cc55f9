"""What a user can say where a file does not speak for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from forestep.errors import ForestepError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each option settles one ambiguity. Ordinary files need none."""

    columns: Mapping[str, str | int] = field(default_factory=dict)
    """Role -> the column's name, or its number counted from 1, or "none" to leave it out."""
    date_format: str | None = None
    """The order "dmy", "mdy" or "ymd", or a strftime pattern such as "%d/%m/%Y %H:%M"."""
    timezone: str | None = None
    """The zone of the file's clock: a name such as "America/New_York", or an offset."""
    decimal: str | None = None
    """The decimal mark: "." or ","."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The text encoding, such as "cp1250"."""
    whole_lines: bool = False
    """Whether to leave out a last line that has no line end, as in a file that is being written."""

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise ForestepError('columns must map roles to columns, as in {"close": "Last"}.')
        for text in (self.date_format, self.timezone, self.encoding):
            if text is not None and not (isinstance(text, str) and text.isprintable()):
                raise ForestepError(f"{text!r} is no date format, time zone or encoding.")
        if self.decimal not in (None, ".", ","):
            raise ForestepError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.date_format not in (None, "dmy", "mdy", "ymd") and "%" not in str(self.date_format):
            raise ForestepError(
                "The date format must be dmy, mdy, ymd or a pattern such as %d/%m/%Y, "
                f"not {self.date_format!r}."
            )
