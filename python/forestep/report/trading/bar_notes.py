"""How bars were read, in a few lines, for the terminal and the reports."""

from collections.abc import Mapping

from forestep.notes import Kind, Note, as_note
from forestep.trading import Bars


def synthetic_notes(universe: Mapping[str, Bars]) -> list[str]:
    """The warning that bars are synthetic, if any are."""
    notes = {note: None for bars in universe.values() for note in map(as_note, bars.notes)}
    return [note for note in notes if note.kind is Kind.SYNTHETIC]


def reading_notes(universe: Mapping[str, Bars]) -> list[str]:
    """A report's notes on the data, without that warning, which stands at its top."""
    return [note for note in brief_notes(universe, most=30) if note.kind is not Kind.SYNTHETIC]


def brief_notes(universe: Mapping[str, Bars], most: int | None = 8) -> list[Note]:
    """The notes of many symbols in a few lines: each note once, with the symbols that have it."""
    if len(universe) == 1:
        return [as_note(text) for bars in universe.values() for text in bars.notes]
    holders: dict[Note, list[str]] = {}
    for symbol, bars in universe.items():
        for note in map(as_note, bars.notes):
            if note.kind is not Kind.SOURCE:
                holders.setdefault(note, []).append(symbol)
    total = sum(map(len, universe.values()))
    notes = [Note(f"Read {total:,} bars of {len(universe):,} symbols.", Kind.SOURCE)]
    ranked = sorted(holders, key=lambda note: (note.kind is not Kind.LEFT_OUT, -len(holders[note])))
    for note in ranked[:most]:
        symbols = holders[note]
        who = ", ".join(symbols) if len(symbols) <= 3 else f"{len(symbols):,} symbols"
        speaks_for_itself = len(symbols) == len(universe) or note.subject is not None
        notes.append(note if speaks_for_itself else Note(f"{who}: {note}", note.kind, who))
    if most and (rest := ranked[most:]):
        notes.append(Note(f"{len(rest):,} more note(s): `forestep inspect` shows them all."))
    return notes
