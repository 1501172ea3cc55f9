"""What a source stands for: the files in its folders and patterns, and its frames."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from forestep.errors import ForestepError
from forestep.tables import Source, is_frame, table_files
from forestep.trading.data.readers.files.plugins import Reader, Readers


@dataclass(frozen=True)
class Item:
    """One file or frame to read."""

    path: Path | None
    symbol: str | None
    frame: Source = None
    in_folder: bool = False


def _in_folder(folder: Path, readers: Readers) -> list[Path]:
    """The tables in a folder, or where it has none, those in the folders below it."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    tables = set(table_files(path.name for path in entries))
    files = [p for p in entries if p.is_file() and (p.name in tables or readers.claim(p))]
    below = (path for path in entries if path.is_dir() and not path.is_symlink())
    return files or [file for inner in below for file in _in_folder(inner, readers)]


def items(source: Source, readers: Readers, symbol: str | None = None) -> Iterator[Item]:
    """Each file or frame, with its symbol where a mapping gives one."""
    if is_frame(source):
        yield Item(None, symbol, source)
    elif isinstance(source, str | os.PathLike):
        if source == "":
            raise ForestepError("The path is empty.")
        path = Path(source).expanduser()
        if os.path.isdir(path):  # noqa: PTH112 (it never raises)
            files = _in_folder(path, readers)
            if not files:
                raise ForestepError(f"{source}: the folder holds no table.")
            yield from (Item(file, symbol, in_folder=True) for file in files)
        elif not os.path.exists(path) and any(sign in str(path) for sign in "*?["):  # noqa: PTH110
            matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
            if not matches:
                raise ForestepError(f"{source}: no file matches.")
            for match in matches:
                yield from items(match, readers, symbol)
        else:
            yield Item(path, symbol)
    elif isinstance(source, Mapping):
        for name, part in source.items():
            yield from items(part, readers, str(name))
    elif isinstance(source, list | tuple | set | Iterator):
        for part in source:
            yield from items(part, readers, symbol)
    else:
        raise ForestepError(f"Expected a path or a frame, not {type(source).__name__}.")


def source_files(source: Source, reader: str | Reader | None = None) -> list[Path]:
    """The files that `read_bars` would read, so that no output replaces one of them."""
    return [item.path for item in items(source, Readers(reader)) if item.path]
