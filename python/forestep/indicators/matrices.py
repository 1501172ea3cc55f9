"""Runs an indicator of one series down each column of a matrix."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.indicators.inputs import Floats


@functools.cache
def by_column(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """The kernel for matrices. There is one for each, since the cache knows a call by its function."""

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
