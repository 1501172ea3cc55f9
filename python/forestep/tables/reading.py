"""From a path or a frame to tables, whatever the container."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.tables.containers import frames
from forestep.tables.containers.compression import is_workbook, unpack
from forestep.tables.containers.delimited import read_delimited
from forestep.tables.containers.documents import is_json, read_json
from forestep.tables.containers.text import decoding, to_utf8
from forestep.tables.grid import Grid
from forestep.tables.layout.vocabulary import TIME_WORDS, Lexicon, Vocabulary, lexicon
from forestep.tables.options import ReadOptions
from forestep.tables.table import Table

Source = Any
"""A path, or a polars or pandas frame."""

_POLARS = pl.DataFrame | pl.LazyFrame | pl.Series


def is_frame(source: object) -> bool:
    """Whether `source` is a polars or pandas frame or series."""
    return isinstance(source, _POLARS) or hasattr(source, "iloc")


def _grids(
    source: Source, words: Lexicon, options: ReadOptions, typed_dates: bool
) -> Iterator[Grid]:
    if isinstance(source, _POLARS):
        frame = source.to_frame() if isinstance(source, pl.Series) else source.lazy().collect()
        yield frames.from_polars(frames.FRAME, frame, words)
    elif is_frame(source):
        yield frames.from_pandas(frames.FRAME, source, words)
    elif not isinstance(source, str | os.PathLike):
        raise ForestepError(f"Expected a path or a frame, not {type(source).__name__}.")
    else:
        for name, content in unpack(source, changing=options.whole_lines):
            if content[:8].startswith((frames.PARQUET, frames.ARROW)):
                yield frames.from_columnar(name, content, words)
            elif is_workbook(content):
                from forestep.tables.containers.workbooks import read_workbook

                yield read_workbook(name, content[:], words, options.sheet)
            else:
                with decoding(name):
                    text = to_utf8(name, content, options.encoding)
                    if options.whole_lines and text[-1:] not in b"]}":
                        text = text[: text.rfind(b"\n") + 1]
                    if is_json(text[:4096]):
                        yield read_json(name, text[:])
                    else:
                        yield read_delimited(name, text, words, options, typed_dates)


def read_tables(
    source: Source,
    vocabulary: Vocabulary = TIME_WORDS,
    options: ReadOptions | None = None,
    *,
    typed_dates: bool = False,
) -> Iterator[Table]:
    """Every table in a source: one, unless it is an archive of several files.

    With `typed_dates`, plain dates in text are parsed with the numbers. That is quicker and takes a
    quarter of the memory, but their cells no longer show whether a midnight was written out.
    """
    options = options or ReadOptions()
    chosen = {f"={role}": (str(name),) for role, name in options.columns.items()}
    # The names that the user gave help to find the header too.
    for grid in _grids(source, lexicon({**vocabulary, **chosen}), options, typed_dates):
        yield Table(grid.without_gaps(), vocabulary, options)


def read_text_table(name: str, text: bytes, vocabulary: Vocabulary, options: ReadOptions) -> Table:
    """The table in the bytes of delimited text, with typed dates."""
    with decoding(name):
        grid = read_delimited(
            name,
            to_utf8(name, text, options.encoding),
            lexicon(vocabulary),
            options,
            typed_dates=True,
        )
    return Table(grid.without_gaps(), vocabulary, options)


def read_table(
    source: Source, vocabulary: Vocabulary = TIME_WORDS, options: ReadOptions | None = None
) -> Table:
    """The table in a text file, a workbook, a Parquet file, an archive or a frame.

    `vocabulary` maps each role that the caller knows to the names that its column may have.
    """
    table, *others = itertools.islice(read_tables(source, vocabulary, options), 2)
    if others:
        raise ForestepError(f"{source}: the archive holds several tables. Unpack the one to read.")
    return table


def sheet_names(path: StrPath) -> list[str]:
    """The sheets of a workbook, and none for any other file."""
    name, content = next(unpack(path))
    if not is_workbook(content):
        return []
    from forestep.tables.containers.workbooks import sheets

    return sheets(name, content[:])
