from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import dispatch as dispatch

_Ints: TypeAlias = NDArray[np.int32]
_Floats: TypeAlias = NDArray[np.float64]
_Plan: TypeAlias = tuple[_Ints, _Floats, _Floats]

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

def parse_fjsplib(text: bytes, /) -> tuple[int, _Ints, _Ints, _Ints, _Floats]: ...
def search(
    shop: Shop,
    previous_machine: _Ints,
    previous_start: _Floats,
    change_cost: float,
    seconds: float,
    iterations: float,
    seed: int,
    threads: int,
    progress: Callable[[float, float], None] | None,
    /,
) -> tuple[_Plan, float, bool]: ...
def evolve(
    shop: Shop,
    population: int,
    crossover: float,
    mutation: float,
    seconds: float,
    generations: float,
    seed: int,
    threads: int,
    progress: Callable[[float, float], None] | None,
    /,
) -> tuple[_Plan, bool]: ...
def decode(shop: Shop, sequence: _Ints, machine: _Ints, /) -> _Plan: ...
def decode_values(shop: Shop, sequences: _Ints, machines: _Ints, threads: int, /) -> _Floats: ...
def shift_right(shop: Shop, machine: _Ints, start: _Floats, end: _Floats, /) -> _Plan: ...
def open_time(shop: Shop, machine: int, start: float, end: float, /) -> float: ...
def latest_start(shop: Shop, machine: int, deadline: float, work: float, /) -> float: ...
