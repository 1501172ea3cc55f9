"""Runs an indicator of one series down each column of a matrix."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from forestep.errors import ForestepError
from forestep.indicators.cache import cached
from forestep.indicators.inputs import Floats

Result = TypeVar("Result")


@functools.cache
def _by_column(kernel: Callable[..., Any]) -> Callable[..., Any]:
    def compute(matrices: tuple[Floats, ...], /, *settings: Any, **named: Any) -> Any:
        rows, width = matrices[0].shape
        if not width:
            raise ForestepError("The matrix has no columns.")
        outputs: list[Any] = []
        for place, series in enumerate(zip(*(one.T for one in matrices), strict=True)):
            result = kernel(tuple(map(np.ascontiguousarray, series)), *settings, **named)
            lines = result if type(result) is tuple else (result,)
            # A column of whole numbers becomes floats where it has a gap.
            outputs = outputs or [
                np.empty((width, rows), bool if line.dtype == bool else float) for line in lines
            ]
            for output, line in zip(outputs, lines, strict=True):
                output[place] = line
        return tuple(output.T for output in outputs) if len(outputs) > 1 else outputs[0].T

    return compute


def computed(
    kernel: Callable[..., Result], series: tuple[Floats, ...], /, *settings: Any, **named: Any
) -> Result:
    """What a kernel gives for some series, or for each column of some matrices."""
    return cached(kernel if series[0].ndim == 1 else _by_column(kernel), series, *settings, **named)
