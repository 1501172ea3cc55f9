"""How every trading command takes its bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from forestep.cli.common.console import note, progress_bar
from forestep.cli.common.flags import READING, Repeated, named_values, split_settings
from forestep.cli.common.table_flags import TableFlags
from forestep.errors import ForestepError, unknown
from forestep.report.trading.bar_notes import brief_notes
from forestep.trading import Bars, read_bars, sample_bars
from forestep.trading.data.joins import attach
from forestep.trading.data.joins.data import Data
from forestep.trading.data.readers import source_files
from forestep.trading.data.readers.sources import reshaped

_DATA_SETTINGS = (
    "lag",
    "known_at",
    "column",
    "max_age",
    "timezone",
    "date_format",
    "decimal",
    "sheet",
    "encoding",
)
_DATA_ROLES = ("time", "symbol")


def _data(text: str) -> tuple[str, Data]:
    """The name and the source in "eps=eps.csv,lag=45d"."""
    (name, path), *pairs = named_values("data", split_settings(text), "NAME=FILE,lag=45d").items()
    given = {key.lower().replace("-", "_"): value for key, value in pairs}
    for key in given.keys() - {*_DATA_SETTINGS, *_DATA_ROLES}:
        raise ForestepError(unknown("setting of --data", key, [*_DATA_SETTINGS, *_DATA_ROLES]))
    columns: dict[str, str | int] = {role: given.pop(role) for role in _DATA_ROLES if role in given}
    return name, Data(Path(path), columns=columns, **given)


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class BarFlags(TableFlags):
    adjust: Annotated[bool, Parameter(negative="--no-adjust")] = True
    """Scale prices by the adjusted close, where the file has one."""
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    """What to do with different bars that have one stamp."""
    reader: str | None = None
    """Read with this plugin: its name, or file.py:Class."""
    session: str | None = None
    """The market's hours, such as 09:30-16:00, or an exchange's name, such as XNYS."""
    stamp: Literal["start", "end"] | None = None
    """Which end of a bar its stamp is: by default the start, unless the column's name says the end."""
    resample: str | None = None
    """Merge the bars or ticks into longer bars: 1m, 4h, 1d, 1w, 1mo, 1q or 1y."""
    data: Annotated[Repeated, Parameter(metavar="NAME=FILE")] = ()
    """Outside data or bars that are read and not traded, as in eps=eps.csv,lag=45d. Repeat it for more."""
    members: Path | None = None
    """A table of which symbols may be held on which dates."""

    def read(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        """The bars in files, folders or patterns. With no path, they are a synthetic sample."""
        found = (
            self._from_files(paths)
            if paths
            else reshaped(sample_bars(), self.session, self.resample)
        )
        return attach(found, self.sources(), self.members)

    def sources(self) -> dict[str, Data]:
        """The outside data, by name."""
        found = dict(map(_data, self.data))
        if len(found) < len(self.data):
            raise ForestepError("Each --data needs a name of its own.")
        return found

    def keywords(self) -> dict[str, Any]:
        """The flags as `read_bars` takes them."""
        own = ("adjust", "session", "resample", "stamp", "duplicates", "reader")
        return {name: getattr(self, name) for name in own} | vars(self.options())

    def _from_files(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        with progress_bar("Reading") as update:
            found: Bars | dict[str, Bars] = read_bars(
                list(paths), progress=update, **self.keywords()
            )
        return found

    def load(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        """Read the bars and say how."""
        found = self.read(paths)
        note(*(found.notes if isinstance(found, Bars) else brief_notes(found)))
        return found

    def inputs(self, paths: Sequence[Path]) -> list[str | Path | None]:
        """What reading these paths opens, and so no output may replace."""
        outside = source_files([data.source for data in self.sources().values()])
        return [*source_files(list(paths), self.reader), *outside, self.members, self.reader]
