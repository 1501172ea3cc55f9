"""Small files with one header are parsed as one table: starting the parser takes longer than any
one of them does."""

import functools
from collections.abc import Iterator

import numpy as np

from forestep.errors import ForestepError
from forestep.tables import ReadOptions
from forestep.tables.containers.lines import count_letter
from forestep.tables.reading import read_text_table
from forestep.trading.data.readers.columns import symbol_rows
from forestep.trading.data.readers.files.paths import Item
from forestep.trading.data.readers.files.plugins import Readers
from forestep.trading.data.readers.rows import Rows
from forestep.trading.data.readers.vocabulary import BAR_WORDS, PRICES

_SMALL_FILE, _BATCH = 2_000_000, 16_000_000
# Other columns, such as a spread in points, are judged file by file.
_PLAIN = {"time", "date", *PRICES, "volume", "adj_close", "dividend", "split"}


def _small_size(item: Item, readers: Readers) -> int | None:
    if item.path is None or item.path.suffix.lower() not in (".csv", ".txt", ".tsv"):
        return None
    try:
        size = item.path.stat().st_size
    except (OSError, ValueError):
        return None
    return size if 0 < size <= _SMALL_FILE and not readers.claim(item.path) else None


def batches(items: list[Item], readers: Readers) -> Iterator[list[Item]]:
    """The items in their order: small text files in runs, and any other alone."""
    batch: list[Item] = []
    total = 0
    for item in items:
        size = _small_size(item, readers)
        if batch and (size is None or total + size > _BATCH):
            yield batch
            batch, total = [], 0
        if size is None:
            yield [item]
        else:
            batch.append(item)
            total += size
    if batch:
        yield batch


def _where(source: str, row: int) -> str:
    return f"{source}, line {row + 2}"


def read_together(batch: list[Item], options: ReadOptions) -> list[Rows] | None:
    """The rows of each file. None unless all are a header and plain rows of bars, and sound."""
    if options.columns or options.whole_lines:
        return None
    try:
        texts = [item.path.read_bytes() for item in batch if item.path]
        header = texts[0][: texts[0].find(b"\n") + 1]
        if not header or not all(text.startswith(header) for text in texts):
            return None
        pieces: list[bytes | memoryview] = [header]
        counts = []
        for text in texts:
            pieces.append(memoryview(text)[len(header) :])
            counts.append(count_letter(text, "\n", len(header), len(text)))
            if not text.endswith(b"\n"):
                if text[text.rfind(b"\n") :].count(b",") < max(1, header.count(b",")):
                    return None  # It may be cut short.
                pieces.append(b"\n")
                counts[-1] += 1
        table = read_text_table("", b"".join(pieces), BAR_WORDS, options)
        plain = {*PRICES} <= table.roles.keys() <= _PLAIN and len(table.fits("volume")) < 2
        if not plain or not all(counts) or len(table) != sum(counts):
            return None
        files = np.repeat(np.arange(len(batch), dtype=np.int32), counts)
        found = list(symbol_rows(table, files=files))
    except (ForestepError, OSError):
        return None  # Reading them one by one names the file and the line.
    for item, rows in zip(batch, found, strict=True):
        rows.symbol, rows.sources = item.symbol, [str(item.path)]
        rows.where = functools.partial(_where, str(item.path))
    return found
