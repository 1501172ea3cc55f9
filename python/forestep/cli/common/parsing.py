"""Turns a command line into a call, and words the mistakes made in it."""

import difflib
import inspect
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cyclopts import App, Group, Parameter
from cyclopts.exceptions import (
    CoercionError,
    CycloptsError,
    MissingArgumentError,
    UnknownOptionError,
)

from forestep import registry
from forestep.cli.common.console import styled_console
from forestep.cli.common.flags import split_settings
from forestep.errors import ForestepError
from forestep.params import parse_assignments


def new_app(name: str, **settings: Any) -> App:
    """A parser that raises its errors and returns its command's answer."""
    app = App(
        name=name,
        console=styled_console(sys.stdout),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
        **settings,
    )
    for flag in app.help_flags:
        app[flag].show = False
    return app


def named_plugin(kind: str, text: str, **given: Any) -> Any:
    """The plugin in "ccxt,exchange=kraken"."""
    name, *assignments = split_settings(text)
    return registry.create(kind, name, **given | parse_assignments(assignments))


def _usage(name: str, command: Callable[..., Any]) -> str:
    words = ["Usage: forestep", name]
    for argument in inspect.signature(command).parameters.values():
        title, required = argument.name.upper(), argument.default is argument.empty
        if argument.kind is argument.VAR_POSITIONAL:
            words.append(f"[{title}...]")
        elif argument.kind is argument.POSITIONAL_ONLY:
            words.append(title if required else f"[{title}]")
        elif required:
            words.append(f"--{argument.name} {title}")
    return " ".join([*words, "[OPTIONS]"])


def command_app(name: str, command: Callable[..., Any]) -> App:
    """The parser of one command."""
    app = new_app(
        f"forestep {name}",
        usage=_usage(name, command),
        version_flags=(),
        group_arguments=Group("Arguments", sort_key=-1),
        group_parameters=Group("Options", sort_key=0),
    )
    app.default(command)
    return app


def _unknown_option(name: str, error: UnknownOptionError) -> str:
    typed = (error.token.keyword or error.token.value).partition("=")[0]
    word = typed.lstrip("-")
    flags = {
        flag.lstrip("-"): flag
        for argument in error.argument_collection
        for flag in argument.names
        if argument.parse and flag.startswith("--")
    }
    if near := difflib.get_close_matches(word, flags, n=1, cutoff=0.75):
        return f"Unknown option {typed}. Did you mean {flags[near[0]]}?"
    parameter = f" If it is a parameter, write -p {word}=VALUE." * ("param" in flags)
    return f"Unknown option {typed}.{parameter} `forestep {name} --help` lists the options."


def _refuse_stray_parameters(tokens: Sequence[str]) -> None:
    for flag, first, second in zip(tokens, tokens[1:], tokens[2:], strict=False):
        stray = flag in ("-p", "--param") and re.match(r"\w[\w.-]*=", second)
        if stray and not os.path.exists(second):  # noqa: PTH110 (it never raises)
            raise ForestepError(f"Each parameter needs its own -p: -p {first} -p {second}")


def run(name: str, command: Callable[..., Any], tokens: Sequence[str]) -> Any:
    """Call a command with its tokens, and return its answer."""
    _refuse_stray_parameters(tokens)
    try:
        return command_app(name, command)(list(tokens))
    except UnknownOptionError as error:
        raise ForestepError(_unknown_option(name, error)) from None
    except MissingArgumentError as error:
        raise ForestepError(f"{error}\n{_usage(name, command)}") from None
    except CycloptsError as error:
        wants_number = isinstance(error, CoercionError) and error.target_type is float
        hint = " Write a plain number, such as 10000, or 0.001 for 0.1%." * wants_number
        raise ForestepError(f"{error}{hint}") from None
