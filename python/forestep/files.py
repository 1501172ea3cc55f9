"""Writing outputs so that a failure loses nothing."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from forestep.errors import ForestepError

StrPath = str | os.PathLike[str]


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    sources = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    seen = set()
    for path in (Path(output) for output in outputs if output is not None):
        if path.is_dir():
            raise ForestepError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise ForestepError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.resolve() in seen:
            raise ForestepError(f"Cannot write {path}: two outputs share this path.")
        seen.add(path.resolve())
        if path.exists() and any(
            path.samefile(source) or path.resolve().parent.samefile(source) for source in sources
        ):
            raise ForestepError(f"Cannot write {path}: it is also an input. Choose another path.")


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only once it is completely written."""
    check_outputs([path])
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ForestepError(f"Cannot write {path}: it is not a regular file.")
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.part{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise ForestepError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: StrPath, content: bytes) -> None:
    """Write a whole file atomically."""
    with atomic_write(path) as draft:
        draft.write_bytes(content)
