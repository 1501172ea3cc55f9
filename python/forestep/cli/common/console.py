"""What commands print: tables, notes, progress and JSON."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO, cast

from forestep.notes import printable

if TYPE_CHECKING:
    from rich.console import Console

# A bar vanishes when the work is done. A line stays in the log, so it waits longer.
_BAR_AFTER, _LINE_AFTER, _LINE_EVERY = 0.7, 2.0, 5.0


class _TextOnly:
    """A stream that spells out control characters, which a name from a file may hold."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(printable(text.replace("\r\n", "\n")))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def isatty(self) -> bool:
        """No, so that a plugin's libraries send no colours."""
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def text_only() -> Iterator[None]:
    """Inside the block, nothing that is printed can steer the terminal."""
    out, err = (cast(TextIO, _TextOnly(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


def _unfiltered(stream: TextIO) -> TextIO:
    return _unfiltered(stream.stream) if isinstance(stream, _TextOnly) else stream


def styled_console(stream: TextIO, **settings: Any) -> "Console":
    """A console whose own styles reach the terminal. Give it only `printable` text."""
    from rich.console import Console

    return Console(file=_unfiltered(stream), **settings)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(answer: object) -> str:
    """Strict JSON: a figure that does not exist is null, never NaN."""
    return json.dumps(_plain(answer), indent=2, default=str)


def note(*lines: str) -> None:
    """Say how the input was understood, on standard error."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Print cells as they are, the first `left` columns flush left and the rest flush right."""
    from rich import box
    from rich.table import Column, Table

    def cell(value: object) -> str:
        return printable(str(value))

    columns = (
        Column(cell(title), justify="left" if place < left else "right", overflow="fold")
        for place, title in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(cell, row))
    width = None if _unfiltered(sys.stdout).isatty() else 200
    console = styled_console(sys.stdout, markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as drawn:
        console.print(table)
    print(*map(str.rstrip, drawn.get().splitlines()), sep="\n", file=console.file)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float], None]]:
    """Yield `update(done, total)`. A bar appears once the work proves slow.

    Where standard error is no terminal, a plain line every few seconds stands in for it.
    """
    terminal = _unfiltered(sys.stderr).isatty()
    due = time.monotonic() + (_BAR_AFTER if terminal else _LINE_AFTER)
    show: Callable[[float, float], None] | None = None

    def print_line(done: float, total: float) -> None:
        nonlocal due
        if done < total:
            due = time.monotonic() + _LINE_EVERY
            note(f"{label}: {done / total:.0%}")

    def start_bar() -> Callable[[float, float], None]:
        from rich.markup import escape
        from rich.progress import Progress

        console = styled_console(sys.stderr)
        bar = stack.enter_context(Progress(console=console, transient=True, redirect_stdout=False))
        # The bar has put its own stream in standard error's place.
        stack.enter_context(text_only())
        task = bar.add_task(escape(printable(label)))
        return lambda done, total: bar.update(task, completed=done, total=total)

    def update(done: float, total: float) -> None:
        nonlocal show
        if time.monotonic() >= due:
            show = show or (start_bar() if terminal else print_line)
            show(done, total)

    with ExitStack() as stack:
        yield update
