"""Which symbol a file holds where its table does not say, and so which files are one series."""

import calendar
import itertools
import os
import re
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import PurePath

import numpy as np

from forestep.tables import TABLE_SUFFIXES
from forestep.trading.data.readers.rows import Rows

_SUFFIXES = re.compile(f"(?i)(?:{'|'.join(map(re.escape, TABLE_SUFFIXES))})+$")
_PERIOD = re.compile(
    r"(?i)(?<![0-9])(?:\d\d[-_.]){0,2}((?:19|20)\d\d)"
    r"(?:[-_.]?q[1-4]|(?:[-_.]?\d\d){1,6}|[-_.]\d)?(?![0-9])"
)
_PART = re.compile(r"(?i)(?<![a-z])(?:part|chunk)[-_ ]?\d+|\(\d+\)")
_NOISE = re.compile(
    r"(?i)^(?:dat|histdata_com)_[a-z]+_|(?<![^\W_])(?:mt[45]|data|historical|history|prices?|bars|ohlcv?"
    r"|candlestick|klines|daily|weekly|monthly|hourly|[mhdw]\d\d?|\d\d?(?:s|m|min|h|d|w))(?![^\W_])"
)
_GAPS = " _-.,#"
UNNAMED = "asset"


def _without_period(name: str, rows: Rows) -> str:
    """A name with # for what only says which stretch of time the file covers.

    Digits count as a period only if the rows agree: 2002 is also a ticker.
    """
    ends = np.array([np.fmin.reduce(rows.local), np.fmax.reduce(rows.local)])
    if np.isnat(ends).any():
        return name
    first, last = (end.item() for end in ends)
    middle = first + (last - first) / 2
    years = {first.year, middle.year, last.year}
    short = (last - first).days <= 370

    def replaced(found: re.Match[str]) -> str:
        alone = found.start() == 0 and len(_PERIOD.findall(name)) == 1
        return "#" if int(found[1]) in years and (short or not alone) else found[0]

    name = _PERIOD.sub(replaced, name)
    if (last - first).days <= 33:
        month = f"{calendar.month_name[middle.month]}|{calendar.month_abbr[middle.month]}"
        name = re.sub(rf"(?i)(?<![a-z])(?:{month})(?![a-z])|^{middle.month:02}$", "#", name)
    return _PART.sub("#", name)


def _short(name: str) -> str:
    """The first stretch of a name that is no period, timeframe or filler."""
    pieces = (piece.strip(_GAPS) for piece in _NOISE.sub("#", name).split("#"))
    return next(filter(None, pieces), "")


def _shared_folders(paths: Sequence[tuple[str, ...]]) -> int:
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, levels))


def name_symbols(files: Sequence[Rows], claimed: Container[str]) -> list[str]:
    """A symbol for each file. Files share one only if their paths differ in the period alone.

    A file that a plugin has `claimed` loses any suffix; on another, it may be part of a ticker.
    """
    paths = [PurePath(os.path.abspath(rows.sources[0])).parts for rows in files]  # noqa: PTH100
    shared = _shared_folders(paths)
    keys, shorts = [], {}
    for parts, rows in zip(paths, files, strict=True):
        names = [_SUFFIXES.sub("", part) for part in parts[shared:]]
        if rows.sources[0] in claimed:
            names[-1] = _SUFFIXES.sub("", PurePath(parts[-1]).stem)
        if len(rows):
            names = [_without_period(name, rows) for name in names]
        plain = (re.sub(rf"[{re.escape(_GAPS)}]*#[{re.escape(_GAPS)}]*", "_", n) for n in names)
        key = "_".join(dict.fromkeys(filter(None, (name.strip(_GAPS) for name in plain))))
        keys.append(key)
        found = next(filter(None, map(_short, reversed(names))), "")
        shorts[key] = found or key or _short(parts[shared - 1]) or UNNAMED
    taken = Counter(shorts.values())
    return [shorts[key] if taken[shorts[key]] == 1 or not key else key for key in keys]
