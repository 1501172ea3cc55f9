"""How bars were read, in a few lines, for the terminal and the reports."""

from collections.abc import Mapping

from forestep.trading import Bars
from forestep.trading.data.sample import SYNTHETIC_NOTE


def synthetic_notes(universe: Mapping[str, Bars]) -> list[str]:
    """The warning that bars are synthetic, if any are."""
    return [SYNTHETIC_NOTE] * any(SYNTHETIC_NOTE in bars.notes for bars in universe.values())


def reading_notes(universe: Mapping[str, Bars]) -> list[str]:
    """A report's notes on the data, without that warning, which stands at its top."""
    notes = brief_notes(universe, most=30)
    return [note for note in notes if not note.endswith(SYNTHETIC_NOTE)]


def brief_notes(universe: Mapping[str, Bars], most: int | None = 8) -> list[str]:
    """The notes of many symbols in a few lines: each note once, with the symbols that have it."""
    if len(universe) == 1:
        return [line for bars in universe.values() for line in bars.notes]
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
