"""From a path to bytes, through any compression, and from bytes to text."""

import codecs
import importlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO

from forestep import _core
from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.tables import limits

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}
ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".prn", ".parquet", ".pq", ".feather", ".arrow"}
_TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"}
DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_CHUNK = 1 << 20
_HELD_UNCOUNTED = 1 << 28
_ENCODING_EVIDENCE = 1 << 22


def table_files(names: Iterable[str]) -> list[str]:
    """Those of a folder's or an archive's files that hold tables, in order."""
    paths = [
        path
        for path in map(PurePath, sorted(names))
        if path.suffix.lower() in _TABLE_SUFFIXES
        and not path.name.lower().startswith((".", "~$", "readme", "license", "licence"))
    ]
    # Vendors put a report, NAME.txt, beside NAME.csv.
    sheets = {path.with_suffix("") for path in paths if path.suffix.lower() == ".csv"}
    return [
        path.as_posix()
        for path in paths
        if path.suffix.lower() != ".txt" or path.with_suffix("") not in sheets
    ]


def is_workbook(content: bytes) -> bool:
    """Whether bytes that `unpack` gave are a spreadsheet's."""
    return content.startswith((ZIP, _OLD_EXCEL))


def _inflate(source: str, open_stream: Callable[[], IO[bytes]]) -> bytes:
    """A stream's bytes. A large one is measured before it is held, so a refusal needs no memory."""
    with open_stream() as stream:
        content = stream.read(_HELD_UNCOUNTED)
        size = len(content)
        if size < _HELD_UNCOUNTED:
            return content
        del content
        while chunk := stream.read(_CHUNK):
            size += len(chunk)
            limits.check_limit(source, size, limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
    with open_stream() as stream:
        return stream.read(size)


def _members(source: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if module := next((m for magic, m in _COMPRESSORS.items() if content.startswith(magic)), None):
        opener = importlib.import_module(module).open
        yield source, _inflate(source, lambda: opener(io.BytesIO(content)))
        return
    if not content.startswith(ZIP):
        yield source, content
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {member.filename: member for member in archive.infolist() if not member.is_dir()}
        size = sum(member.file_size for member in files.values())
        limits.check_limit(source, size, limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
        if _WORKBOOK_PARTS & files.keys():
            yield source, content
            return
        names = list(files) if len(files) == 1 else table_files(files)
        if not names:
            raise ForestepError(f"{source}: the archive holds no table.")
        for name in names:
            with archive.open(files[name]) as member:
                yield f"{source}/{name}", member.read(files[name].file_size)


def _piped(source: str, file: IO[bytes]) -> bytes:
    content = file.read(_HELD_UNCOUNTED + 1)
    limits.check_limit(source, len(content), _HELD_UNCOUNTED, "bytes from a pipe")
    return content


def unpack(path: StrPath) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of a file, or of each table in an archive."""
    source = os.fspath(path)
    try:
        with open(source, "rb") as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            limits.check_limit(source, size, limits.MAX_BYTES, "bytes")
            # A pipe has no size.
            content = _core.tables.read_bytes(file, size) if size else _piped(source, file)
    except FileNotFoundError:
        raise ForestepError(f"{source}: no such file.") from None
    except (OSError, ValueError) as error:
        raise ForestepError(f"{source}: {getattr(error, 'strerror', error)}.") from None
    try:
        yield from _members(source, content)
    except DAMAGE as error:
        raise ForestepError(f"{source}: cannot unpack it; is it cut short? ({error})") from None


def to_utf8(source: str, content: bytes, encoding: str | None = None) -> bytes:
    """Text in any encoding, as UTF-8. Call it, and decode the result, under `decoding`."""
    import chardet

    if encoding is None:
        # Older encodings and Hong Kong's are mostly false matches in a table with few words.
        encoding = chardet.detect(
            content,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=["big5hkscs"],
            max_bytes=_ENCODING_EVIDENCE,
        )["encoding"]
    if encoding is None:
        raise ForestepError(f"{source}: this is no text table, Parquet file or workbook.")
    if encoding in ("ascii", "utf-8"):
        return content.removeprefix(codecs.BOM_UTF8)
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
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
        return to_utf8(source, content, encoding).decode()
