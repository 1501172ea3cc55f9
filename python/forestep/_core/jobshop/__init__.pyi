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
CHANGE_SHARE: float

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
        after: _Ints | None = None,
        needs: _Ints | None = None,
        wait: _Floats | None = None,
        earliest: _Floats | None = None,
        may_pause: NDArray[np.bool_] | None = None,
        pinned_start: _Floats | None = None,
        deadline: _Floats | None = None,
        outside: NDArray[np.bool_] | None = None,
        option_worker: _Ints | None = None,
        worker_ready: _Floats | None = None,
        worker_closed: _Floats | None = None,
    ) -> None: ...
    machines: int
    first_operation: _Ints
    first_option: _Ints
    option_machine: _Ints
    option_duration: _Floats

class Plan:
    def __init__(
        self, machine: _Ints, start: _Floats, end: _Floats, worker: _Ints | None = None
    ) -> None: ...
    machine: _Ints
    worker: _Ints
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
        self,
        machine: _Ints,
        start: _Floats,
        worker: _Ints | None = None,
        matters: bool = True,
        change_cost: float = 0.0,
        change_share: float = 0.0,
    ) -> None: ...

class Goals:
    pin_delay: float
    missed_deadlines: float
    deadline_delay: float
    value: float
    rush: float
    moves: float
    changeover: float
    makespan: float
    flow: float
    def __lt__(self, other: Goals, /) -> bool: ...

class Outcome:
    plan: Plan
    bound: float | None
    interrupted: bool

def parse_fjsplib(text: bytes, /) -> Shop: ...
def search(shop: Shop, limits: Limits, previous: Previous | None = None) -> Outcome: ...
def evolve(
    shop: Shop,
    limits: Limits,
    previous: Previous | None = None,
    *,
    population: int,
    crossover: float,
    mutation: float,
) -> Outcome: ...
def decode(shop: Shop, sequence: _Ints, machine: _Ints, worker: _Ints | None = None) -> Plan: ...
def decode_values(shop: Shop, sequences: _Ints, machines: _Ints, threads: int, /) -> _Floats: ...
def shift_right(shop: Shop, plan: Plan, /) -> Plan: ...
def soonest_ends(shop: Shop, /) -> _Floats: ...
def goals(shop: Shop, plan: Plan, previous: Previous | None = None) -> Goals: ...
def moved(shop: Shop, previous: Previous, plan: Plan, /) -> NDArray[np.bool_]: ...
