"""Runs a command, and turns whatever goes wrong into a short message and an exit status.

Libraries are imported inside the functions, where Ctrl-C prints no traceback.
"""

import atexit
import contextlib
import gc
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from forestep import __version__
from forestep.cli.common.console import text_only, to_json
from forestep.errors import ForestepError, PluginError, unknown

# Each is `command` in the module of its name, imported only when it runs.
COMMANDS = {
    "Trading": {
        "backtest": "Run a strategy on historical bars.",
        "sweep": "Backtest many parameter sets, and see if the best one is overfitted.",
        "walk-forward": "Choose or train on past windows, and trade the window after each.",
        "check-lookahead": "Test a strategy thoroughly for use of future bars.",
        "orders": "List what to send after the last bar, for the account that you really hold.",
        "paper": "Trade new bars as they close, on a simulated account.",
        "fetch": "Save a feed's history as Parquet, adding only what is missing.",
    },
    "Scheduling": {
        "schedule": "Plan a shop: orders, routings, machines, workers and shifts.",
        "reschedule": "Replan a running shop after feedback, new orders or a breakdown.",
        "promise": "Find when a new order can end, without making others late.",
        "why-late": "Explain each wait of a late order.",
        "bottlenecks": "List machines and workers by their load.",
        "diff-plans": "Show what two plans differ in.",
        "check-plan": "Verify a plan against its shop.",
        "compare": "Run several schedulers on the same shops.",
        "example-shop": "Write a filled-in workbook to start from.",
        "generate-shop": "Write a seeded synthetic shop.",
    },
    "Learning and forecasting": {
        "train": "Train a trader, a scheduler or a forecaster, and test it on unseen data.",
        "forecast": "Forecast the series of a table, with a model that is chosen or given.",
    },
    "Files and plugins": {
        "inspect": "Show how a file is read: its columns, span, gaps and oddities.",
        "plugins": "List the installed plugins and their parameters.",
        "new": "Write an installable plugin project.",
    },
}
NAMES = [name for group in COMMANDS.values() for name in group]
FOLDERS = (
    dict.fromkeys(NAMES, "common")
    | dict.fromkeys(COMMANDS["Trading"], "trading")
    | dict.fromkeys(COMMANDS["Scheduling"], "jobshop")
    | {"forecast": "forecast"}
)


def _target(name: str) -> str:
    return f"forestep.cli.{FOLDERS[name]}.{name.replace('-', '_')}:command"


def _print_overview() -> None:
    from cyclopts import Group

    from forestep.cli.common.parsing import new_app

    app = new_app(
        "forestep",
        help="Backtesting, scheduling and forecasting with Python plugins on a C++ core.",
        help_epilogue="`forestep COMMAND --help` lists a command's options.",
        usage="Usage: forestep COMMAND [OPTIONS], or forestep --version",
        version_flags=(),
    )
    for place, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=place)
        for name, summary in commands.items():
            app.command(_target(name), name, help=summary, group=group, sort_key=NAMES.index(name))
    app.help_print([])


def _dispatch(tokens: list[str]) -> object:
    match tokens:
        case ["help", *rest]:
            return _dispatch([*rest, "--help"])
        case [] | ["--help" | "-h", *_]:
            _print_overview()
        case ["--version", *_]:
            print(__version__)
        case ["train", *rest]:
            return pkgutil.resolve_name(_target("train"))(rest)
        case [name, *rest] if name in NAMES:
            from forestep.cli.common.parsing import run

            return run(name, pkgutil.resolve_name(_target(name)), rest)
        case [name, *_]:
            raise ForestepError(unknown("command", name, NAMES))
    return None


def _run(tokens: list[str]) -> None:
    # Under --json a command returns its object, and anything printed goes to standard error.
    as_json = "--json" in tokens
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        answer = _dispatch(tokens)
    if as_json and answer is not None:
        print(to_json(answer))
    sys.stdout.flush()


class _CtrlC:
    """Remembers Ctrl-C, which a library that is being imported may report as an error of its own."""

    pressed = False

    def __call__(self, *_: object) -> None:
        self.pressed = True
        raise KeyboardInterrupt


def main(tokens: Sequence[str] | None = None) -> int:
    """Run the command line. The status is 2 for a user's mistake and 130 after Ctrl-C."""
    ctrl_c = _CtrlC()
    if tokens is None:
        # Searching fresh imports for garbage, and again at exit, is a sixth of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, ctrl_c)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with text_only():
            return _status(list(sys.argv[1:] if tokens is None else tokens), ctrl_c)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        if tokens is None:
            # Python is about to exit. A further Ctrl-C ends it at once, and not in some clean-up.
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def _status(tokens: list[str], ctrl_c: _CtrlC) -> int:
    try:
        _run(tokens)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if ctrl_c.pressed and isinstance(error, ImportError | RuntimeError | PluginError):
            raise KeyboardInterrupt from None
        if os.environ.get("FORESTEP_DEBUG"):
            raise
        if isinstance(error, ForestepError | OSError):
            print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
            return 2
        if isinstance(error, MemoryError):
            print("Error: not enough memory for this input.", file=sys.stderr)
            return 2
        print(
            f"Internal error: {error!r}. Set FORESTEP_DEBUG=1 for the traceback.", file=sys.stderr
        )
        return 1
    return 0
