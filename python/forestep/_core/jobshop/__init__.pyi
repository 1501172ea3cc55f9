from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import dispatch as dispatch

_Ints: TypeAlias = NDArray[np.int32]
_Floats: TypeAlias = NDArray[np.float64]

MAX_OPERATIONS: int
MAX_MACHINES: int
MAX_TIME: float

class Shop:
    def __init__(
        self,
        first_operation: _Ints,
        first_option: _Ints,
        option_machine: _Ints,
        option_duration: _Floats,
        release: _Floats,
        due: _Floats,
        weight: _Floats,
        rush: NDArray[np.bool_],
        family: _Ints,
        ready: _Floats,
        initial_family: _Ints,
        changeovers: _Floats,
        closed: _Floats,
        tardiness: bool,
        /,
    ) -> None: ...

def parse_fjsplib(text: str, /) -> tuple[int, _Ints, _Ints, _Ints, _Floats]: ...
