"""What all commands share: common flags, tables, notes, progress and JSON."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

Params = Annotated[
    tuple[str, ...],
    Parameter(name=("--param", "-p"), help="A parameter as name=value.", show_default=False),
]
Json = Annotated[
    bool, Parameter(name="--json", help="Print one JSON object instead.", show_default=False)
]
Report = Annotated[Path | None, Parameter(name="--report", help="Write an HTML report here.")]

_QUIET_SECONDS = 0.7


def new_app(name: str, **settings: Any) -> App:
    """A parser that raises its errors and returns its command's answer."""
    return App(
        name=name,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
        **settings,
    )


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
        print(line, file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Print cells as they are, the first `left` columns flush left and the rest flush right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(title, justify="left" if place < left else "right", overflow="fold")
        for place, title in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total, detail="")`. A bar appears once the work proves slow.

    Where standard error is no terminal, a plain line every few seconds stands in for it.
    """
    due = time.monotonic() + _QUIET_SECONDS
    show: Callable[[float, float, str], None] | None = None

    def print_line(done: float, total: float, detail: str) -> None:
        nonlocal due
        due = time.monotonic() + 5
        note(f"{label}: {done / (total or 1):.0%} {detail}".rstrip())

    def start_bar() -> Callable[[float, float, str], None]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar = stack.enter_context(
            Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        )
        task = bar.add_task("")
        return lambda done, total, detail: bar.update(
            task, completed=done, total=total, description=escape(f"{label} {detail}")
        )

    def update(done: float, total: float, detail: str = "") -> None:
        nonlocal show
        if time.monotonic() >= due:
            show = show or (start_bar() if sys.stderr.isatty() else print_line)
            show(done, total, detail)

    with ExitStack() as stack:
        yield update
