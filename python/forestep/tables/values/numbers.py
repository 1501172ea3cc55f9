"""Numbers as people write them: either decimal mark, thousands marks, currencies, K and M."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forestep.tables.values.faults import AmbiguityError, CellError

BLANKS = frozenset(
    {"", "null", "nan", "-nan", "nat", "na", "n/a", "#n/a", "<na>", "n.a.", "n/d", "none", "nil"}
    | {"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "\\n"}
)
_SCALES = {"k": 3, "K": 3, "M": 6, "B": 9, "T": 12, "万": 4, "萬": 4, "亿": 8, "億": 8}
_SCALES |= {"Mio": 6, "Mrd": 9}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿元円]|zł|kr\.?|Kč|USD|EUR|GBP|CHF|JPY|CNY)"
_MINUS = "[-\N{MINUS SIGN}\N{EN DASH}]"
_SPACER = "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_OTHER = {".": ",", ",": "."}

_AMBIGUOUS = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


def pattern(mark: str, named: bool = True) -> str:
    """A regular expression for a number with this decimal mark, in Python's syntax and polars'."""
    group = f"(?:[{_OTHER[mark]}]|{_SPACER})"
    whole = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+"
    digits = rf"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    number = (
        rf"^'?(?P<before>\(|{_MINUS}|\+)? ?{_CURRENCY}? ?(?P<after>\(|{_MINUS})?(?P<digits>{digits})"
        rf"(?P<scale>{'|'.join(_SCALES)})? ?(?:%|{_CURRENCY})?(?:\)|(?P<last>-))?$"
    )
    return number if named else re.sub(r"\?P<\w+>", "?:", number)


def _proof(mark: str) -> str:
    """A regular expression for the numbers that can be read with this decimal mark alone."""
    point, group = f"[{mark}]", f"[{_OTHER[mark]}]"
    forms = (
        rf"[0-9]*{point}(?:[0-9]{{1,2}}|[0-9]{{4,}})",
        rf"(?:0|[0-9]{{4,}}|[0-9]+(?:(?:{group}|{_SPACER})[0-9]{{2,3}})+){point}[0-9]+",
        rf"[0-9]{{1,3}}(?:{group}[0-9]{{2,3}})+{group}[0-9]{{3}}",
        rf"[0-9]+{point}[0-9]+[eE][-+]?[0-9]+",
    )
    return rf"^[-+( ]*{_CURRENCY}?[- ]*(?:{'|'.join(forms)})[KMB]? ?(?:%|{_CURRENCY})?[- )]*$"


_PROOFS = {mark: re.compile(_proof(mark), re.MULTILINE) for mark in _OTHER}


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some of these cells prove."""
    text = "\n".join(cells)
    return {mark for mark, form in _PROOFS.items() if mark in text and form.search(text)}


def decimal_mark(
    cells: pl.Series, known: str | None, others: Iterable[pl.Series], separator: str | None
) -> tuple[str, str | None]:
    """A column's decimal mark, and a note if nothing but custom speaks for it.

    The column's own numbers speak first, then the table's (which may be `known`), then the separator.
    """
    if known and not cells.str.contains(f"[{_OTHER[known]}]|[{known}].*[{known}]").any():
        return known, None
    proofs = {mark: cells.str.contains(_proof(mark)).sum() for mark in _OTHER}
    if any(proofs.values()):
        return max(proofs, key=proofs.__getitem__), None
    doubtful = cells.str.contains(_AMBIGUOUS).arg_true()
    if known or doubtful.is_empty():
        return known or ".", None
    texts = [column for column in others if column.dtype == pl.String]
    marks = [mark for mark in _OTHER if any(t.str.contains(_proof(mark)).any() for t in texts)]
    if len(marks) == 1:
        return marks[0], None
    cell = cells[doubtful[0]].strip()
    written = "," if "," in cell else "."
    # Semicolons separate cells where commas mark decimals.
    customary = "," if separator == ";" else "."
    if marks or (written != customary and separator != ","):
        raise AmbiguityError(
            doubtful[0],
            f"is ambiguous: {written!r} may mark decimals or thousands. Name the decimal mark, "
            "with --decimal . or --decimal ,",
        )
    meaning = "decimals" if customary == "," else "thousands"
    return customary, f"Took the comma in {cell!r} to mark {meaning}." if written == "," else None


def _plain(cells: pl.Series, mark: str) -> pl.Series:
    """Digits with a sign, a decimal mark and an exponent."""
    cells = cells.str.strip_chars(" ")
    pointed = cells if mark == "." else cells.str.replace_many([".", ","], ["x", "."])
    return pointed.cast(pl.Float64, strict=False)


def _grouped(cells: pl.Series, mark: str) -> pl.Series:
    """The commonest dress, which needs no slow capturing: $1,234.50."""
    group = _OTHER[mark]
    fits = cells.str.contains(
        rf"^\$?(?:[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]+)?$"
    )
    bare = cells.str.replace_many(["$", group, mark], ["", "", "."])
    return bare.zip_with(fits, pl.Series([""])).cast(pl.Float64, strict=False)


def _dressed(cells: pl.Series, mark: str) -> pl.Series:
    """Whatever `pattern` allows, and NaN for the words that mean a blank."""
    cell = pl.col("cell")
    part = pl.col("parts").struct.field
    digits = part("digits").str.replace_all(f"[{_OTHER[mark]}]|{_SPACER}", "")
    # The scale joins as an exponent, so that 65.59K is exactly 65590.
    power = part("scale").replace_strict({s: f"e{n}" for s, n in _SCALES.items()}, default="")
    negative = pl.coalesce(part("after"), part("last"), part("before"), pl.lit("+")) != "+"
    sign = pl.when(negative).then(pl.lit("-")).otherwise(pl.lit(""))
    number = pl.concat_str(sign, digits.str.replace(",", ".", literal=True), power)
    blank = cell.str.to_lowercase().is_in(list(BLANKS))
    frame = cells.str.normalize("NFKC").str.strip_chars().to_frame("cell")
    frame = frame.with_columns(parts=cell.str.extract_groups(pattern(mark)))
    paired = cell.str.contains("(", literal=True) == cell.str.ends_with(")")
    number = pl.when(paired).then(number)
    value = pl.when(blank).then(np.nan).otherwise(number.cast(pl.Float64, strict=False))
    return frame.select(value).to_series()


def parse_numbers(cells: pl.Series, mark: str) -> NDArray[np.float64]:
    """The value of each cell of text, and NaN for a blank. Each parser gets what the last left."""
    values = np.full(len(cells), np.nan)
    rows = np.flatnonzero(cells.is_not_null().to_numpy())
    cells = cells.drop_nulls()
    for parser in (_plain, _grouped, _dressed):
        parsed = parser(cells, mark)
        values[rows] = parsed.to_numpy()
        if not parsed.has_nulls():
            return values
        left = parsed.is_null()
        cells, rows = cells.filter(left), rows[left.to_numpy()]
    raise CellError(rows[0], "is not a number")
