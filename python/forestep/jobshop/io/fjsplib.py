"""FJSPLIB, the text format of the public instances."""

import os
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.io import or_library
from forestep.jobshop.model.shop import Shop

_MAY_HOLD_IT = {".txt", ".dat", ".prn", ".gz", ".bz2", ".xz", ".zip"}
SUFFIXES = (".fjs", ".fjsp")
# Past any comments, a first line of up to three numbers.
_HEADER = re.compile(
    r"\s*(?:#[^\r\n]*[\r\n]\s*)*\d+(?:[ \t]+\d+(?:[ \t]+[\d.,]+)?)?[ \t]*(?:[\r\n#]|$)"
)


def parse_fjsplib(text: str, name: str = "shop") -> Shop:
    """The shop that an FJSPLIB text describes."""
    try:
        read = core.parse_fjsplib(text.encode(errors="replace"))
    except ForestepError as error:
        raise ForestepError(f"{name}, {error}") from None
    return Shop(
        machines=read.machines,
        first_operation=read.first_operation,
        first_option=read.first_option,
        option_machine=read.option_machine,
        option_duration=read.option_duration,
        name=name,
    )


def parse_text(text: str, name: str) -> Shop:
    """The shop of an FJSPLIB or an OR-Library text, which begin alike."""
    try:
        return parse_fjsplib(text, name)
    except ForestepError:
        if Path(name).suffix.lower() in SUFFIXES or not or_library.resembles(text):
            raise
    return or_library.parse_or_library(text, name)


def text_of(source: Any, encoding: str | None) -> str | None:
    """The text of an FJSPLIB or OR-Library file, or None for a table."""
    from forestep.tables import TABLE_SUFFIXES, read_text

    if not isinstance(source, str | os.PathLike) or Path(source).is_dir():
        return None
    suffixes = [suffix.lower() for suffix in Path(source).suffixes[-2:]]
    if (TABLE_SUFFIXES - _MAY_HOLD_IT).intersection(suffixes):
        return None
    text = read_text(source, encoding)
    named = any(suffix in SUFFIXES for suffix in suffixes)
    return text if named or _HEADER.match(text[:10_000]) or or_library.has_title(text) else None


def format_fjsplib(shop: Shop) -> str:
    """The shop's operations as FJSPLIB text, which has no place for anything else."""
    lines = [f"{shop.orders} {shop.machines} {len(shop.option_machine) / shop.operations:.3g}"]
    for first, last in pairwise(shop.first_operation.tolist()):
        numbers: list[float] = [last - first]
        for options in map(shop.options, range(first, last)):
            numbers += [
                len(options),
                *(n for machine, time in options.items() for n in (machine + 1, time)),
            ]
        lines.append(" ".join(repr(number).removesuffix(".0") for number in numbers))
    return "\n".join([*lines, ""])
