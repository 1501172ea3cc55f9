"""How every trading command takes its bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from forestep.cli.common.console import note, progress_bar
from forestep.cli.common.flags import READING
from forestep.cli.common.table_flags import TableFlags
from forestep.report.trading.bar_notes import brief_notes
from forestep.trading import Bars, read_bars, sample_bars
from forestep.trading.data.readers import source_files


def _resampled(bars: Bars, period: str) -> Bars:
    longer = bars.resample(period)
    longer.notes += (f"Merged them into bars of {period}.",)
    return longer


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class BarFlags(TableFlags):
    adjust: Annotated[bool, Parameter(negative="--no-adjust")] = True
    """Scale prices by the adjusted close, where the file has one."""
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    """What to do with different bars that have one stamp."""
    reader: str | None = None
    """Read with this plugin: its name, or file.py:Class."""
    resample: str | None = None
    """Merge the bars into longer ones: 15m, 4h, 1d, 1w, 1mo, 1q or 1y."""

    def read(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        """The bars in files, folders or patterns. With no path, they are a synthetic sample."""
        found = self._from_files(paths) if paths else sample_bars()
        if self.resample is None:
            return found
        if isinstance(found, Bars):
            return _resampled(found, self.resample)
        return {symbol: _resampled(bars, self.resample) for symbol, bars in found.items()}

    def _from_files(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        with progress_bar("Reading") as update:
            found: Bars | dict[str, Bars] = read_bars(
                list(paths),
                self.adjust,
                duplicates=self.duplicates,
                reader=self.reader,
                progress=update,
                **vars(self.options()),
            )
        return found

    def load(self, paths: Sequence[Path]) -> Bars | dict[str, Bars]:
        """Read the bars and say how."""
        found = self.read(paths)
        note(*(found.notes if isinstance(found, Bars) else brief_notes(found)))
        return found

    def inputs(self, paths: Sequence[Path]) -> list[str | Path | None]:
        """What reading these paths opens, and so no output may replace."""
        return [*source_files(list(paths), self.reader), self.reader]
