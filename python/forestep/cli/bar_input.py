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


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class BarFlags(TableFlags):
    adjust: Annotated[bool, Parameter(negative="--no-adjust")] = True
    """Scale prices by the adjusted close, where the file has one."""
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    """What to do with different bars that have one stamp."""
    reader: str | None = None
    """Read with this plugin: its name, or file.py:Class."""

    def read(self, paths: Sequence[StrPath]) -> Bars | dict[str, Bars]:
        """The bars in files, folders or patterns."""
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


def brief_notes(universe: Mapping[str, Bars]) -> list[str]:
    """The notes of many symbols in a few lines: each note once, with the symbols that have it."""
    holders: dict[str, list[str]] = {}
    for symbol, bars in universe.items():
        for line in bars.notes:
            if not line.startswith(f"Read {len(bars):,} bars"):
                holders.setdefault(line, []).append(symbol)
    lines = [f"Read {sum(map(len, universe.values())):,} bars of {len(universe):,} symbols."]
    ranked = sorted(
        holders, key=lambda line: (not line.startswith("Left out"), -len(holders[line]))
    )
    for line in ranked[:_MOST_NOTES]:
        symbols = holders[line]
        who = ", ".join(symbols) if len(symbols) <= 3 else f"{len(symbols):,} symbols"
        general = len(symbols) == len(universe) or line.startswith(("Left out", "The reader"))
        lines.append(line if general else f"{who}: {line}")
    if rest := ranked[_MOST_NOTES:]:
        lines.append(f"{len(rest):,} more note(s): `forestep inspect` shows them all.")
    return lines


def load_bars(paths: Sequence[StrPath], flags: BarFlags) -> Bars | dict[str, Bars]:
    """Read the bars and say how, on standard error. With no path, they are a synthetic sample."""
    found = flags.read(paths) if paths else sample_bars()
    note(*(found.notes if isinstance(found, Bars) else brief_notes(found)))
    return found
