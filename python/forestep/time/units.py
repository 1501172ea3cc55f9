"""Units of time, and lengths and periods as users write them. Lengths count microseconds."""

import re
from typing import NamedTuple

SECOND = 1_000_000
MINUTE, HOUR, DAY, WEEK = 60 * SECOND, 3_600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
YEAR = 31_556_952 * SECOND


class Unit(NamedTuple):
    """`symbol` is how polars writes the unit. Months and longer have their average length."""

    symbol: str
    name: str
    length: int
    other_words: str = ""


UNITS = (
    Unit("y", "year", YEAR),
    Unit("q", "quarter", YEAR // 4),
    Unit("mo", "month", YEAR // 12),
    Unit("w", "week", WEEK, "wk weekly"),
    Unit("d", "day", DAY, "daily tage jours días 天"),
    Unit("h", "hour", HOUR, "hr hrs stunden std heures horas 小时"),
    Unit("m", "minute", MINUTE, "min mins minuten minutos 分钟"),
    Unit("s", "second", SECOND, "sec secs sekunden 秒"),
    Unit("ms", "millisecond", 1_000),
    Unit("us", "microsecond", 1),
)
FIXED_UNITS = UNITS[3:]
UNIT_WORDS = {
    word: unit
    for unit in UNITS
    for word in (unit.symbol, unit.name, f"{unit.name}s", *unit.other_words.split())
}
_LONGEST_TEXT = 100
_CLOCK_TIME = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*([ap]m)?")
_AMOUNT = re.compile(r"(\d+(?:\.\d+|,\d\d?)?)?\s*([^\W\d]+)\s*")


class Period(NamedTuple):
    """So many of a unit, which is one of s, m, h, d, w, mo, q and y."""

    size: int
    unit: str

    @property
    def length(self) -> int:
        """In microseconds; the average for months and longer."""
        return self.size * UNIT_WORDS[self.unit].length


def parse_period(text: object) -> Period | None:
    """The period that "15m" or "6 months" names, if it names one."""
    found = re.fullmatch(r"(\d{1,5})? ?([a-zA-Z]+)", str(text).strip())
    # A capital M is a month to some and a minute to others.
    unit = UNIT_WORDS.get(found[2].lower()) if found and found[2] != "M" else None
    return (
        Period(int(found[1] or 1), unit.symbol)
        if found and unit and unit.length >= SECOND
        else None
    )


def parse_length(text: str) -> float | None:
    """The microseconds in "1:30", "2:15 pm", "90 min", "1h 30m" or "week", if it is a length."""
    text = text.strip().lower()
    if len(text) > _LONGEST_TEXT:
        return None
    if clock := _CLOCK_TIME.fullmatch(text):
        hours = int(clock[1]) if not clock[4] else int(clock[1]) % 12 + 12 * (clock[4] == "pm")
        length = hours * HOUR + int(clock[2]) * MINUTE + float(clock[3] or 0) * SECOND
        return length if int(clock[1]) <= 12 or int(clock[1]) == hours else None
    parts = _AMOUNT.findall(text)
    if not parts or _AMOUNT.sub("", text):
        return None
    if any(UNIT_WORDS.get(word) not in FIXED_UNITS for _, word in parts):
        return None
    return sum(float((n or "1").replace(",", ".")) * UNIT_WORDS[word].length for n, word in parts)


def length_text(length: int) -> str:
    """Microseconds in the largest unit that divides them, as in "90 minutes"."""
    unit = next(unit for unit in FIXED_UNITS if length % unit.length == 0)
    count = length // unit.length
    return f"{count} {unit.name}{'s' * (count != 1)}"
