"""Keeps what a strategy prints or warns of in the guard's reruns from the user."""

import sys
import threading
import warnings
from typing import Any, TextIO

import numpy as np


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Muted:
    """A stream that drops what the main thread prints."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if _in_main_thread() else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class silence:
    """Those hooks belong to the whole process, so only the main thread may swap them."""

    def __enter__(self) -> None:
        self._blocks: list[Any] = [np.errstate(all="ignore")]
        self._output = None
        if _in_main_thread():
            self._blocks.append(warnings.catch_warnings(action="ignore"))
            self._output, sys.stdout = sys.stdout, _Muted(sys.stdout)
        for block in self._blocks:
            block.__enter__()

    def __exit__(self, *raised: object) -> None:
        if self._output:
            sys.stdout = self._output
        for block in reversed(self._blocks):
            block.__exit__(*raised)
