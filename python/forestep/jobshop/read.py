"""Reads a shop from a file."""

from pathlib import Path

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.files import StrPath
from forestep.jobshop.shop import Shop


def parse_fjsplib(text: str, name: str = "shop") -> Shop:
    """The shop that an FJSPLIB text describes."""
    try:
        machines, first_operation, first_option, machine, duration = core.parse_fjsplib(text)
    except ForestepError as error:
        raise ForestepError(f"{name}: {error}") from None
    return Shop(
        machines=machines,
        first_operation=first_operation,
        first_option=first_option,
        option_machine=machine,
        option_duration=duration,
        name=name,
    )


def read_shop(source: StrPath) -> Shop:
    """Read an FJSPLIB file."""
    return parse_fjsplib(Path(source).read_text(encoding="utf-8-sig"), Path(source).name)
