"""Column names: comparing them as people would, and finding the role of each."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

Vocabulary = Mapping[str, Sequence[str]]
"""Role -> its other names, best first. A name that ends in `*` matches as a prefix."""

_ENUMERATOR = re.compile(r"^\s*\d\d?[a-z]?\.\s+")
_UNIT = re.compile(r"[(\[（].*?[)\]）]")
_WITHOUT_UNIT, _BY_PREFIX = 1_000, 2_000


def words(text: str) -> tuple[str, ...]:
    """The names in a comma-separated list."""
    return tuple(word.strip() for word in text.split(","))


TIME_WORDS: Vocabulary = {
    "time": words(
        """open time, time open, start time, start at, time period start, window start, bar time,
        candle begin time, datetime, timestamp, time utc, utc time, gmt time, local time, time gmt,
        utc, datetime utc, timestamp utc, date utc, unix, unix time, unix timestamp, epoch,
        timestamp ms, transact time, ts event, ts, dt, ds, t,
        zeit, uhrzeit, zeitstempel, heure, horodatage, hora, fecha hora, data hora, ora, tijd, tid,
        czas, godzina, čas, aika, saat, время, 时间, 時間, 日期时间, 交易时间, trade time, 時刻, 日時,
        시간, 일시"""
    ),
    "date": words(
        """dates, trade date, trade dt, trad dt, observation date, trading date, trading day, price date, business date, dtyyyymmdd, yyyymmdd,
        datum, data, fecha, dato, dia, tag, jour, séance, päivä, päivämäärä, tarih, tanggal, ngày,
        дата, ημερομηνία, تاريخ, תאריך, วันที่, 日期, 交易日期, 交易日, 日付, 日付け, 年月日, 날짜, 일자"""
    ),
}


@functools.lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """A name without its case, accents, spaces, punctuation and list number."""
    plain = unicodedata.normalize("NFKD", _ENUMERATOR.sub("", name)).casefold()
    return "".join(letter for letter in plain if letter.isalnum() or letter == "%")


class Lexicon:
    """A vocabulary, indexed for look-up."""

    def __init__(self, entries: Sequence[tuple[str, Sequence[str]]]) -> None:
        self.roles = [role for role, _ in entries]
        self._exact: dict[str, tuple[int, str]] = {}
        self._prefixes: list[tuple[str, tuple[int, str]]] = []
        for role, names in entries:
            for rank, name in enumerate(names if role in names else (role, *names)):
                self._exact.setdefault(name_key(name), (rank, role))
                if name.endswith("*"):
                    self._prefixes.append((name_key(name), (_BY_PREFIX + rank, role)))

    def match(self, name: str) -> tuple[int, str] | None:
        """How well a column's name fits (0 is best), and the role that it fits."""
        key = name_key(name)
        if key in self._exact:
            return self._exact[key]
        if found := self._exact.get(name_key(_UNIT.sub("", name))):
            return found[0] + _WITHOUT_UNIT, found[1]
        return next((found for start, found in self._prefixes if key.startswith(start)), None)

    def hits(self, row: Sequence[str]) -> int:
        """How many different roles a row names."""
        return len({found[1] for cell in row if cell and (found := self.match(cell))})

    def assign(self, names: Sequence[str]) -> dict[str, list[int]]:
        """The columns that fit each role, best first."""
        fits = [(found, place) for place, name in enumerate(names) if (found := self.match(name))]
        columns: dict[str, list[int]] = {}
        for (_, role), place in sorted(fits):
            columns.setdefault(role, []).append(place)
        return columns


_indexed = functools.lru_cache(maxsize=32)(Lexicon)


def lexicon(vocabulary: Vocabulary) -> Lexicon:
    """The index of a vocabulary, built once."""
    return _indexed(tuple((role, tuple(names)) for role, names in vocabulary.items()))


def role_of(name: str, vocabulary: Vocabulary) -> str | None:
    """The role that a column of this name would fit."""
    found = lexicon(vocabulary).match(name)
    return found[1] if found else None
