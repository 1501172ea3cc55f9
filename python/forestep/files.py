"""Writing outputs so that a failure loses nothing."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from forestep.errors import ForestepError

StrPath = str | os.PathLike[str]
# By target, the finished files that wait for the end of `all_or_nothing`.
_drafts: ContextVar[dict[Path, Path] | None] = ContextVar("drafts", default=None)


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


def _beside(target: Path, role: str) -> Path:
    return target.with_name(f".{uuid.uuid4().hex[:12]}.{role}{target.suffix}")


def _put_in_place(drafts: dict[Path, Path]) -> None:
    """Replace each target by its draft. If one cannot be replaced, those before it are put back."""
    with ExitStack() as clean_up, ExitStack() as undo:
        for place, (target, draft) in enumerate(drafts.items(), start=1):
            try:
                if place == len(drafts):
                    draft.replace(target)
                elif target.exists():
                    former = target.replace(_beside(target, "old"))
                    clean_up.callback(former.unlink, missing_ok=True)
                    undo.callback(former.replace, target)
                    draft.replace(target)
                else:
                    undo.callback(draft.replace(target).unlink)
            except OSError as error:
                raise ForestepError(f"Cannot write {target}: {error.strerror or error}.") from error
        undo.pop_all()


@contextmanager
def all_or_nothing() -> Iterator[dict[Path, Path]]:
    """Files written inside the block replace their targets together at its end, or none does."""
    if (drafts := _drafts.get()) is not None:
        yield drafts
        return
    token = _drafts.set(drafts := {})
    try:
        yield drafts
        _put_in_place(drafts)
    finally:
        _drafts.reset(token)
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only once it is completely written."""
    check_outputs([path])
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ForestepError(f"Cannot write {path}: it is not a regular file.")
    with all_or_nothing() as drafts:
        draft = drafts.pop(target, None) or _beside(target, "part")
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            drafts[target] = draft
        except OSError as error:
            raise ForestepError(f"Cannot write {path}: {error.strerror or error}.") from error
        finally:
            if target not in drafts:
                draft.unlink(missing_ok=True)


def write_bytes(path: StrPath, content: bytes) -> None:
    """Write a whole file atomically."""
    with atomic_write(path) as draft:
        draft.write_bytes(content)
