"""From bytes to text."""

import codecs
import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.tables.containers.compression import Content, unpack

_SAMPLE_BYTES = 1 << 20
# A run begins with no digit, which could be the last byte of a Chinese character.
_FIGURES = re.compile(rb'[,;\t\r\n][-+0-9.,;:/ \t\r\n"]{7,}')


@functools.lru_cache(maxsize=1)  # The files of a folder mostly have the same words.
def _detect(sample: bytes) -> str | None:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(sample, encoding_era=era, max_bytes=_SAMPLE_BYTES)["encoding"]


def to_utf8(source: str, content: Content, encoding: str | None = None) -> Content:
    """Text in any encoding, as UTF-8. Call it, and decode the result, under `decoding`."""
    if encoding is None:
        # chardet's models are of prose, and rows of figures would drown a header's few words.
        encoding = _detect(_FIGURES.sub(b" ", content[:_SAMPLE_BYTES]))
    if encoding is None:
        raise ForestepError(f"{source}: this is no text table, Parquet file or workbook.")
    if encoding in ("ascii", "utf-8"):
        return content[3:] if content[:3] == codecs.BOM_UTF8 else content
    try:
        return str(content, encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise ForestepError(f"Unknown text encoding {encoding!r}.") from None


@contextmanager
def decoding(source: str) -> Iterator[None]:
    """Word the failure to decode a source."""
    try:
        yield
    except UnicodeError as error:
        raise ForestepError(f"{source}: {error}. Name its encoding with --encoding.") from None


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """The text of a file, which may be compressed."""
    (source, content), *others = unpack(path)
    if others:
        raise ForestepError(f"{path}: the archive holds several files. Unpack the one to read.")
    with decoding(source):
        return str(to_utf8(source, content, encoding), "utf-8")
