"""Where the table lies among a file's rows: titles, the header, units, the data and footers."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from forestep.tables.layout.cells import Kind, kind_of
from forestep.tables.layout.vocabulary import Lexicon, name_key, words
from forestep.tables.values.time_formats import is_clock

Row = Sequence[str]

HEAD_ROWS = 100
TAIL_ROWS = 20
_LATE_ROWS = 6
_TOTALS = frozenset(
    map(
        name_key,
        words(
            """total, totals, grand total, subtotal, sum, average, mean, summe, gesamt, totale,
            totaal, totalt, suma, soma, somme, razem, toplam, итого, всего, 合计, 总计, 合計, 합계"""
        ),
    )
)
_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass
class Layout:
    """What the first rows of a table show."""

    start: int
    """The first row of data."""
    names: list[str] | None
    """The header, if there is one."""
    kinds: dict[int, Kind]
    """The columns that hold numbers or times."""
    width: int
    """How many cells a row of data usually fills."""
    labels: list[Row] = field(default_factory=list)
    """Other rows of the header, such as tickers or units."""
    skipped: list[int] = field(default_factory=list)
    """The rows above the data that are neither empty nor the header."""

    def is_footer(self, row: Row) -> bool:
        """Whether a row at the end is a total or a remark. A damaged row of data is neither."""
        filled = {place: cell for place, cell in enumerate(row) if cell}
        if not filled:
            return True
        kinds = {place: kind_of(cell) for place, cell in filled.items()}
        texts = [filled[place] for place in filled if kinds[place] == "text"]
        if len(texts) == 1 and "time" not in kinds.values() and name_key(texts[0]) in _TOTALS:
            # SUM is also a ticker.
            in_place = all(kinds.get(place) == kind for place, kind in self.kinds.items())
            return not (in_place and texts[0].isupper() and len(texts[0]) <= 4)
        first = min(filled)
        if kinds[first] != "text" or filled[first][0].isdigit() or self.width == 1:
            return filled[first].startswith(("#", "```")) and len(filled) == self.width == 1
        if self.kinds.get(first) == "time":
            fitting = sum(self.kinds.get(place) == kind for place, kind in kinds.items())
            return fitting == 0 or filled[first].endswith(":")
        return len(filled) == 1 and bool(re.search(r"^[#`*]|[:\uff1a]|\s.*\s", filled[first]))


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _usual(rows: Sequence[Row]) -> tuple[dict[int, Kind], int]:
    """The kind of each column of values, and the usual number of filled cells, from late rows."""
    wide = (row for row in reversed(rows) if _count(row) > 1)
    late = (
        list(itertools.islice(wide, _LATE_ROWS)) or [row for row in rows if any(row)][-_LATE_ROWS:]
    )
    kinds = [[kind_of(cell) for cell in row] for row in late]
    valued = [place for place, row in enumerate(kinds) if "number" in row or "time" in row]
    seen = Counter(cell for place in valued for cell in enumerate(kinds[place]))
    usual: dict[int, Kind] = {
        column: kind
        for (column, kind), count in seen.items()
        if kind in ("number", "time") and 2 * count >= len(valued) and count > seen[column, "text"]
    }
    counts = sorted(_count(late[place]) for place in valued or range(len(late)))
    return usual, counts[len(counts) // 2]


def _is_data(row: Row, usual: dict[int, Kind], width: int) -> bool:
    kinds = [(kind, kind_of(row[place])) for place, kind in usual.items() if place < len(row)]
    fits = sum(kind == found for kind, found in kinds)
    misfits = sum(found not in (kind, "empty") for kind, found in kinds)
    if ("time", "text") in kinds or fits <= misfits:
        return False
    return _count(row) > min(2, width / 2) or kinds[0] == ("time", "time")


def _is_label_row(row: Row, usual: dict[int, Kind]) -> bool:
    """Whether a row just under the header holds units or tickers, and is no damaged row of data."""
    timed = [row[place] for place, kind in usual.items() if kind == "time" and place < len(row)]
    if timed and not any(letter.isdigit() for cell in timed for letter in cell):
        # Tickers may be numbers, but then one stands over several columns.
        values = [cell for cell in row if kind_of(cell) == "number"]
        if not values or (
            2 * len(set(values)) < len(values) and len(set(row[1:])) <= len(values) / 2
        ):
            return True
    if any(kind_of(cell) in ("number", "time") for cell in row):
        return False
    others = [cell for place, cell in enumerate(row) if place not in usual]
    return all(kind_of(cell) == "empty" or _UNIT.fullmatch(cell) for cell in others)


def _is_live_quote(rows: Sequence[Row], usual: dict[int, Kind]) -> bool:
    """Whether the first row has a time of day where the next has a date."""
    return len(rows) == 2 and any(
        is_clock(now) and kind_of(then) == "time" and not is_clock(then)
        for place, (now, then) in enumerate(zip(*rows, strict=False))
        if usual.get(place) == "time"
    )


def _header(rows: Sequence[Row], width: int, lexicon: Lexicon) -> int | None:
    """Of the rows above the data, the one that names the most roles, or else the most columns."""
    scores = {}
    block = 0
    for place, row in enumerate(rows):
        block += not any(row) and any(map(any, rows[place:]))
        hits = lexicon.hits(row)
        kinds = Counter(map(kind_of, row))
        remark = _count(row) == 1 and row[0].startswith(("#", "```"))
        # A row of dates above numbers heads a table with a column for each period.
        named = (kinds["time"] > 3 or (kinds["text"] and not kinds["time"])) and not remark
        if named and (2 * _count(row) >= width or hits >= 3):
            full = _count(row) >= width - 1
            texts = {cell for cell in row if kind_of(cell) == "text"}
            # Units are short and stand below the header; details of the export stand above it.
            wordy = 2 * sum(len(text) > 3 and not _UNIT.fullmatch(text) for text in texts) > len(
                texts
            )
            position = place if wordy and width > 1 else -place
            scores[place] = (hits if full or hits > 1 else 0, full, block, len(texts), position)
    return max(scores, key=scores.__getitem__, default=None)


def find_layout(rows: Sequence[Row], lexicon: Lexicon) -> Layout:
    """The layout of a table, from its first rows of trimmed cells. Some cell must be filled."""
    usual, width = _usual(rows)
    data = (place for place, row in enumerate(rows) if _is_data(row, usual, width))
    first_data = next(data, len(rows))
    header = _header(rows[:first_data], width, lexicon)
    if header is None:
        dated = (
            place
            for place, row in enumerate(rows)
            if row and kind_of(row[0]) == "time" and len(row) >= width
        )
        start = min(first_data, next(dated, first_data))
        return Layout(start, None, usual, width, skipped=[p for p in range(start) if any(rows[p])])
    start = header + 1
    labels: list[Row] = []
    while start < len(rows) and (not any(rows[start]) or _is_label_row(rows[start], usual)):
        labels += [rows[start]] if any(rows[start]) else []
        start += 1
    names = list(rows[header])
    if labels and _count(labels[-1]) == 1 and labels[-1][0] and lexicon.match(labels[-1][0]):
        # pandas writes the name of the index on a row of its own.
        names[0] = labels.pop()[0]
    if header and _count(rows[header - 1]) > 1:
        labels.append(rows[header - 1])
    if {"time", "date"} & {*lexicon.roles}:  # In other tables, such a row is data.
        start += _is_live_quote(list(itertools.islice(filter(any, rows[start:]), 2)), usual)
    skipped = [place for place in range(start) if place != header and any(rows[place])]
    return Layout(start, names, usual, width, labels, skipped)
