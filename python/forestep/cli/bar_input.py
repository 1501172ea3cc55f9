"""How every trading command takes its bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from forestep.cli.console import note, progress_bar
from forestep.cli.table_input import TableFlags
from forestep.files import StrPath
from forestep.trading import Bars, read_bars, sample_bars

_MOST_NOTES = 8


def _resampled(bars: Bars, period: str) -> Bars:
    longer = bars.resample(period)
    longer.notes += (f"Merged them into bars of {period}.",)
    return longer


@Parameter(name="*", group="Reading files")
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

    def read(self, paths: Sequence[StrPath]) -> Bars | dict[str, Bars]:
        """The bars in files, folders or patterns. With no path, they are a synthetic sample."""
        found = self._from_files(paths) if paths else sample_bars()
        if self.resample is None:
            return found
        if isinstance(found, Bars):
            return _resampled(found, self.resample)
        return {symbol: _resampled(bars, self.resample) for symbol, bars in found.items()}

    def _from_files(self, paths: Sequence[StrPath]) -> Bars | dict[str, Bars]:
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


def brief_notes(universe: Mapping[str, Bars], most: int | None = _MOST_NOTES) -> list[str]:
    """The notes of many symbols in a few lines: each note once, with the symbols that have it."""
    holders: dict[str, list[str]] = {}
    for symbol, bars in universe.items():
        for line in bars.notes:
            if f" bars of {symbol} from " not in line:
                holders.setdefault(line, []).append(symbol)
    lines = [f"Read {sum(map(len, universe.values())):,} bars of {len(universe):,} symbols."]
    ranked = sorted(
        holders, key=lambda line: (not line.startswith("Left out"), -len(holders[line]))
    )
    for line in ranked[:most]:
        symbols = holders[line]
        who = ", ".join(symbols) if len(symbols) <= 3 else f"{len(symbols):,} symbols"
        general = len(symbols) == len(universe) or line.startswith(("Left out", "The reader"))
        lines.append(line if general else f"{who}: {line}")
    if most and (rest := ranked[most:]):
        lines.append(f"{len(rest):,} more note(s): `forestep inspect` shows them all.")
    return lines


def load_bars(paths: Sequence[StrPath], flags: BarFlags) -> Bars | dict[str, Bars]:
    """Read the bars and say how, on standard error."""
    found = flags.read(paths)
    note(*(found.notes if isinstance(found, Bars) else brief_notes(found)))
    return found
