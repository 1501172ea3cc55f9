"""From a path to bytes, through any compression."""

import importlib
import io
import lzma
import mmap
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import IO

from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.tables import limits

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma"}
_COMPRESSORS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".prn", ".parquet", ".pq", ".feather", ".arrow"}
TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"}
_JSON = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES |= _JSON
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
_WORTH_MAPPING = 1 << 22
_CHUNK = 1 << 20
_HELD_UNCOUNTED = 1 << 28


class MappedFile(mmap.mmap):
    """A large file's bytes, left on the disk: copying them takes a third as long as parsing them."""

    path: str


Content = bytes | MappedFile


def table_files(names: Iterable[str]) -> list[str]:
    """Those of a folder's or an archive's files that hold tables, in order."""
    paths = [
        path
        for path in map(PurePath, sorted(names))
        if path.suffix.lower() in TABLE_SUFFIXES
        and not path.name.lower().startswith((".", "~$", "readme", "license", "licence"))
    ]
    # Beside other tables, JSON is more likely their description.
    paths = [path for path in paths if path.suffix.lower() not in _JSON] or paths
    # Vendors put a report, NAME.txt, beside NAME.csv.
    sheets = {path.with_suffix("") for path in paths if path.suffix.lower() == ".csv"}
    return [
        path.as_posix()
        for path in paths
        if path.suffix.lower() != ".txt" or path.with_suffix("") not in sheets
    ]


def is_workbook(content: Content) -> bool:
    """Whether bytes that `unpack` gave are a spreadsheet's."""
    return content[:4] in (ZIP, _OLD_EXCEL)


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


def _members(source: str, content: Content) -> Iterator[tuple[str, Content]]:
    head = content[:16]
    if module := next((m for magic, m in _COMPRESSORS.items() if head.startswith(magic)), None):
        opener = importlib.import_module(module).open
        yield source, _inflate(source, lambda: opener(io.BytesIO(content[:])))
        return
    if not head.startswith(ZIP):
        yield source, content
        return
    with zipfile.ZipFile(io.BytesIO(content[:])) as archive:
        files = {
            member.filename: member
            for member in archive.infolist()
            if member.filename and not member.is_dir()
        }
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


def _bytes_of(source: str, file: IO[bytes], size: int, changing: bool) -> Content:
    # Reading a mapped file that has been cut short meanwhile ends the process.
    if size >= _WORTH_MAPPING and not changing:
        with suppress(OSError):  # Not every file system can.
            mapped = MappedFile(file.fileno(), size, access=mmap.ACCESS_READ)
            mapped.path = source
            return mapped
    # A pipe has no size.
    return file.read(size) if size else _piped(source, file)


def unpack(path: StrPath, *, changing: bool = False) -> Iterator[tuple[str, Content]]:
    """The name and the bytes of a file, which may be `changing`, or of each table in an archive."""
    source = os.fspath(path)
    try:
        with open(source, "rb") as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            limits.check_limit(source, size, limits.MAX_BYTES, "bytes")
            content = _bytes_of(source, file, size, changing)
    except FileNotFoundError:
        raise ForestepError(f"{source}: no such file.") from None
    except (OSError, ValueError) as error:
        raise ForestepError(f"{source}: {getattr(error, 'strerror', error)}.") from None
    try:
        yield from _members(source, content)
    except DAMAGE as error:
        raise ForestepError(f"{source}: cannot unpack it; is it cut short? ({error})") from None
