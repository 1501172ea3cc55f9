from collections.abc import Callable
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
        *,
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
    ) -> None: ...
    machines: int
    first_operation: _Ints
    first_option: _Ints
    option_machine: _Ints
    option_duration: _Floats

class Plan:
    def __init__(self, machine: _Ints, start: _Floats, end: _Floats) -> None: ...
    machine: _Ints
    start: _Floats
    end: _Floats

class Limits:
    def __init__(
        self,
        *,
        seconds: float,
        iterations: float,
        seed: int,
        threads: int,
        progress: Callable[[float, float], None] | None,
    ) -> None: ...

class Previous:
    def __init__(
        self, machine: _Ints, start: _Floats, *, matters: bool = True, change_cost: float = 0.0
    ) -> None: ...

class Outcome:
    plan: Plan
    bound: float | None
    interrupted: bool

def parse_fjsplib(text: bytes, /) -> Shop: ...
def search(shop: Shop, limits: Limits, previous: Previous | None = None) -> Outcome: ...
def evolve(
    shop: Shop, limits: Limits, *, population: int, crossover: float, mutation: float
) -> Outcome: ...
def decode(shop: Shop, sequence: _Ints, machine: _Ints, /) -> Plan: ...
def decode_values(shop: Shop, sequences: _Ints, machines: _Ints, threads: int, /) -> _Floats: ...
def shift_right(shop: Shop, plan: Plan, /) -> Plan: ...
def open_time(shop: Shop, machine: int, start: float, end: float, /) -> float: ...
def latest_start(shop: Shop, machine: int, deadline: float, work: float, /) -> float: ...
