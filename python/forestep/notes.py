"""Notes: sentences that tell the user what was read, assumed, repaired or left out."""

import re
from enum import Enum, auto
from typing import Self

# All control characters but the tab and the line break, those that reorder the text around them,
# and those that stand for the bytes of a name that is no UTF-8.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Kind(Enum):
    """What a note reports. Code that selects or orders notes goes by this, never by their words."""

    REMARK = auto()
    SOURCE = auto()
    """How much was read, and from where."""
    LEFT_OUT = auto()
    """A whole file or symbol was not used."""
    PLUGIN_FAILED = auto()
    SYNTHETIC = auto()
    """The data is made up."""


class Note(str):
    """A sentence with a kind and a subject. To all other code it is plain text."""

    kind: Kind
    subject: str | None
    """The symbol, file or plugin that the sentence names, if it names one."""

    def __new__(cls, text: str, kind: Kind = Kind.REMARK, subject: str | None = None) -> Self:
        note = super().__new__(cls, text)
        note.kind, note.subject = kind, subject
        return note


def as_note(text: str) -> Note:
    """The note itself, or plain text as a remark."""
    return text if isinstance(text, Note) else Note(text)


def printable(text: str) -> str:
    r"""Text that cannot steer a terminal: each control character is spelled out, as in `\x1b`."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
