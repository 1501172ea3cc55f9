"""How one date or time is spelt: the strftime patterns that could have written it."""

import functools
import re
from typing import NamedTuple

# English, German, French, Spanish, Portuguese, Italian and Dutch. A name may be cut to 3 letters.
_MONTHS = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre",
)
_DIRECTIVES = {"y": "%Y", "m": "%m", "d": "%d"}
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "CET": 1}
_ZONES |= {"CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9}

_WEEKDAY = r"(?:(?P<weekday>(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*),? )?"
_WORD = r"[^\W\d_]{3,10}"
_FIELD = rf"\d{{4}}|\d\d?|{_WORD}"
_GAP = r"[-/年월년月] ?|\.? de |[.,]{1,2} ?| "
_DATE = (
    rf"(?P<compact>\d{{8}})"
    rf"|(?P<a>{_FIELD})(?P<ab>{_GAP})(?P<b>{_FIELD})(?:(?P<bc>{_GAP})(?P<c>{_FIELD}))?[日일月.]?"
)
_CLOCK = (
    r"(?P<H>\d\d?)(?:(?P<tick>[:.-]?)(?P<M>\d\d)(?:(?P=tick)(?P<S>\d\d)(?P<f>[.,]\d+|(?<=\d{6})\d{3})?)?)?"
    r"(?:[ -]?(?P<p>[AaPp][Mm]))?"
)
_OFFSET = re.compile(r" ?(?:UTC|GMT)?([-+])(\d\d?)(?::?(\d\d))?(?: UTC| \(.*\))?")
_ZONE_NAME = re.compile(r" (?:US|Africa|America|Asia|Australia|Europe|Pacific)/[\w/]+")
_STAMP = re.compile(
    rf"{_WEEKDAY}(?:{_DATE})(?:(?:[T_]|,? +| - ){_CLOCK}(?P<zone> ?[A-Z]{{1,4}}| ?[A-Z]*[-+].+| \w+/.+)?)?"
)
# A workbook gives a time of day as a date-time on its day zero.
SPREADSHEET_DAY = "(?:1899-12-3[01] )?"
_CLOCK_ALONE = re.compile(rf"{SPREADSHEET_DAY}\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?")
_QUARTER = re.compile(r"\d{4}[- ]?Q[1-4]|Q[1-4][- ]\d{4}")
_DIGITS_AS_ONE = str.maketrans("0123456789", "1" * 10)


class Spelling(NamedTuple):
    """One way to read a stamp, once `edits` are made and its zone is cut off."""

    patterns: dict[str, str]
    """A strftime pattern for each order of day, month and year that the stamp allows."""
    zone: str = ""
    """The stamp's ending, if that is an offset or the name of a zone."""
    edits: tuple[tuple[str, str], ...] = ()
    """Regular expressions and their replacements."""


@functools.cache
def month_numbers() -> dict[str, int]:
    """The month that each name or abbreviation means."""
    months = {
        name[:length]: number
        for number, names in enumerate(_MONTHS, 1)
        for name in names.split()
        for length in range(3, len(name) + 1)
    }
    del months["jui"]  # juin or juillet
    return months


def offset_minutes(zone: str) -> int | None:
    """The minutes east of UTC that "Z", "+05:30" or "GMT-0400" stands for."""
    if zone.strip() in _ZONES:
        return _ZONES[zone.strip()] * 60
    found = _OFFSET.fullmatch(zone)
    if not found or int(found[2]) > 14 or int(found[3] or 0) > 59:
        return None
    return (int(found[2]) * 60 + int(found[3] or 0)) * (-1 if found[1] == "-" else 1)


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return bool(_CLOCK_ALONE.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Whether a cell has the shape of a date, a date-time or a time of day."""
    return _has_time_shape(cell.translate(_DIGITS_AS_ONE))


@functools.lru_cache(maxsize=1024)
def _has_time_shape(shape: str) -> bool:
    return is_clock(shape) or (not shape.isdigit() and spelling_of(shape) is not None)


def _orders(fields: list[str], gap: str) -> list[str]:
    """The orders of year, month and day that two or three fields of a date allow."""
    shape = "".join(
        "Y" if len(f) == 4 and f.isdigit() else "n" if f.isdigit() else "M" for f in fields
    )
    if len(fields) == 2:
        monthly = {"Yn": ["ym"], "YM": ["ym"], "nY": ["my"], "MY": ["my"]}
        return monthly.get(shape, []) if "M" in shape or gap in ("-", "/", "年") else []
    if shape in ("nnY", "nnn"):
        orders = ["dmy"] if gap.startswith(".") else ["dmy", "mdy"]
        return orders if shape == "nnY" else [*orders, "ymd"] if len(fields[2]) == 2 else []
    known = {"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy"}
    return [known[shape]] if shape in known else []


def _substituted(stamp: re.Match[str], parts: dict[str, str]) -> str:
    """The stamp's text with a directive in place of each of its parts."""
    pieces, at = [], 0
    for name in sorted((name for name in parts if stamp[name]), key=stamp.start):
        pieces += [stamp.string[at : stamp.start(name)], parts[name]]
        at = stamp.end(name)
    return "".join(pieces) + stamp.string[at:]


def spelling_of(cell: str, order: str | None = None) -> Spelling | None:
    """How a stamp is spelt, or None if it is none. `order` is the user's word on day and month."""
    if _QUARTER.fullmatch(cell):
        months = [(rf"Q{quarter + 1}", f"{3 * quarter + 1:02}") for quarter in range(4)]
        swap = (r"^(Q\d)[- ](\d{4})$", "${2}${1}"), ("[- ]?Q", "-Q")
        return Spelling({"ym": "%Y-%m"}, edits=(*swap, *months))
    stamp = _STAMP.fullmatch(cell)
    zone = (stamp and stamp["zone"]) or ""
    if not stamp or (zone and offset_minutes(zone) is None and not _ZONE_NAME.fullmatch(zone)):
        return None
    fields = [name for name in "abc" if stamp[name]]
    orders = _orders([stamp[name] for name in fields], stamp["ab"]) if fields else ["ymd"]
    words = [stamp[name].lower() for name in fields if not stamp[name].isdigit()]
    if not orders or any(word not in month_numbers() for word in words):
        return None
    if order and fields[2:] and len(stamp["a"]) <= 2 and stamp["a"].isdigit():
        possible = ("dmy", "ymd") if words else ("dmy", "mdy", "ymd")
        fits = order in possible and (order != "ymd" or len(stamp["c"]) <= 2)
        orders = [order] if fits else orders
    edits = [(rf"(?i)\b{word}\b", f"{month_numbers()[word]:02}") for word in words]
    parts = {"weekday": "%A", "compact": "%Y%m%d", "M": "%M", "S": "%S", "f": "%.f", "p": "%p"}
    parts |= {"H": "%I" if stamp["p"] else "%H", "zone": ""}
    if (stamp["f"] or "").isdigit():
        parts["f"] = "%3f"
    if (stamp["f"] or "").startswith(","):
        edits.append((r"(:\d\d),", "${1}."))
    if stamp["H"] and not stamp["M"]:
        # Parsers want the minutes too.
        edits.append((r"(\d)([ -]?[AaPp][Mm])?$", "${1}:00${2}"))
        parts["H"] += ":%M"
    patterns = {}
    for choice in orders:
        for name, letter in zip(fields, choice, strict=False):
            parts[name] = "%y" if letter == "y" and len(stamp[name]) < 4 else _DIRECTIVES[letter]
        patterns[choice] = _substituted(stamp, parts)
    return Spelling(patterns, zone, tuple(edits))


def sure_pattern(cell: str, order: str | None) -> str | None:
    """The strftime pattern of a full date, if it alone fits and nothing else need be done."""
    spelling = None if cell.isdigit() or is_clock(cell) else spelling_of(cell, order)
    if spelling is None or spelling.zone or spelling.edits:
        return None
    pattern, *others = spelling.patterns.values()
    if pattern.endswith("%.f") and (digits := len(cell.rpartition(".")[2])) in (3, 6, 9):
        pattern = pattern.replace("%.f", f".%{digits}f")  # polars is many times faster so.
    return pattern if not others and "%Y" in pattern and "%d" in pattern else None
